/*
 * How each function's cost differs between two profiles. A wait is charged to the function that
 * waited. Samples are judged as a matter of chance, and waits by wait_changes.h; docs/sharing.md
 * gives the rules.
 */
#pragma once

#include "analysis/stacks/selection.h"
#include "analysis/stacks/wait_changes.h"

struct function_change {
    struct {
        const char *name;   /* without the marks of a compiler's clones */
        const char *script; /* its path in the old run; NULL for any other code */
        u64 is_kernel;
    } key;
    const char *dso;
    struct weight costs[2];
    struct weight sampled[2]; /* the part of those that is no wait */
    u64 last_entry;           /* that was charged to it, so that a recursion counts once */

    enum change_verdict verdict;
    bool ran_differently;           /* `sampled` really changed */
    const struct wait_change *wait; /* the one that says most about it, or NULL */
    double delay;                   /* its part of that of the real waits */
};

/* The part of a wait that is charged to a function. */
struct wait_part {
    struct {
        u32 function, wait;
    } key;
    struct weight costs[2];
};

struct difference {
    bool with_children;
    TABLE(struct function_change) functions;
    wait_changes waits;
    TABLE(struct wait_part) parts;
    struct weight totals[2], sampled[2];
    struct run_times times[2];
    u64 entries;
    struct strpool strings;
};

/* `with_children` charges a function for all that it calls. */
void difference_init(struct difference *difference, bool with_children);
void difference_deinit(struct difference *difference);

/*
 * Waits need a profile that keeps stacks and threads. `times` may be NULL, and are then guessed at
 * from the samples; their `threads` is not used. A critical path has its own.
 */
void difference_add(struct difference *difference, const struct selection *selection, int side,
                    const struct run_times *times);
/* Marks the real changes and sorts them first, each group by size. Nothing can be added afterwards.
 */
void difference_judge(struct difference *difference);

size_t difference_count_real(const struct difference *difference);
/* The real one that added most to the wall time, or else that saved most; or NULL. */
const struct wait_change *difference_main_wait(const struct difference *difference);
/* As percentages of the old run: how much more it really ran, and how much wall time that is. */
double difference_running_growth(const struct difference *difference,
                                 const struct function_change *function);
double difference_delay_growth(const struct difference *difference, double delay);

static inline double change_of(const struct weight costs[2])
{
    return (double)costs[AFTER].period - (double)costs[BEFORE].period;
}

static inline double difference_share(const struct difference *difference,
                                      const struct function_change *function, int side)
{
    return percent_of(function->costs[side].period, difference->totals[side].period);
}

/* The change in its cost, as a percentage of all the cost before. */
static inline double difference_growth(const struct difference *difference,
                                       const struct weight costs[2])
{
    return 100 * change_of(costs) / (double)MAX(difference->totals[BEFORE].period, 1);
}
