#include "pipeline/replay/gap_rows.h"

#include "base/text.h"
#include "event/roles.h"
#include "event/waiting.h"
#include "machine/books/balance.h"

#define GAP_MODULE "[not sampled]"
#define SEVERAL_COMMANDS "[several]"
#define MOST_MOMENTS 200000 /* beyond one for each gap */

/* Views that show time get it in even steps. */
static void add_moments(struct profile *profile, u32 entry, struct interval span, u64 weight,
                        u64 step)
{
    u64 count = span.time / step + 1;
    for (u64 i = 0; i < count; i++)
        vec_push(&profile->moments,
                 (struct moment){.time = span.start + (span.end - span.start) / count * (i + 1),
                                 .period = weight / count + (i < weight % count),
                                 .entry = entry});
}

struct row {
    struct context who;
    u32 location;
    i32 tid;      /* which `who` may have lost */
    u64 step;     /* the time of each of its moments */
    double scale; /* from time to its event's unit */
};

static void add_entry(struct profile *profile, const struct row *row, struct interval span)
{
    u64 weight = (u64)MIN((double)span.time * row->scale, (double)(UINT64_MAX / 4));
    if (!weight)
        return;
    const struct context *context = table_get(&profile->contexts, row->who.key);
    struct profile_entry wanted = {
        .key = {table_id(&profile->contexts, context),
                profile->keeps_stacks ? profile_push_frame(profile, STACK_ROOT, row->location) : 0,
                row->location}};
    struct profile_entry *entry = table_get(&profile->entries, wanted.key);
    entry->weight.period += weight;
    if (profile->keeps_order)
        add_moments(profile, table_id(&profile->entries, entry), span, weight, row->step);
}

static void add_span(struct profile *profile, const struct row *row, struct interval span)
{
    struct level_share shares[PARALLELISM_PROBES];
    if (!profile->parallelism) {
        add_entry(profile, row, span);
        return;
    }
    size_t count = parallelism_divide(profile->parallelism, row->tid, span.start, span.end, shares);
    for (size_t i = 0; i < count; i++) {
        struct row part = *row;
        part.who.key.parallelism = shares[i].level;
        part.scale *= shares[i].share;
        add_entry(profile, &part, span);
    }
}

static void add_row(struct profile *profile, const struct gap_rows_setup *setup,
                    const struct row *row, const struct gap *gap)
{
    struct interval whole = {.start = gap->start, .end = gap->end, .time = gap->time};
    if (setup->recording->events.events.items[row->who.key.event].is_left_out)
        return;
    if (!setup->filter->times.count)
        add_span(profile, row, whole);
    vec_each (range, &setup->filter->times)
        add_span(profile, row, interval_clip(whole, range->from, range->to));
}

/* Cycles that were not sampled are reckoned at the rate, and on the cores, of those that were. */
static void add_cpu_time(struct profile *profile, const struct gap_rows_setup *setup,
                         struct row *row, const struct gap *gap)
{
    const struct event *first = setup->recording->events.events.items;
    double sampled = (double)setup->recording->books.sampled_time;
    if (event_role(first) != ROLE_CLOCK && event_role(first) != ROLE_CYCLES)
        return;
    if (event_counts_time(&first->attr) || !setup->periods || !sampled) {
        row->who.key.part = first->part;
        add_row(profile, setup, row, gap);
    } else if (!setup->parts->count) {
        row->who.key.part = first->part;
        row->scale = (double)setup->periods / sampled;
        add_row(profile, setup, row, gap);
    } else {
        vec_each (share, setup->parts) {
            row->who.key.part = share->part;
            row->scale = (double)share->weight.period / sampled;
            add_row(profile, setup, row, gap);
        }
    }
}

/* About a period, unless that would make too many. */
static u64 step_of(const struct books *books)
{
    u64 step = 1;
    vec_each (gap, &books->gaps)
        step += MIN(gap->time / MOST_MOMENTS + 1, UINT64_MAX - step);
    return MAX(step, books->period);
}

/* Known only for one thread that the machine still has, and for its last program. */
static const char *cmdline_of(const struct machine *machine, const struct gap *gap)
{
    const struct thread *thread = idmap_get(&machine->threads, (u32)gap->tid);
    return thread && thread->process->pid == gap->pid && text_equal(thread->comm, gap->comm) &&
                   gap->end >= MAX(thread->process->birth, thread->process->last_mapped)
               ? thread->process->cmdline
               : NULL;
}

u32 gap_rows_add(struct profile *profile, const struct gap_rows_setup *setup)
{
    const struct evlist *events = &setup->recording->events;
    u32 outside = LOCATION_CUT;
    u64 step = step_of(&setup->recording->books);
    vec_each (gap, &setup->recording->books.gaps) {
        if (!balance_has_row(&setup->recording->books, gap->cause))
            continue;
        struct row row = {
            .who.key = {.comm = strpool_add(&setup->machine->modules.strings,
                                            *gap->comm ? gap->comm : SEVERAL_COMMANDS),
                        .pid = profile->merges_threads ? -1 : gap->pid,
                        .tid = profile->merges_threads ? -1 : gap->tid,
                        .cpu = -1,
                        .cmdline = cmdline_of(setup->machine, gap)},
            .location = locations_of_label(&profile->locations, &setup->machine->modules,
                                           gap_label(gap->cause), GAP_MODULE, 0),
            .tid = gap->tid,
            .step = step,
            .scale = 1};
        outside = gap->cause == GAP_OUTSIDE ? row.location : outside;
        if (gap->cause != GAP_STATE) {
            add_cpu_time(profile, setup, &row, gap);
        } else if (event_is_waiting(vec_last(&events->events))) {
            row.who.key.event = (u32)events->events.count - 1;
            add_row(profile, setup, &row, gap);
        }
    }
    return outside;
}
