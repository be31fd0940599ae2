/* Each level is a report of its own, on the keys down to that one. */
#include "analysis/stacks/hierarchy.h"

/* The ranked rows of one level, chained under those of the level above. All are plus one. */
struct chains {
    u32 *first; /* by row above */
    u32 *next;  /* by rank */
};

static void add_level(struct hierarchy *hierarchy, const struct report *whole, size_t depth)
{
    struct report_options *options = &hierarchy->options[depth];
    u32_vec members = {0};
    *options = *whole->options;
    options->order = (struct sort_order){0};
    for (size_t i = 0; i <= depth; i++) /* a part of an order is never too long */
        error_destroy(sort_order_add_field(&options->order,
                                           (struct field){whole->options->order.keys[i], 0}));
    vec_each (member, &whole->members)
        vec_push(&members, member->event);
    report_init(&hierarchy->reports[depth],
                (struct report_setup){whole->profile, whole->symbolizer,
                                      options->with_children ? whole->tree : NULL, options,
                                      whole->event, &members});
    vec_deinit(&members);
}

static struct chains chain_rows(const struct report *above, const struct report *report)
{
    struct chains chains = {xzalloc(above ? above->rows.count + 1 : 1, sizeof(u32)),
                            xzalloc(report->ranked.count + 1, sizeof(u32))};
    for (u32 rank = (u32)report->ranked.count; rank--;) {
        const struct report_row *parent =
            above ? report_find_row(above, &report->ranked.items[rank]->subject) : NULL;
        if (above && !parent)
            continue;
        u32 *first = &chains.first[parent ? table_id(&above->rows, parent) : 0];
        chains.next[rank] = *first;
        *first = rank + 1;
    }
    return chains;
}

static void add_lines(struct hierarchy *hierarchy, size_t levels, struct report *const *reports,
                      const struct chains *chains)
{
    u32 pending[MAX_SORT_KEYS] = {chains[0].first[0]};
    for (size_t depth = 0; depth || pending[0];) {
        if (!pending[depth]) {
            depth--;
            continue;
        }
        struct report *report = reports[depth];
        const struct report_row *row = report->ranked.items[pending[depth] - 1];
        bool is_leaf = depth + 1 == levels;
        vec_push(&hierarchy->lines, (struct hierarchy_line){report, row, depth, is_leaf});
        pending[depth] = chains[depth].next[pending[depth] - 1];
        if (!is_leaf) {
            depth++;
            pending[depth] = chains[depth].first[table_id(&report->rows, row)];
        }
    }
}

void hierarchy_init(struct hierarchy *hierarchy, struct report *report, bool is_nested,
                    size_t most_lines)
{
    struct report *reports[MAX_SORT_KEYS];
    struct chains chains[MAX_SORT_KEYS];
    size_t levels = is_nested && report->options->order.count ? report->options->order.count : 1;
    *hierarchy = (struct hierarchy){.levels = levels};
    for (size_t depth = 0; depth < levels; depth++) {
        reports[depth] = depth + 1 < levels ? &hierarchy->reports[depth] : report;
        if (depth + 1 < levels)
            add_level(hierarchy, report, depth);
        chains[depth] = chain_rows(depth ? reports[depth - 1] : NULL, reports[depth]);
    }
    add_lines(hierarchy, levels, reports, chains);
    if (most_lines)
        hierarchy->lines.count = MIN(hierarchy->lines.count, most_lines);
    for (size_t depth = 0; depth < levels; depth++) {
        free(chains[depth].first);
        free(chains[depth].next);
    }
}

void hierarchy_deinit(struct hierarchy *hierarchy)
{
    for (size_t depth = 0; depth + 1 < hierarchy->levels; depth++)
        report_deinit(&hierarchy->reports[depth]);
    vec_deinit(&hierarchy->lines);
}
