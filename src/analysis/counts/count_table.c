#include "analysis/counts/count_table.h"

#include "analysis/counts/core_times.h"
#include "analysis/counts/count_metrics.h"
#include "base/clock.h"
#include "event/modifiers.h"

/* The kernel's two clocks for an event can differ a little although it never lost its counter. */
#define WHOLE_TIME_PERCENT 99.99

struct adding {
    struct count_table *table;
    const struct counts *counts;
    core_times *kinds; /* by place */
    size_t next_row;
    struct count_rules rules;
    u64 time_on; /* of the event at hand */
};

/* What a row shows for one run. */
struct estimate {
    struct count count;
    double value; /* in the event's unit */
    bool is_scaled;
    size_t parts;
    double seen; /* the value before scaling */
    u32 cpus;
};

static struct estimate estimate_of(const struct event *event, struct count count, u64 covered)
{
    double seen = (double)count.value * event->scale;
    struct estimate estimate = {count, seen, false, 1, seen, 1};
    /* A target that never ran did nothing: its count is a true 0. */
    if (!count.enabled || percent_of(covered, count.enabled) >= WHOLE_TIME_PERCENT)
        return estimate;
    estimate.is_scaled = true;
    if (count.running)
        estimate.value *= (double)count.enabled / (double)covered;
    else
        estimate.count.state = MAX(count.state, COUNT_FAILED);
    return estimate;
}

static void add_row(struct adding *adding, const struct event *event, enum row_kind kind,
                    size_t place, struct estimate estimate)
{
    struct count_table *table = adding->table;
    if (adding->next_row == table->rows.count) {
        struct event named = {.name = xstrdup(event->name)};
        if (kind == ROW_SUM)
            event_name_set(&named, xstrdup(event->whole), event_modifiers(event));
        vec_push(&table->rows, (struct count_row){.event = event,
                                                  .name = named.name,
                                                  .role = event_role(event),
                                                  .kind = kind,
                                                  .place = place,
                                                  .parts = estimate.parts,
                                                  .cpus = estimate.cpus,
                                                  .group = estimate.count.group});
    }
    struct count_row *row = &table->rows.items[adding->next_row++];
    row->is_unsupported = estimate.count.state == COUNT_UNSUPPORTED;
    row->time_on += adding->time_on;
    row->is_estimate |= estimate.is_scaled;
    spread_add(&row->running, (double)estimate.count.running);
    spread_add(&row->running_percent,
               estimate.count.enabled ? percent_of(estimate.count.running, estimate.count.enabled)
                                      : 100);
    if (estimate.count.state == COUNT_READ)
        spread_add(&row->value, adding->rules.leaves_unscaled ? estimate.seen : estimate.value);
}

/*
 * A task's event on one kind of core stands still while the task is on another kind, and scaling
 * would invent counts for that time. It is scaled only to the time that the task spent on its own.
 */
static struct estimate estimate_part(const struct event *event, struct count count, u64 on_kind)
{
    struct count own = count;
    own.enabled = on_kind;
    /* A turn that was missed in a moment's stay is as good as none. */
    if (percent_of(on_kind - MIN(on_kind, count.running), count.enabled) <=
        100 - WHOLE_TIME_PERCENT)
        own.enabled = count.running;
    struct estimate estimate = estimate_of(event, own, count.running);
    estimate.count.enabled = count.enabled;
    return estimate;
}

/* A kind of core on which it never had a turn is taken to be like the others. */
static void make_up_for(struct estimate *sum, u64 counted, u64 missed)
{
    if (counted && missed)
        sum->value *= (double)(counted + missed) / (double)counted;
    else if (!sum->count.running && sum->count.enabled)
        sum->count.state = MAX(sum->count.state, COUNT_FAILED);
}

