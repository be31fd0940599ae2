/* How each function's own cost differs between two profiles. docs/sharing.md gives the rule for
 * noise. */
#pragma once

#include "analysis/stacks/selection.h"

enum {
    BEFORE,
    AFTER
};

struct function_change {
    struct {
        const char *name; /* without the marks of a compiler's clones */
        u64 is_kernel;
    } key;
    const char *dso;
    struct weight costs[2];
    bool is_real;
};

/* A zeroed one is empty. */
struct difference {
    TABLE(struct function_change) functions;
    struct weight totals[2];
    struct strpool strings;
};

void difference_add(struct difference *difference, const struct selection *selection, int side);
/* Marks the real changes and sorts them first, each group by size. Nothing can be added afterwards.
 */
void difference_judge(struct difference *difference);
void difference_deinit(struct difference *difference);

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
