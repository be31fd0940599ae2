#include <unistd.h>

#include "base/text.h"
#include "cli/browsing.h"
#include "cli/commands.h"
#include "cli/report_gmon.h"
#include "event/heap.h"
#include "event/hybrid/parts.h"
#include "view/report/report_view.h"
#include "view/text/books_view.h"
#include "view/text/header_view.h"

#define PIPED_NAME_WIDTH 200
/* Room for the columns before the symbol. */
#define TABLE_MARGIN 50
#define NARROWEST_NAME 50

enum answer {
    UNSAID,
    YES,
    NO,
};

struct graph_request {
    struct graph_style style;
    enum answer from_root;
};

struct settings {
    struct reading_settings reading;
    struct annotating annotating;
    enum screen_choice screen;
    struct report_options report;
    struct report_style style;
    struct graph_request graph;
    enum answer children, branches;
    bool has_stacks, as_wall_time, by_latency;
    u32 first_event;
    const char *program; /* of a gmon.out */
    bool as_json, as_summary, with_header, only_header, whole_names;
};

static struct error *say_yes(void *field, UNUSED const char *value)
{
    *(enum answer *)field = YES;
    return NULL;
}

static struct error *say_no(void *field, UNUSED const char *value)
{
    *(enum answer *)field = NO;
    return NULL;
}

static struct error *set_percentage(void *field, const char *value)
{
    *(bool *)field = text_equal(value, "relative");
    return *(bool *)field || text_equal(value, "absolute")
               ? NULL
               : option_expected("relative or absolute");
}

static struct error *set_order(void *field, const char *value)
{
    return sort_order_parse(field, value);
}

static struct error *add_levels(void *field, const char *value)
{
    return text_to_ranges(value, field) && !i32_vec_contains(field, 0)
               ? NULL
               : option_expected("numbers of threads from 1 up, such as 1 or 1-2,8");
}

static int index_of(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(word, names[i]))
            return (int)i;
    return -1;
}

/* As in perf, the words may come in any order, and a second number limits the paths shown. */
static bool apply_graph_word(struct graph_request *graph, const char *word, double *limit,
                             unsigned *numbers)
{
    static const char *const layouts[] = {"none", "graph", "fractal", "flat", "folded"};
    static const char *const values[] = {"percent", "period", "count"};
    int layout = index_of(word, layouts, ARRAY_SIZE(layouts)),
        value = index_of(word, values, ARRAY_SIZE(values));
    double number;
    if (layout >= 0)
        graph->style.layout = (enum graph_layout)layout;
    else if (value >= 0)
        graph->style.value = (enum graph_value)value;
    else if (text_equal(word, "caller") || text_equal(word, "callee"))
        graph->from_root = text_equal(word, "caller") ? YES : NO;
    else if (!text_to_double(word, &number))
        return text_equal(word, "function");
    else if ((*numbers)++)
        graph->style.path_limit = (size_t)MIN(number, 1e9);
    else
        *limit = number;
    return true;
}