static void add_family(struct adding *adding, const struct event *events, size_t first, size_t end,
                       size_t place)
{
    const struct counts *counts = adding->counts;
    bool takes_turns = events[first].is_on_some_cores && !counts->is_cpu_wide;
    struct estimate sum = {.count.group = counts_at(counts, first, place)->group,
                           .parts = end - first};
    VEC(struct estimate) parts = {0};
    u64 counted = 0, missed = 0;
    for (size_t i = first; i < end; i++) {
        struct count count = *counts_at(counts, i, place);
        u64 on_kind = takes_turns && end > first + 1 && count.state == COUNT_READ
                          ? table_get(&adding->kinds[place], event_pmu_type(&events[i].attr))->time
                          : count.running;
        struct estimate part = takes_turns ? estimate_part(&events[i], count, on_kind)
                                           : estimate_of(&events[i], count, count.running);
        part.parts = end - first;
        if (counts->cpus_summed.count)
            part.cpus = counts->cpus_summed.items[i * counts_width(counts) + place];
        vec_push(&parts, part);
        sum.cpus = events[i].is_uncore ? MAX(sum.cpus, part.cpus) : sum.cpus + part.cpus;
        sum.seen += part.seen;
        *(count.running ? &counted : &missed) += on_kind;
        sum.value += part.value;
        sum.is_scaled |= part.is_scaled;
        sum.count.running += count.running;
        sum.count.enabled =
            takes_turns ? MAX(sum.count.enabled, count.enabled) : sum.count.enabled + count.enabled;
        sum.count.state = MAX(sum.count.state, takes_turns ? count.state : part.count.state);
    }
    if (takes_turns)
        make_up_for(&sum, counted, missed);
    sum.is_scaled &= sum.count.state != COUNT_UNSUPPORTED;
    bool has_sum = end > first + 1 && !adding->rules.leaves_unmerged &&
                   !(adding->rules.leaves_cores_unmerged && events[first].is_on_some_cores);
    if (has_sum && sum.count.state)
        add_row(adding, &events[first], ROW_SUM, place, sum);
    for (size_t i = first; i < end; i++)
        if (parts.items[i - first].count.state && (!has_sum || !events[i].is_uncore))
            add_row(adding, &events[i], events[i].is_on_some_cores ? ROW_PART : ROW_PLAIN, place,
                    parts.items[i - first]);
    vec_deinit(&parts);
}

static void take_places(struct count_table *table, const struct counts *counts)
{
    vec_each (place, &counts->places)
        vec_push(&table->places, xstrdup(*place));
    vec_each (cgroup, &counts->cgroups)
        vec_push(&table->cgroups, xstrdup(*cgroup));
    table->split = counts->split;
    table->is_cpu_wide = counts->is_cpu_wide;
}

void count_table_add(struct count_table *table, const struct evlist *events,
                     const struct counts *counts)
{
    count_table_add_by(table, events, counts, (struct count_rules){0});
}

void count_table_add_by(struct count_table *table, const struct evlist *events,
                        const struct counts *counts, struct count_rules rules)
{
    AUTO_FREE core_times *kinds = xzalloc(counts_width(counts), sizeof(*kinds));
    struct adding adding = {table, counts, kinds, 0, rules, 0};
    for (size_t place = 0; place < counts_width(counts); place++)
        core_times_find(&kinds[place], events, counts, place);
    if (!table->wall.count)
        take_places(table, counts);
    vec_push(&table->walls, counts->wall);
    spread_add(&table->wall, ns_to_seconds(counts->wall));
    if (counts->has_cpu_time) {
        spread_add(&table->user, ns_to_seconds(counts->user));
        spread_add(&table->kernel, ns_to_seconds(counts->kernel));
    }
    for (size_t first = 0, end; first < events->events.count; first = end) {
        const struct event *event = &events->events.items[first];
        end = evlist_family_end(events, first);
        adding.time_on = counts->times_on.count ? counts->times_on.items[first] : 0;
        if (event->tool)
            add_row(&adding, event, ROW_PLAIN, 0,
                    estimate_of(event, counts_of_tool(counts, event->tool), UINT64_MAX));
        for (size_t place = 0; !event->tool && place < counts_width(counts); place++)
            add_family(&adding, events->events.items, first, end, place);
    }
    for (size_t place = 0; place < counts_width(counts); place++)
        table_deinit(&kinds[place]);
    count_metrics_derive(table, rules.leaves_unscaled);
}

void count_table_deinit(struct count_table *table)
{
    vec_each (row, &table->rows)
        free(row->name);
    vec_deinit(&table->rows);
    vec_deinit(&table->walls);
    string_vec_deinit(&table->places);
    string_vec_deinit(&table->cgroups);
    *table = (struct count_table){0};
}

const struct count_row *count_table_find(const struct count_table *table, enum role role)
{
    vec_each (row, &table->rows)
        if (row->role == role && row->value.count && row->kind != ROW_PART)
            return row;
    return NULL;
}
