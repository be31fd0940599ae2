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
    struct cell cell = key->value(subject);
    if (key->type == CELL_THREAD || key->type == CELL_COUNT ||
        (key->type == CELL_NUMBER && cell.number >= 0)) {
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
    json_open(json, "call_graph", '[');
    vec_each (node, nodes) {
        const struct function *function = &report->symbolizer->functions.items[node->function];
        json_open(json, NULL, '{');
        json_integer(json, "depth", node->depth);
        json_string(json, "symbol", function->name);
        json_string(json, "dso", function->key.dso);
        put_function_details(json, "", function);
        if (node->is_tail_call)
            json_bool(json, "tail_call", true);
        json_number(json, "percent", report_percent(report, node->weight), PERCENT_DECIMALS);
        json_integer(json, "samples", node->weight.samples);
        json_integer(json, "period", profile_in_units(report->profile, node->weight));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_row(struct json *json, const struct report *report, const struct report_row *row)
{
    static const struct report_style everything = {.shows_samples = true, .shows_period = true};
    for (const struct figure_column *column = figure_columns; column->heading; column++) {
        if (!column->is_shown(&everything, report->options))
            continue;
        if (column->is_percent)
            json_number(json, column->json_name,
                        percent_of(column->part(row), column->whole(report, row)),
                        PERCENT_DECIMALS);
        else
            json_integer(json, column->json_name, column->part(row));
    }
    for (size_t i = 0; i < report->options->order.count; i++)
        put_cell(json, report->options->order.keys[i], &row->subject);
}

void report_print_json(struct json *json, const struct report_style *style, struct report *report,
                       const char *event_name)
{

    graph_nodes nodes = {0};

    json_open(json, NULL, '{');
    json_string(json, "event", event_name);
    json_integer(json, "samples", report->total.samples);
    json_integer(json, "period", report->total_cost.period);
    if (report->options->with_latency)
        json_integer(json, "latency_period", period_of_latency(report->total_cost.latency, 1));
    core_shares_put_json(json, &report->cores, false);
    json_open(json, "rows", '[');
    vec_each (row, &report->ranked) {
        json_open(json, NULL, '{');
        put_row(json, report, *row);
        if (style->graph.layout) {
            call_graph_of(report, *row, &style->graph.options, &nodes);
            put_graph(json, report, &nodes);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    vec_deinit(&nodes);
}
