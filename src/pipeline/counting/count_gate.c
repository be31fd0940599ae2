#include "pipeline/counting/count_gate.h"

void count_gate_init(struct count_gate *gate, struct counters *counters, bool is_open, u64 now)
{
    size_t events = counters->events->events.count;
    *gate = (struct count_gate){.counters = counters,
                                .is_on = xzalloc(events, sizeof(bool)),
                                .is_open = is_open,
                                .has_been_shut = !is_open,
                                .last_time = now};
    memset(gate->is_on, is_open, events);
    counts_copy(&gate->left_out, &counters->blank);
    vec_extend_to(&gate->left_out.times_on, events);
}

void count_gate_deinit(struct count_gate *gate)
{
    free(gate->is_on);
    counts_deinit(&gate->seen);
    counts_deinit(&gate->left_out);
}

static void catch_up(struct count_gate *gate, u64 now)
{
    struct counts earlier = gate->seen, gained = {0};
    u64 passed = now - MIN(now, gate->last_time);
    gate->seen = (struct counts){0};
    counters_read_bare(gate->counters, &gate->seen);
    counts_copy(&gained, &gate->seen);
    counts_subtract(&gained, &earlier);
    for (size_t event = 0; event < gate->left_out.times_on.count; event++) {
        gate->left_out.times_on.items[event] += gate->is_on[event] ? passed : 0;
        for (size_t place = 0; !gate->is_on[event] && place < counts_width(&gained); place++)
            count_add(counts_at(&gate->left_out, event, place), counts_at(&gained, event, place));
    }
    gate->open_time += gate->is_open ? passed : 0;
    gate->last_time += passed;
    counts_deinit(&earlier);
    counts_deinit(&gained);
}

bool count_gate_set(struct count_gate *gate, const char *name, bool on, u64 now)
{
    const struct evlist *events = gate->counters->events;
    bool *wanted = xclone(gate->is_on, events->events.count);
    bool is_found = !name, is_open = !name && on;
    for (size_t i = 0; i < events->events.count; i++) {
        bool is_meant = !name || event_is_called(&events->events.items[i], name);
        wanted[i] = is_meant ? on : wanted[i];
        is_found |= is_meant;
        is_open |= wanted[i];
    }
    /* The reading is done outside the region that is counted. */
    if (!on)
        counters_choose(gate->counters, wanted);
    catch_up(gate, now);
    if (on)
        counters_choose(gate->counters, wanted);
    free(gate->is_on);
    gate->is_on = wanted;
    gate->is_open = is_found ? is_open : gate->is_open;
    gate->has_been_shut |= is_found && !on;
    return is_found;
}

void count_gate_read(struct count_gate *gate, struct counts *total, u64 now)
{
    catch_up(gate, now);
    counts_copy(total, &gate->seen);
    counts_subtract(total, &gate->left_out);
    counts_fill_in_times(total, gate->counters->events);
    vec_each (time, &gate->left_out.times_on)
        vec_push(&total->times_on, *time);
    total->wall = gate->open_time;
}
