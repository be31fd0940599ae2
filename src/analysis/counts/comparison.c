#include "analysis/counts/comparison.h"

#include <math.h>

static void add(change_list *changes, struct change change, const struct spread *before,
                const struct spread *after, double confidence)
{
    change.is_known = before->count > 1 && after->count > 1;
    change.before = before->mean;
    change.after = after->mean;
    change.margin = change.is_known ? spread_margin(before, after, confidence) : 0;
    change.is_real = change.is_known && fabs(change.after - change.before) > change.margin;
    vec_push(changes, change);
}

void changes_between(change_list *changes, const struct count_table *before,
                     const struct count_table *after)
{
    /* The more rows there are, the likelier that noise alone makes one stand out. */
    size_t tests = 1;
    vec_each (row, &before->rows)
        tests += row->value.count != 0;
    double confidence = 1 - (1 - COMPARISON_CONFIDENCE) / (double)tests;
    add(changes, (struct change){.name = "time elapsed", .unit = "seconds"}, &before->wall,
        &after->wall, confidence);
    for (size_t i = 0; i < MIN(before->rows.count, after->rows.count); i++) {
        const struct count_row *row = &before->rows.items[i];
        add(changes,
            (struct change){
                .name = row->name, .unit = row->event->unit, .is_unsupported = row->is_unsupported},
            &row->value, &after->rows.items[i].value, confidence);
    }
}
