#include "cli/table/table_plan.h"

#include "base/clock.h"

#define USUAL_QUANTUM (100 * MILLISECOND)
#define USUAL_PARENTS "^sys_|^do_page_fault"

bool table_has_key(const struct table_settings *settings, const char *name)
{
    return sort_order_has(&settings->report.order, name) || sort_order_has(&settings->fields, name);
}

static bool has_figure(const struct table_settings *settings, enum figure figure)
{
    return field_list_has_figure(&settings->report.order.named, figure) ||
           field_list_has_figure(&settings->fields.named, figure);
}

static bool names_children(const struct table_settings *settings)
{
    return has_figure(settings, FIGURE_CHILDREN) || has_figure(settings, FIGURE_LATENCY_CHILDREN);
}

bool table_needs_stacks(const struct table_settings *settings)
{
    return trimming_needs_stacks(&settings->trimming) || table_has_key(settings, "parent") ||
           has_figure(settings, FIGURE_CHILDREN) ||
           (settings->report.filter && settings->report.filter->needs_parent);
}

bool table_needs_text(const struct table_settings *settings)
{
    const struct graph_style *graph = &settings->graph.style;
    return settings->style.is_nested || settings->style.has_widths ||
           settings->fields.named.count || settings->joins_groups == YES ||
           graph->layout >= GRAPH_FLAT || graph->key || graph->path_limit;
}

static bool replaces_figures(const struct table_settings *settings)
{
    return settings->fields.named.count && !settings->fields.adds_to_defaults;
}

static struct error *check(const struct table_settings *settings,
                           const struct table_subject *subject)
{
    if (table_needs_stacks(settings) && !subject->has_stacks)
        return error_remedy(
            error_new("parents, --ignore-callees and overhead_children need samples with stacks"),
            "Record them with -g.");
    if (has_figure(settings, FIGURE_CHILDREN) && settings->children == NO)
        return error_usage("overhead_children does not go with --no-children");
    if (settings->style.is_nested && settings->fields.named.count)
        return error_remedy(error_usage("--hierarchy does not go with --fields"),
                            "Choose its levels with --sort.");
    if (settings->style.has_widths && subject->as_json)
        return error_usage("JSON has no columns for -w to widen");
    return NULL;
}

/* Where "latency" is a sort key, it only says which of the usual columns lead. */
static struct error *add_fields(struct sort_order *order, const struct field_list *fields)
{
    for (const struct field *field = fields->items; field < fields->items + fields->count; field++)
        if (field->figure != FIGURE_LATENCY && field->figure != FIGURE_LATENCY_CHILDREN)
            TRY(sort_order_add_field(order, *field));
    return NULL;
}

static struct error *choose_keys(struct table_settings *settings, const char *usual_keys)
{
    struct sort_order *order = &settings->report.order, said = {0};
    struct sort_order *fields = &settings->fields;
    if (settings->as_perf) {
        sort_order_take_perfs_pid(order);
        sort_order_take_perfs_pid(fields);
    }
    TRY(add_fields(&said, &order->named));
    if (order->adds_to_defaults || (!said.named.count && !replaces_figures(settings)))
        TRY(sort_order_parse(order, usual_keys));
    else
        *order = (struct sort_order){0};
    TRY(add_fields(order, &said.named));
    if (settings->trimming.parents)
        TRY(sort_order_add(order, "parent"));
    return add_fields(order, &fields->named);
}

/* As in perf, Children and Overhead rank first unless they are named, or --fields has a list. */
static void choose_criteria(struct table_settings *settings, const struct field_list *sorted_by)
{
    struct report_options *report = &settings->report;
    struct field_list *criteria = &report->criteria;
    bool has_self = field_list_has_figure(sorted_by, FIGURE_SELF);
    if (replaces_figures(settings)) {
        *criteria = report->order.named;
        field_list_add_all(criteria, &settings->fields.named);
        return;
    }
    if (!has_self && !field_list_has_figure(sorted_by, FIGURE_CHILDREN))
        return;
    if (report->ranks_by_children && !field_list_has_figure(sorted_by, FIGURE_CHILDREN))
        field_list_add(criteria, (struct field){NULL, FIGURE_CHILDREN});
    if (!has_self && !report->ranks_by_children)
        field_list_add(criteria, (struct field){NULL, FIGURE_SELF});
    field_list_add_all(criteria, &report->order.named);
}

static void choose_children(struct table_settings *settings, bool has_stacks)
{
    struct report_options *report = &settings->report;
    bool is_wanted = settings->children == YES || names_children(settings);
    bool is_usual =
        !settings->style.is_nested && (settings->as_perf || !replaces_figures(settings));
    report->with_children = has_stacks && (is_wanted || (is_usual && settings->children != NO));
    report->ranks_by_children = report->with_children && (is_wanted || settings->as_perf);
}

static void choose_graph(struct table_settings *settings, bool has_stacks)
{
    const struct sort_order *order = &settings->report.order;
    struct graph_style *graph = &settings->style.graph;
    *graph = graph_style_of(&settings->graph, settings->as_perf,
                            settings->as_perf ? settings->children != NO
                                              : settings->report.ranks_by_children,
                            settings->report.percent_limit);
    settings->trimming.takes_outer_parent = graph->options.from_root;
    graph->layout = has_stacks ? graph->layout : GRAPH_NONE;
    graph->shows_full_paths = settings->style.shows_full_paths;
    graph->omits_own_name = settings->as_perf && !graph->options.from_root && !graph->key &&
                            !settings->fields.named.count && order->count &&
                            order->named.items[0].key &&
                            order->named.items[0].key->type == CELL_FUNCTION;
    settings->report.puts_callers_first = settings->as_perf && settings->report.ranks_by_children &&
                                          graph->layout && graph->options.from_root;
}

/* perf leaves out a column that a filter has given one value, unless no key would be left. */
static void hide_columns(struct table_settings *settings)
{
    const struct sort_order *order = &settings->report.order;
    struct field_list *hidden = &settings->style.hidden;
    for (size_t i = 0; i < order->count; i++) {
        const string_vec *names = filter_names_for(settings->report.filter, order->keys[i]->name);
        if (names && names->count == 1)
            field_list_add(hidden, (struct field){order->keys[i], FIGURE_NONE});
    }
    if (hidden->count == order->count)
        hidden->count = 0;
}

struct error *table_plan(struct table_settings *settings, const struct table_subject *subject)
{
    struct report_style *style = &settings->style;
    struct field_list sorted_by = settings->report.order.named;
    TRY(check(settings, subject));
    choose_children(settings, subject->has_stacks);
    TRY(choose_keys(settings, subject->usual_keys));
    choose_criteria(settings, &sorted_by);
    choose_graph(settings, subject->has_stacks);
    style->fields = settings->fields.named;
    style->replaces_figures = replaces_figures(settings);
    style->is_nested &= settings->report.order.count != 0;
    style->as_perf = settings->trimming.hides_cuts = settings->as_perf;
    if (settings->as_perf && !style->is_nested && !subject->as_json)
        hide_columns(settings);
    if (!table_has_key(settings, "time"))
        settings->time_quantum = 0;
    else if (!settings->time_quantum)
        settings->time_quantum = USUAL_QUANTUM;
    if (!settings->trimming.parents &&
        (table_has_key(settings, "parent") || settings->report.filter->needs_parent))
        return set_pattern(&settings->trimming.parents, USUAL_PARENTS);
    return NULL;
}
