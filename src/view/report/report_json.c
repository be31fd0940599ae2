#include "analysis/stacks/hierarchy.h"
#include "view/cores.h"
#include "view/report/report_view.h"

#define PERCENT_DECIMALS 4

static void put_function_details(struct json *json, const char *suffix,
                                 const struct function *function)
{
    AUTO_FREE char *kernel = xasprintf("kernel%s", suffix);
    json_bool(json, kernel, function_is_kernel(function));
    if (!*suffix)
        json_bool(json, "inlined", function->key.kind == FUNCTION_INLINED);
}

static void put_aliases(struct json *json, const char *suffix, const struct function *function)
{
    if (function->spellings.count < 2)
        return;
    AUTO_FREE char *key = xasprintf("aliases%s", suffix);
    json_open(json, key, '[');
    vec_each (each, &function->spellings)
        json_string(json, NULL, each->name);
    json_close(json, ']');
}

static void put_cell(struct json *json, const struct sort_key *key, const struct subject *subject)
{
    struct cell cell = sort_key_value(key, subject);
    if (key->type == CELL_THREAD || key->type == CELL_COUNT ||
        ((key->type == CELL_NUMBER || key->type == CELL_TIME) && cell.number >= 0)) {
        json_signed(json, key->name, cell.number);
    } else if (key->type == CELL_LINE && cell.identity[1]) {
        AUTO_FREE char *place = xasprintf("%s:%u", cell.text, (unsigned)cell.number);
        json_string(json, key->name, place);
    } else {
        json_string(json, key->name, key->type == CELL_LINE && cell.function ? NULL : cell.text);
    }
    if (key->type == CELL_FUNCTION) {
        put_function_details(json, key->name + strlen("symbol"), cell.function);
        put_aliases(json, key->name + strlen("symbol"), cell.function);
    }
}

/* A flat list with depths, as a stack can be deeper than most JSON parsers will go. */
static void put_graph(struct json *json, const struct report *report, const graph_nodes *nodes)
{
    AUTO_BUFFER place = {0};
    json_open(json, "call_graph", '[');
    vec_each (node, nodes) {
        const struct function *function = &report->symbolizer->functions.items[node->function];
        json_open(json, NULL, '{');
        json_integer(json, "depth", node->depth);
        json_string(json, "symbol", function->name);
        json_string(json, "dso", function->key.dso);
        put_function_details(json, "", function);
        place.count = 0;
        graph_place_put(&place, report->tree, node, true);
        if (place.count)
            json_string(json, "place", buffer_as_text(&place));
        if (node->is_tail_call)
            json_bool(json, "tail_call", true);
        json_number(json, "percent", report_percent(report, node->weight), PERCENT_DECIMALS);
        json_integer(json, "samples", node->weight.samples);
        json_integer(json, "period", profile_in_units(report->profile, node->weight));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_figures(struct json *json, const struct report_columns *columns,
                        const struct report *report, const struct report_row *row)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct figure_column *column = columns->items[i].figure;
        if (column && column->is_percent)
            json_number(json, column->json_name, figure_percent(column, report, row),
                        PERCENT_DECIMALS);
        else if (column)
            json_integer(json, column->json_name, row_figure(row, column->figure));
    }
}

static void put_row(struct json *json, const struct report_columns *columns,
                    const struct hierarchy_line *line)
{
    const struct report *report = line->report;
    put_figures(json, columns, report, line->row);
    for (size_t i = 0; i < report->options->order.count; i++)
        put_cell(json, report->options->order.keys[i], &line->row->subject);
    if (!report->members.count)
        return;
    json_open(json, "members", '[');
    for (size_t i = 1; i <= report->members.count; i++) {
        json_open(json, NULL, '{');
        put_figures(json, columns, report_member(report, i), report_peer(report, line->row, i));
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* Every row has all the usual figures, and those that were asked for. */
static void put_rows(struct json *json, const struct report_style *style, struct report *report)
{
    struct report_style everything = {.shows_samples = true,
                                      .shows_period = true,
                                      .shows_modes = style->shows_modes,
                                      .fields = style->fields};
    struct report_columns columns = report_columns_of(&everything, report->options);
    struct hierarchy hierarchy;
    graph_nodes nodes = {0};
    hierarchy_init(&hierarchy, report, style->is_nested, style->most_rows);
    json_open(json, "rows", '[');
    vec_each (line, &hierarchy.lines) {
        json_open(json, NULL, '{');
        if (style->is_nested)
            json_integer(json, "depth", line->depth);
        put_row(json, &columns, line);
        if (style->graph.layout && line->is_leaf) {
            call_graph_of(report, line->row, &style->graph.options, &nodes);
            put_graph(json, report, &nodes);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
    hierarchy_deinit(&hierarchy);
    vec_deinit(&nodes);
}

static void put_totals(struct json *json, const struct report *report, const struct evlist *events)
{
    json_string(json, "event", events->events.items[report->event].name);
    json_integer(json, "samples", report->total.samples);
    json_integer(json, "period", report->total_cost.period);
    if (report->options->with_latency)
        json_integer(json, "latency_period", period_of_latency(report->total_cost.latency, 1));
    core_shares_put_json(json, &report->cores, false);
}

void report_print_json(struct json *json, const struct report_style *style, struct report *report,
                       const struct evlist *events)
{
    json_open(json, NULL, '{');
    put_totals(json, report, events);
    if (report->members.count) {
        json_open(json, "members", '[');
        vec_each (member, &report->members) {
            json_open(json, NULL, '{');
            put_totals(json, member, events);
            json_close(json, '}');
        }
        json_close(json, ']');
    }
    put_rows(json, style, report);
    json_close(json, '}');
}