static struct error *set_graph(void *field, const char *value)
{
    struct graph_request *graph = field;
    if (!value) {
        *graph = (struct graph_request){{.layout = GRAPH_FRACTAL, .options = GRAPH_OF_CALLERS}, NO};
        return NULL;
    }
    string_vec words = {0};
    double limit = 0.5;
    unsigned numbers = 0;
    bool is_valid = true;
    *graph = (struct graph_request){.style.layout = GRAPH_TREE};
    text_split(&words, value, ",");
    vec_each (word, &words)
        is_valid &= apply_graph_word(graph, *word, &limit, &numbers);
    string_vec_deinit(&words);
    struct graph_options *options = &graph->style.options;
    *(graph->style.layout == GRAPH_FRACTAL ? &options->parent_limit : &options->limit) = limit;
    options->row_limit = limit;
    return is_valid ? NULL
                    : option_expected(
                          "graph, fractal, flat, folded or none; a threshold in percent; caller or "
                          "callee; percent, period or count");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'g', "call-graph", "STYLE", set_graph, SETTING(graph),
     "show each hot function's callers; or in perf's style: "
     "graph|fractal|flat|folded|none,THRESHOLD,caller|callee",
     OPTION_LOOSE},
    {0, "children", NULL, say_yes, SETTING(children),
     "rank by time including what a function calls", 0},
    {0, "no-children", NULL, say_no, SETTING(children), "show only a function's own time", 0},
    {'s', "sort", "KEY,...", set_order, SETTING(report.order),
     "the columns that make a row: comm, cmdline, pid, tid, cpu, pmu, parallelism, dso, symbol, "
     "srcline, srcfile (default: comm,dso,symbol); latency among them is --latency",
     0},
    {'n', "show-nr-samples", NULL, set_true, SETTING(style.shows_samples),
     "add a column of sample counts", 0},
    {0, "show-total-period", NULL, set_true, SETTING(style.shows_period),
     "add a column of event counts", 0},
    {0, "percent-limit", "PERCENT", set_percent, SETTING(report.percent_limit),
     "leave out rows below this share", 0},
    {0, "percentage", "KIND", set_percentage, SETTING(report.is_relative),
     "absolute: shares of all samples (the default); relative: of those that pass the filters", 0},
    {'b', "branch-stack", NULL, say_yes, SETTING(branches),
     "report the recorded branches, the default if there are any; more keys: dso_from, dso_to, "
     "symbol_from, "
     "symbol_to, srcline_from, srcline_to, mispredict, cycles",
     0},
    {0, "no-branch-stack", NULL, say_no, SETTING(branches),
     "report the samples, even if they have branches", 0},
    {0, "wall", NULL, set_true, SETTING(as_wall_time),
     "show time on a CPU and time waiting together; needs record --off-cpu", 0},
    {0, "latency", NULL, set_true, SETTING(by_latency),
     "rank by share of the elapsed time: each sample divided by the number of threads then running",
     0},
    {0, "parallelism", "LIST", add_levels, SETTING(reading.filter.parallelisms),
     "only samples taken while so many threads ran, such as 1-2", 0},
    {0, "binary", "PROGRAM", set_text, SETTING(program),
     "the input is the gmon.out of this program, built with -pg", 0},
    {0, "summary", NULL, set_true, SETTING(as_summary),
     "print the one screen that 'ferv run' prints", 0},

    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {'t', "field-separator", "TEXT", set_text, SETTING(style.separator),
     "put this between columns, and no padding", 0},
    {'v', "full-names", NULL, set_true, SETTING(whole_names), "never shorten long names", 0},
    {'q', "quiet", NULL, set_true, SETTING(style.is_bare), "print the rows with no comment lines",
     0},
    {0, "header", NULL, set_true, SETTING(with_header),
     "first describe the machine and the recording", 0},
    {0, "header-only", NULL, set_true, SETTING(only_header), "print only that", 0},
    {0},
};

static struct error *choose_latency(struct settings *settings)
{
    struct report_options *report = &settings->report;
    report->latency_leads = settings->by_latency || report->order.has_latency;
    report->with_latency = report->latency_leads || sort_order_has(&report->order, "parallelism") ||
                           settings->reading.filter.parallelisms.count;
    if (report->order.has_latency_children && settings->children == NO)
        return error_usage("--sort latency_children does not go with --no-children");
    if (report->order.has_latency_children)
        settings->children = YES;
    const char *other = settings->as_wall_time            ? "--wall"
                        : settings->reading.critical_path ? "--critical-path"
                        : settings->as_summary            ? "--summary"
                        : settings->program               ? "--binary"
                                                          : NULL;
    if (report->with_latency && other)
        return error_remedy(error_usage("%s has no latency or parallelism", other),
                            "Those are of the samples of running threads: leave out %s.", other);
    return NULL;
}

