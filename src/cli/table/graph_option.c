#include "cli/table/graph_option.h"

#include "base/text.h"

#define USUAL_THRESHOLD 0.5

/* As in perf, the start of a name will do. */
static int index_of(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(word) > 1 && text_starts(names[i], word))
            return (int)i;
    return -1;
}

/* As in perf, the words may come in any order, and a second number limits the paths shown. */
static bool apply_word(struct graph_request *graph, const char *word, double *threshold,
                       unsigned *numbers)
{
    static const char *const layouts[] = {"none", "graph", "fractal", "flat", "folded"};
    static const char *const values[] = {"percent", "period", "count"};
    static const char *const keys[] = {"function", "srcline", "address"};
    int layout = index_of(word, layouts, ARRAY_SIZE(layouts)),
        value = index_of(word, values, ARRAY_SIZE(values)),
        key = index_of(word, keys, ARRAY_SIZE(keys));
    double number;
    if (layout >= 0)
        graph->style.layout = (enum graph_layout)layout;
    else if (value >= 0)
        graph->style.value = (enum graph_value)value;
    else if (key >= 0)
        graph->style.key = (enum graph_key)key;
    else if (text_equal(word, "caller") || text_equal(word, "callee"))
        graph->from_root = text_equal(word, "caller") ? YES : NO;
    else if (!text_to_double(word, &number))
        return false;
    else if ((*numbers)++)
        graph->style.path_limit = (size_t)MIN(number, 1e9);
    else
        *threshold = number;
    return true;
}

static void set_limits(struct graph_style *style, double threshold)
{
    struct graph_options *options = &style->options;
    *(style->layout == GRAPH_FRACTAL ? &options->parent_limit : &options->limit) = threshold;
    options->row_limit = threshold;
    options->most_branches = style->layout < GRAPH_FLAT ? style->path_limit : 0;
}

struct error *set_graph(void *field, const char *value)
{
    struct graph_request *graph = field;
    *graph = (struct graph_request){.wish = value ? GRAPH_DESCRIBED : GRAPH_USUAL,
                                    .style.layout = GRAPH_TREE,
                                    .is_inverted = graph->is_inverted};
    string_vec words = {0};
    double threshold = USUAL_THRESHOLD;
    unsigned numbers = 0;
    bool is_valid = true;
    text_split(&words, value ? value : "", ",");
    vec_each (word, &words)
        is_valid &= apply_word(graph, *word, &threshold, &numbers);
    bool has_branches = string_vec_contains(&words, "branch");
    string_vec_deinit(&words);
    set_limits(&graph->style, threshold);
    if (has_branches)
        return error_remedy(error_usage("a call graph cannot hold branch records"),
                            "'ferv report -b' shows those.");
    return is_valid ? NULL
                    : option_expected(
                          "graph, fractal, flat, folded or none; a threshold in percent; caller or "
                          "callee; function, srcline or address; percent, period or count");
}

struct error *set_no_graph(void *field, UNUSED const char *value)
{
    return set_graph(field, "none");
}

bool graph_is_asked_for(const struct graph_request *request)
{
    return request->wish ? request->style.layout : request->is_inverted;
}

struct graph_style graph_style_of(const struct graph_request *request, bool as_perf,
                                  bool has_children, double percent_limit)
{
    struct graph_style style = request->style;
    if (request->wish == GRAPH_USUAL && !as_perf && !request->is_inverted)
        return (struct graph_style){.layout = GRAPH_FRACTAL, .options = GRAPH_OF_CALLERS};
    if (!request->wish && (as_perf || request->is_inverted)) {
        style.layout = GRAPH_TREE;
        set_limits(&style, USUAL_THRESHOLD);
    }
    style.options.from_root = request->is_inverted || answer_or(request->from_root, has_children);
    style.as_perf = as_perf;
    if (as_perf && request->wish != GRAPH_DESCRIBED && percent_limit)
        set_limits(&style, percent_limit);
    if (as_perf && style.layout == GRAPH_FRACTAL)
        style.options.row_limit = 0;
    return style;
}
