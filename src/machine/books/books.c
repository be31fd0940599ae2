#include "machine/books/books.h"

static const struct {
    const char *label, *key;
} causes[GAP_CAUSE_COUNT] = {
    [GAP_UNKNOWN] = {"[not sampled]", "unknown"},
    [GAP_SHORT_THREADS] = {"[not sampled: short threads]", "short_threads"},
    [GAP_KERNEL] = {"[not sampled: kernel]", "kernel"},
    [GAP_OUTSIDE] = {"[not sampled: switches and exits]", "switches_and_exits"},
    [GAP_PRIVILEGED] = {"[not sampled: privileged program]", "privileged"},
    [GAP_LOST] = {"[not sampled: lost]", "lost"},
    [GAP_THROTTLED] = {"[not sampled: throttled]", "throttled"},
    [GAP_NO_COUNTER] = {"[not sampled: no counter]", "no_counter"},
    [GAP_STATE] = {"[state unknown]", "state_unknown"},
};

const char *gap_label(enum gap_cause cause)
{
    return causes[cause].label;
}

const char *gap_key(enum gap_cause cause)
{
    return causes[cause].key;
}

void books_add_gap(struct books *books, struct gap gap)
{
    gap.comm = strpool_add(&books->names, gap.comm);
    vec_push(&books->gaps, gap);
}

void books_add(struct books *sum, const struct books *part)
{
    sum->cpu_time += part->cpu_time;
    sum->sampled_time += part->sampled_time;
    sum->period = MAX(sum->period, part->period);
    sum->ended_threads += part->ended_threads;
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        sum->unsampled[cause] += part->unsampled[cause];
    vec_each (gap, &part->gaps)
        books_add_gap(sum, *gap);
}

void books_deinit(struct books *books)
{
    vec_deinit(&books->gaps);
    strpool_deinit(&books->names);
    *books = (struct books){0};
}