static struct error *choose_subject(struct settings *settings, const struct evlist *events)
{
    struct report_options *report = &settings->report;
    bool has_branches = false, has_stacks = false;
    vec_each (event, &events->events) {
        if (event->is_left_out)
            continue;
        has_branches |= (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
                        !event_has_lbr_stack(&event->attr);
        has_stacks |= (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
    }
    bool has_branch_keys = sort_order_has_scope(&report->order, KEY_OF_BRANCH);
    bool asks_for_samples = settings->graph.style.layout || settings->children == YES ||
                            sort_order_has_scope(&report->order, KEY_OF_FRAME);
    report->of_branches = settings->branches == YES || has_branch_keys ||
                          (settings->branches == UNSAID && has_branches && !asks_for_samples);
    if (report->of_branches && !has_branches)
        return error_remedy(error_new("this recording has no branch records"),
                            "Record them with 'ferv record -b'.");
    if (report->of_branches &&
        (settings->graph.style.layout || settings->children == YES || settings->branches == NO))
        return error_usage("branches cannot be reported with -g, --children or --no-branch-stack");
    report->with_children = has_stacks && settings->children != NO && !report->of_branches;
    report->ranks_by_children = report->with_children && settings->children == YES;
    report->filter = &settings->reading.filter;
    settings->has_stacks = has_stacks;
    settings->style.graph = has_stacks ? settings->graph.style : (struct graph_style){0};
    settings->style.graph.options.from_root = settings->graph.from_root == UNSAID
                                                  ? report->ranks_by_children
                                                  : settings->graph.from_root == YES;
    if (report->order.count)
        return NULL;
    return sort_order_parse(&report->order, report->of_branches
                                                ? "comm,dso_from,symbol_from,symbol_to"
                                                : "comm,dso,symbol");
}

static void choose_style(struct settings *settings)
{
    struct report_style *style = &settings->style;
    size_t width = terminal_width(STDOUT_FILENO, PIPED_NAME_WIDTH + TABLE_MARGIN);
    style->name_width = settings->whole_names || style->separator
                            ? SIZE_MAX
                            : MAX(width - TABLE_MARGIN, NARROWEST_NAME);
    style->has_colour = terminal_has_colour(STDOUT_FILENO) && !style->separator;
}

/* Some options ask for a layout that only text has. */
static bool wants_browser(const struct settings *settings)
{
    return screen_is_wanted(settings->screen) && !settings->as_json && !settings->style.separator &&
           !settings->style.is_bare && !settings->with_header && !settings->only_header &&
           settings->graph.style.layout < GRAPH_FLAT;
}

static void load(struct reading *reading, const struct settings *settings)
{
    const struct sort_order *order = &settings->report.order;
    reading->profile.keeps_stacks = settings->report.with_children ||
                                    settings->style.graph.layout ||
                                    (settings->has_stacks && wants_browser(settings));
    reading->profile.keeps_branches = settings->report.of_branches;
    reading->profile.weighs_latency = settings->report.latency_leads;
    reading->profile.keeps_cpus = sort_order_has(order, "cpu");
    reading->profile.merges_threads =
        !sort_order_has(order, "pid") && !sort_order_has(order, "tid");
    reading->symbolizer.inlines &= reading->profile.keeps_stacks;
    reading->symbolizer.lines = sort_order_has_lines(order);
    reading_load(reading, &settings->reading.filter);
    if (!reading->profile.entries.count)
        vec_push(&reading->caveats,
                 xasprintf("%s has no samples%s.", reading->replay.file.name,
                           !reading->replay.tally.samples                ? ""
                           : reading->replay.calls.is_on                 ? " inside those calls"
                           : filter_has_times(&settings->reading.filter) ? " at those times"
                                                                         : " of that event"));
    if (!reading->profile.keeps_stacks &&
        (settings->graph.style.layout || settings->children == YES))
        vec_push(&reading->caveats, xstrdup("this recording has no stacks. Record them with -g."));
}

static void print_tables(struct reading *reading, const struct settings *settings,
                         struct json *json)
{
    const struct evlist *events = &reading->replay.recording.events;
    for (u32 i = settings->first_event; i < events->events.count; i++) {
        const struct event *event = &events->events.items[i];
        if (!event_is_shown(event))
            continue;
        struct report report;
        report_init(&report, (struct report_setup){
                                 .profile = &reading->profile,
                                 .symbolizer = &reading->symbolizer,
                                 .tree = reading_build_tree(reading, reading->symbolizer.lines),
                                 .options = &settings->report,
                                 .event = i});
        if (report.total.samples && !report.rows.count)
            diag_warn(&reading->console.diag, "no sample of %s passes the filters", event->name);
        bool is_shown = report.total.samples || !(event_is_dummy(&event->attr) ||
                                                  text_equal(event->name, HEAP_MAPPED_NAME));
        if (json && is_shown)
            report_print_json(json, &settings->style, &report, event->name);
        else if (is_shown)
            report_print_text(&reading->out, &settings->style, &report, event->name);
        report_deinit(&report);
    }
}

static void print_json(struct reading *reading, const struct settings *settings)
{
    struct json json;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    json_open(&json, NULL, '{');
    if (settings->with_header || settings->only_header)
        header_print_json(&json, &reading->replay.recording);
    if (!settings->only_header) {
        json_open(&json, "events", '[');
        print_tables(reading, settings, &json);
        json_close(&json, ']');
        books_print_json(&json, &reading->replay.recording.books);
        quality_print_json(&json, &reading->replay.tally, &reading->caveats);
    }
    json_close(&json, '}');
}

static void print_text(struct reading *reading, const struct settings *settings)
{
    if (settings->with_header || settings->only_header)
        header_print_text(&reading->out, &reading->replay.recording);
    if (settings->only_header)
        return;
    if (!settings->style.is_bare)
        quality_print_text(&reading->out, &reading->replay.tally);
    print_tables(reading, settings, NULL);
}

static struct error *open_browser(struct reading *reading, const struct settings *settings,
                                  bool *has_run)
{
    const struct recording *recording = &reading->replay.recording;
    struct annotator annotator;
    reading_init_annotator(reading, &settings->reading, &settings->annotating, &annotator);
    struct browser_input input = {.title = recording->target ? recording->target
                                                             : reading->replay.file.name,
                                  .annotator = &annotator,
                                  .listing_style = settings->annotating.style,
                                  .report = &settings->report,
                                  .shows_samples = settings->style.shows_samples,
                                  .starts_open = settings->style.graph.layout,
                                  .shows_callees = settings->style.graph.options.from_root};
    struct error *error = browse(&input, &reading->console, &reading->caveats, has_run);
    annotator_deinit(&annotator);
    return error;
}

static struct error *report(struct reading *reading, struct settings *settings)
{
    if ((settings->as_summary || settings->as_wall_time) &&
        (settings->reading.event || settings->reading.splits_parts))
        return error_remedy(
            error_usage("--summary and --wall take neither -e nor --no-hybrid-merge"),
            "They are of all of the time. '--wall --sort pmu,symbol' divides it by kind of core.");
    if (settings->as_summary && settings->reading.critical_path)
        return error_remedy(error_usage("--summary does not take --critical-path"),
                            "It already says what the end waited for.");
    if (settings->as_summary) {
        reading_print_summary(reading, &settings->reading, settings->as_json);
        return NULL;
    }
    TRY(choose_subject(settings, &reading->replay.recording.events));
    choose_style(settings);
    if (settings->report.with_latency && !settings->only_header)
        TRY(reading_keep_parallelism(reading));
    if (!settings->only_header)
        load(reading, settings);
    if (settings->as_wall_time)
        TRY(reading_join_wall_time(reading, &settings->first_event));
    bool has_run = false;
    if (wants_browser(settings))
        TRY(open_browser(reading, settings, &has_run));
    /* On a terminal the warnings come last, where the table cannot scroll them away. */
    if (!isatty(STDOUT_FILENO))
        console_warn_all(&reading->console, &reading->caveats);
    if (!has_run)
        (settings->as_json ? print_json : print_text)(reading, settings);
    out_flush(&reading->out);
    console_warn_all(&reading->console, &reading->caveats);
    return NULL;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS, .annotating = ANNOTATING_DEFAULTS};
    struct reading reading;
    struct error *error = options_parse(&report_command, command_words(arguments), &settings, NULL);
    if (!error)
        error = choose_latency(&settings);
    if (!error && settings.program) {
        error = report_gmon(&settings.reading, settings.program, settings.as_json);
    } else if (!error) {
        error = reading_open(&reading, &settings.reading);
        error = reading_close(&reading, error ? error : report(&reading, &settings));
    }
    filter_deinit(&settings.reading.filter);
    annotating_deinit(&settings.annotating);
    return error;
}

const struct command report_command = {
    "report",
    "Show where a recording's samples fell",
    NULL,
    {{input_options, SETTING(reading.input)},
     {options, 0},
     {event_options, SETTING(reading)},
     {hybrid_options, SETTING(reading.splits_parts)},
     {screen_options, SETTING(screen)},
     {native_options, SETTING(reading.input.shows_native)},
     {reading_options, SETTING(reading)},
     {annotating_options, SETTING(annotating)}},
    run,
};
