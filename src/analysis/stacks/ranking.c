#include "analysis/stacks/ranking.h"

u64 row_figure(const struct report_row *row, enum figure figure)
{
    switch (row ? figure : FIGURE_NONE) {
    case FIGURE_SELF:
    case FIGURE_PERIOD:
        return row->own_cost.period;
    case FIGURE_CHILDREN:
        return row->children_cost.period;
    case FIGURE_KERNEL ... FIGURE_GUEST_USER:
        return row->mode_periods[figure - FIGURE_KERNEL];
    case FIGURE_SAMPLES:
        return row->self.samples;
    case FIGURE_LATENCY:
        return row->own_cost.latency;
    case FIGURE_LATENCY_CHILDREN:
        return row->children_cost.latency;
    case FIGURE_MISPREDICTED:
        return row->mispredicted;
    default:
        return 0;
    }
}

/* FIGURE_NONE stands for the report's own rank. */
static u64 figure_of(const struct report *report, const struct report_row *row, size_t member,
                     enum figure figure)
{
    const struct report_row *peer = report_peer(report, row, member);
    return figure || !peer ? row_figure(peer, figure) : report_rank_of(report, peer).period;
}

/* The greatest first. In a group, the other members settle ties. */
static int compare_figures(const struct report *report, const struct report_row *a,
                           const struct report_row *b, enum figure figure)
{
    size_t first = report->options->ranking_member, count = report->members.count + 1;
    int order = 0;
    for (size_t i = 0; i < count && !order; i++) {
        size_t member = first < count ? (first + i) % count : i;
        order = COMPARE(figure_of(report, b, member, figure), figure_of(report, a, member, figure));
    }
    return order;
}

static int compare_by_field(const struct report *report, const struct report_row *a,
                            const struct report_row *b, struct field field)
{
    if (!field.key)
        return compare_figures(report, a, b, field.figure);
    if (!field_list_has(&report->options->order.named, field)) /* it is of a lower level */
        return 0;
    struct cell x = sort_key_value(field.key, &a->subject),
                y = sort_key_value(field.key, &b->subject);
    return field.key->type == CELL_THREAD ? COMPARE(x.number, y.number) : cell_compare(x, y);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct report *report = context;
    const struct report_options *options = report->options;
    const struct report_row *a = *(const struct report_row *const *)left;
    const struct report_row *b = *(const struct report_row *const *)right;
    int order = 0;
    for (size_t i = 0; !order && i < options->criteria.count; i++)
        order = compare_by_field(report, a, b, options->criteria.items[i]);
    order = order ? order : compare_figures(report, a, b, FIGURE_NONE);
    if (!order && options->puts_callers_first) /* the tree has them first */
        order = COMPARE(a->last_nodes[0], b->last_nodes[0]);
    if (!order)
        order = COMPARE(b->children.period + b->self.period, a->children.period + a->self.period);
    for (size_t i = 0; !order && i < options->order.count; i++) {
        const struct sort_key *key = options->order.keys[i];
        order = cell_compare(sort_key_value(key, &a->subject), sort_key_value(key, &b->subject));
    }
    return order ? order : COMPARE(a, b);
}

/* By any member of its group. */
static bool is_worth_showing(const struct report *report, const struct report_row *row)
{
    for (size_t i = 0; i <= report->members.count; i++) {
        const struct report_row *peer = report_peer(report, row, i);
        struct weight rank = peer ? report_rank_of(report, peer) : (struct weight){0};
        if (report_percent(report_member(report, i), rank) >= report->options->percent_limit &&
            rank.samples >= report->options->least_samples)
            return true;
    }
    return false;
}

void report_rank(struct report *report)
{
    vec_each (row, &report->rows)
        if (is_worth_showing(report, row))
            vec_push(&report->ranked, row);
    if (report->ranked.count)
        qsort_r(report->ranked.items, report->ranked.count, sizeof(void *), compare_rows, report);
}
