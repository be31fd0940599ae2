#include <unistd.h>

#include "base/text.h"
#include "cli/browsing.h"
#include "cli/commands.h"
#include "cli/records/default_input.h"
#include "cli/records/dumping.h"
#include "cli/report_gmon.h"
#include "cli/rows/report_rows.h"
#include "cli/table/event_groups.h"
#include "cli/table/field_keys.h"
#include "cli/table/table_plan.h"
#include "event/heap.h"
#include "event/hybrid/parts.h"
#include "event/waiting.h"
#include "formats/stat/count_features.h"
#include "view/report/preamble.h"
#include "view/report/report_view.h"
#include "view/report/thread_count_view.h"
#include "view/text/books_view.h"
#include "view/text/header_view.h"

#define PIPED_NAME_WIDTH 200
/* Room for the columns before the symbol. */
#define TABLE_MARGIN 50
#define NARROWEST_NAME 50

struct settings {
    struct reading_settings reading;
    struct dump_settings dump;
    struct annotating annotating;
    struct screen_settings screen;
    struct table_settings table;
    enum answer branches, skips_empty;
    bool has_stacks, as_wall_time, by_latency;
    bool with_thread_counts, has_raw_counts, has_raw_traces;
    i32_vec sockets;
    u32 first_event;
    const char *program; /* of a gmon.out */
    bool as_json, as_summary, with_header, only_header, whole_names;
};

static struct error *add_levels(void *field, const char *value)
{
    return text_to_ranges(value, field) && !i32_vec_contains(field, 0)
               ? NULL
               : option_expected("numbers of threads from 1 up, such as 1 or 1-2,8");
}

static struct error *set_count_layout(void *field, const char *value)
{
    *(bool *)field = text_equal(value, "raw");
    return *(bool *)field || text_equal(value, "normal") ? NULL : option_expected("normal or raw");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'g', "call-graph", "STYLE", set_graph, SETTING(table.graph),
     "show each hot function's callers; or in perf's style: "
     "any of graph|fractal|flat|folded|none, THRESHOLD, LIMIT, caller|callee, "
     "function|srcline|address and percent|period|count, with commas between",
     OPTION_LOOSE},
    {0, "children", NULL, say_yes, SETTING(table.children),
     "rank by time including what a function calls", 0},
    {0, "no-children", NULL, say_no, SETTING(table.children), "show only a function's own time", 0},
    {'s', "sort", "KEY,...", set_report_order, SETTING(table),
     "the columns that make a row: comm, cmdline, pid, tid, cpu, pmu, parallelism, dso, symbol, "
     "srcline, srcfile, time, parent, trace, a tracepoint's field (default: comm,dso,symbol); "
     "overhead says where the "
     "share ranks among them; latency is --latency",
     0},
    {'n', "show-nr-samples", NULL, set_true, SETTING(table.style.shows_samples),
     "add a column of sample counts", 0},
    {0, "show-total-period", NULL, set_true, SETTING(table.style.shows_period),
     "add a column of event counts", 0},
    {0, "percent-limit", "PERCENT", set_percent, SETTING(table.report.percent_limit),
     "leave out rows below this share", 0},
    {0, "percentage", "KIND", set_percentage, SETTING(table.report.is_relative),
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
    {'t', "field-separator", "TEXT", set_text, SETTING(table.style.separator),
     "put this between columns, and no padding", 0},
    {'v', "full-names", NULL, set_true, SETTING(whole_names), "never shorten long names", 0},
    {'q', "quiet", NULL, set_true, SETTING(table.style.is_bare),
     "print the rows with no comment lines", 0},
    {0, "header", NULL, set_true, SETTING(with_header),
     "first describe the machine and the recording", 0},
    {0, "header-only", NULL, set_true, SETTING(only_header), "print only that", 0},

    {'F', "fields", "FIELD,...", set_report_fields, SETTING(table),
     "only these columns, in this order: sort keys, overhead, overhead_children, overhead_sys, "
     "overhead_us, sample, period; after a + they follow the usual figures",
     OPTION_NEWER},
    {0, "no-call-graph", NULL, set_no_graph, SETTING(table.graph), "the same as -g none",
     OPTION_RARE},
    {'G', "inverted", NULL, set_true, SETTING(table.graph.is_inverted),
     "show graphs with callers above callees", OPTION_RARE},
    {'p', "parent", "REGEX", set_pattern, SETTING(table.trimming.parents),
     "add a column with the function of each stack that matches", OPTION_RARE},
    {'x', "exclude-other", NULL, set_true, SETTING(reading.filter.needs_parent),
     "only samples that have such a parent", OPTION_RARE},
    {'U', "hide-unresolved", NULL, set_true, SETTING(table.trimming.hides_unnamed),
     "drop the samples and frames that have no function's name", OPTION_RARE},
    {0, "symbol-filter", "TEXT", set_text, SETTING(reading.filter.symbol_part),
     "only functions whose names hold this", OPTION_RARE},
    {0, "verbose", NULL, set_true, SETTING(table.style.is_verbose),
     "show whole names, each module's path and each function's start", OPTION_RARE},
    {'T', "threads", NULL, set_true, SETTING(with_thread_counts),
     "add each ended thread's count of each event; needs record -s", OPTION_RARE},
    {0, "pretty", "STYLE", set_count_layout, SETTING(has_raw_counts),
     "for those: normal, a line for each thread; or raw, a line for each count", OPTION_RARE},
    {0, "raw-trace", NULL, set_true, SETTING(has_raw_traces),
     "for --sort trace, list a tracepoint's fields, and not as the kernel would print them",
     OPTION_RARE},
    {0, "socket-filter", "N", add_ids, SETTING(sockets), "only the CPUs of this socket",
     OPTION_RARE},
    {0, "skip-empty", NULL, say_yes, SETTING(skips_empty), "leave out events that have no samples",
     OPTION_RARE},
    {0, "no-skip-empty", NULL, say_no, SETTING(skips_empty), "give them empty tables", OPTION_RARE},
    {0},
};

static struct error *choose_latency(struct settings *settings)
{
    struct report_options *report = &settings->table.report;
    const struct sort_order *fields = &settings->table.fields;
    bool has_children = report->order.has_latency_children || fields->has_latency_children;
    report->latency_leads = settings->by_latency || report->order.has_latency;
    report->with_latency = report->latency_leads || fields->has_latency ||
                           table_has_key(&settings->table, "parallelism") ||
                           settings->reading.filter.parallelisms.count;
    if (has_children && settings->table.children == NO)
        return error_usage("--sort latency_children does not go with --no-children");
    if (has_children)
        settings->table.children = YES;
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

/* What has no table cannot follow the options that shape one. */
static struct error *check_for_table(const struct settings *settings)
{
    const struct sample_filter *filter = &settings->reading.filter;
    const char *other = settings->as_summary ? "--summary" : settings->program ? "--binary" : NULL;
    if (other && (table_is_shaped(&settings->table) || filter->needs_parent ||
                  settings->with_thread_counts ||
                  (settings->program && (filter->symbol_part || settings->sockets.count))))
        return error_remedy(
            error_usage("%s has a layout of its own, which options such as --hierarchy, --fields "
                        "and --max-stack cannot change",
                        other),
            "Leave out %s, or those.", other);
    return NULL;
}

static struct error *narrow_to_sockets(const struct replay *replay, struct settings *settings)
{
    i32_vec *cpus = &settings->reading.filter.cpus, kept = {0};
    topology seats = {0};
    count_features_read_seats(&replay->recording, &seats);
    for (i32 cpu = 0; (size_t)cpu < seats.count; cpu++)
        if (i32_vec_contains(&settings->sockets, seats.items[cpu].socket) &&
            (!cpus->count || i32_vec_contains(cpus, cpu)))
            vec_push(&kept, cpu);
    const char *lack =
        !seats.count  ? "does not say which CPUs a socket has"
        : !kept.count ? "has no such CPU in that socket"
        : !(replay->recording.events.events.items->attr.sample_type & PERF_SAMPLE_CPU)
            ? "does not say on which CPU a sample was taken"
            : NULL;
    vec_deinit(&seats);
    vec_deinit(cpus);
    *cpus = kept;
    return lack ? error_remedy(error_new("%s %s", replay->file.name, lack),
                               "Record with --sample-cpu, and choose CPUs with -C.")
                : NULL;
}

static bool has_scope(const struct table_settings *table, enum key_scope scope)
{
    return sort_order_has_scope(&table->report.order, scope) ||
           sort_order_has_scope(&table->fields, scope);
}

static struct error *choose_branches(struct settings *settings, bool has_branches)
{
    struct table_settings *table = &settings->table;
    bool asks_for_stacks = graph_is_asked_for(&table->graph) || table->children == YES;
    bool asks_for_samples =
        asks_for_stacks || table_needs_stacks(table) || has_scope(table, KEY_OF_FRAME);
    table->report.of_branches = settings->branches == YES || has_scope(table, KEY_OF_BRANCH) ||
                                (settings->branches == UNSAID && has_branches && !asks_for_samples);
    if (table->report.of_branches && !has_branches)
        return error_remedy(error_new("this recording has no branch records"),
                            "Record them with 'ferv record -b'.");
    if (table->report.of_branches && (asks_for_stacks || settings->branches == NO))
        return error_usage("branches cannot be reported with -g, --children or --no-branch-stack");
    return NULL;
}

static bool has_only_tracepoints(const struct recording *recording)
{
    vec_each (event, &recording->events.events)
        if (event->attr.type != PERF_TYPE_TRACEPOINT && !event_is_dummy(&event->attr))
            return false;
    return recording->tracing_data.count;
}

static const char *usual_keys(const struct table_settings *table, const struct recording *recording)
{
    if (!table->report.of_branches)
        return table->as_perf && has_only_tracepoints(recording) ? "trace" : "comm,dso,symbol";
    return table->as_perf ? "comm,dso_from,symbol_from,symbol_to,cycles"
                          : "comm,dso_from,symbol_from,symbol_to";
}

static struct error *choose_subject(struct settings *settings, const struct recording *recording)
{
    struct table_settings *table = &settings->table;
    bool has_branches = false;
    vec_each (event, &recording->events.events) {
        if (event->is_left_out)
            continue;
        has_branches |= (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
                        !event_has_lbr_stack(&event->attr);
        settings->has_stacks |= (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0;
    }
    table->report.filter = &settings->reading.filter;
    TRY(choose_branches(settings, has_branches));
    return table_plan(table, &(struct table_subject){.usual_keys = usual_keys(table, recording),
                                                     .has_stacks = settings->has_stacks &&
                                                                   !table->report.of_branches,
                                                     .as_json = settings->as_json});
}

static void choose_style(struct settings *settings)
{
    struct report_style *style = &settings->table.style;
    size_t width = terminal_width(STDOUT_FILENO, PIPED_NAME_WIDTH + TABLE_MARGIN);
    style->is_verbose |= style->as_perf && settings->whole_names;
    style->name_width = settings->whole_names || style->separator || style->is_verbose ||
                                style->as_perf || style->has_widths
                            ? SIZE_MAX
                            : MAX(width - TABLE_MARGIN, NARROWEST_NAME);
    style->has_colour = text_has_colour(&settings->screen) &&
                        (!style->separator || settings->screen.text_has_colour == YES);
    style->time_slices = settings->reading.filter.times_as_given;
}

/* Some options ask for a layout that only text has. */
static bool wants_browser(const struct settings *settings)
{
    const struct report_style *style = &settings->table.style;
    return screen_is_wanted(&settings->screen) && !settings->as_json && !style->separator &&
           !style->is_bare && !settings->with_header && !settings->only_header &&
           !settings->with_thread_counts && settings->table.report.order.count &&
           !table_needs_text(&settings->table);
}

static void note_what_is_missing(struct reading *reading, const struct settings *settings)
{
    const struct table_settings *table = &settings->table;
    const struct event *last = vec_last(&reading->replay.recording.events.events);
    if (!reading->profile.entries.count)
        vec_push(&reading->caveats,
                 xasprintf("%s has no samples%s.", reading->replay.file.name,
                           !reading->replay.tally.samples                ? ""
                           : reading->replay.calls.is_on                 ? " inside those calls"
                           : filter_has_times(&settings->reading.filter) ? " at those times"
                                                                         : " of that event"));
    if (!reading->profile.keeps_stacks &&
        (graph_is_asked_for(&table->graph) || table->children == YES))
        vec_push(&reading->caveats, xstrdup("this recording has no stacks. Record them with -g."));
    if (settings->with_thread_counts && !reading->replay.thread_counts.count)
        vec_push(&reading->caveats,
                 xstrdup("this recording has no counts of threads. 'ferv record -s' keeps those of "
                         "the threads and children that the command starts."));
    if (table->time_quantum && event_is_waiting(last) && !last->is_left_out)
        vec_push(&reading->caveats,
                 xstrdup("each wait counts in one slice of time, however long it was. --time "
                         "divides waits exactly."));
}

static void load(struct reading *reading, const struct settings *settings)
{
    const struct table_settings *table = &settings->table;
    const struct sort_order *order = &table->report.order;
    reading->profile.keeps_stacks = table->report.with_children || table->style.graph.layout ||
                                    table_needs_stacks(table) ||
                                    (settings->has_stacks && wants_browser(settings));
    reading->profile.keeps_branches = table->report.of_branches;
    reading->profile.weighs_latency = table->report.latency_leads;
    reading->profile.time_quantum = table->time_quantum;
    reading->profile.traces =
        table_create_traces(table, &reading->replay.recording, settings->has_raw_traces);
    reading_keep_keys(reading, order);
    if (table->as_perf)
        reading_inline_as_perf(reading, &settings->reading);
    reading->symbolizer.lines |= table->style.graph.key != 0;
    reading->symbolizer.omits_parameters = table->as_perf && !table->style.is_verbose;
    reading->replay.omits_gaps = table->as_perf && !settings->as_wall_time;
    reading_load(reading, &settings->reading.filter);
    note_what_is_missing(reading, settings);
}

static bool has_samples(const struct report *report)
{
    u64 samples = 0;
    for (size_t i = 0; i <= report->members.count; i++)
        samples += report_member(report, i)->total.samples;
    return samples;
}

static void print_table(struct reading *reading, const struct settings *settings,
                        struct report *report, struct json *json)
{
    const struct evlist *events = &reading->replay.recording.events;
    const struct event *event = &events->events.items[report->event];
    const struct report_style *style = &settings->table.style;
    bool skips_empty = answer_or(settings->skips_empty, style->as_perf) ||
                       event_is_dummy(&event->attr) || text_equal(event->name, HEAP_MAPPED_NAME);
    if (report->total.samples && !report->rows.count)
        diag_warn(&reading->console.diag, "no sample of %s passes the filters", event->name);
    if (skips_empty && !has_samples(report))
        return;
    if (json) {
        report_print_json(json, style, report, events);
        return;
    }
    struct report_style own =
        table_style_for(&settings->table, &reading->replay.recording, report->event);
    report_print_text(&reading->out, &own, report, events);
    if (style->as_perf)
        out_newline(&reading->out);
}

static void print_tables(struct reading *reading, const struct settings *settings,
                         struct json *json)
{
    const struct table_settings *table = &settings->table;
    const struct evlist *events = &reading->replay.recording.events;
    const struct call_tree *tree = reading_build_tree(reading, reading->symbolizer.lines);
    u32_vec members = {0};
    if (tree)
        call_tree_set_key(&reading->tree, table->style.graph.key);
    for (u32 i = settings->first_event; i < events->events.count; i++) {
        if (settings->as_wall_time
                ? !event_is_shown(&events->events.items[i])
                : !event_leads_table(table->joins_groups, table->as_perf, events, i, &members))
            continue;
        struct report report;
        report_init(&report, (struct report_setup){.profile = &reading->profile,
                                                   .symbolizer = &reading->symbolizer,
                                                   .tree = tree,
                                                   .options = &table->report,
                                                   .event = i,
                                                   .members = &members});
        print_table(reading, settings, &report, json);
        report_deinit(&report);
    }
    vec_deinit(&members);
}

static struct thread_count_view view_of_counts(const struct reading *reading)
{
    return (struct thread_count_view){&reading->replay.thread_counts,
                                      &reading->replay.recording.events, reading->filter};
}

static void print_header_json(struct json *json, const struct recording *recording, bool with_seats)
{
    topology seats = {0};
    count_features_read_seats(recording, &seats);
    header_print_json(json, recording, with_seats ? &seats : NULL);
    vec_deinit(&seats);
}

static void print_json(struct reading *reading, const struct settings *settings)
{
    struct thread_count_view counts = view_of_counts(reading);
    struct json json;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    json_open(&json, NULL, '{');
    if (settings->with_header || settings->only_header)
        print_header_json(&json, &reading->replay.recording, settings->dump.with_topology);
    if (!settings->only_header) {
        json_open(&json, "events", '[');
        print_tables(reading, settings, &json);
        json_close(&json, ']');
        if (settings->with_thread_counts)
            thread_counts_print_json(&json, &counts);
        books_print_json(&json, &reading->replay.recording.books);
        quality_print_json(&json, &reading->replay.tally, &reading->caveats);
    }
    json_close(&json, '}');
}

static void print_text(struct reading *reading, const struct settings *settings)
{
    const struct report_style *style = &settings->table.style;
    if (settings->with_header || settings->only_header)
        reading_print_header(reading, &settings->dump);
    if (settings->only_header)
        return;
    if (!style->is_bare && style->as_perf)
        report_print_perfs_start(&reading->out, style, &settings->reading.filter,
                                 settings->with_header, tally_lost(&reading->replay.tally));
    else if (!style->is_bare)
        quality_print_text(&reading->out, &reading->replay.tally);
    print_tables(reading, settings, NULL);
    struct thread_count_view counts = view_of_counts(reading);
    if (settings->with_thread_counts)
        thread_counts_print_text(&reading->out, &counts, settings->has_raw_counts);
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
                                  .report = &settings->table.report,
                                  .style = &settings->table.style,
                                  .starts_open = settings->table.style.graph.layout &&
                                                 graph_is_asked_for(&settings->table.graph),
                                  .shows_callees = settings->table.style.graph.options.from_root};
    struct error *error = browse(&input, &reading->console, &reading->caveats, has_run);
    annotator_deinit(&annotator);
    return error;
}

static struct error *report(struct reading *reading, struct settings *settings)
{
    reading->replay.modules.vmlinux = settings->annotating.vmlinux;
    if (dump_is_wanted(&settings->dump) && !settings->only_header) {
        if (settings->with_header)
            reading_print_header(reading, &settings->dump);
        reading_dump(reading, &settings->dump);
        return NULL;
    }
    if (settings->sockets.count)
        TRY(narrow_to_sockets(&reading->replay, settings));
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
    TRY(choose_subject(settings, &reading->replay.recording));
    choose_style(settings);
    if (settings->table.report.with_latency && !settings->only_header)
        TRY(reading_keep_parallelism(reading));
    if (!settings->only_header)
        load(reading, settings);
    if (settings->as_wall_time)
        TRY(reading_join_wall_time(reading, &settings->first_event));
    trimming_apply(&settings->table.trimming, &reading->profile, &reading->symbolizer);
    if (settings->table.as_perf && settings->table.style.is_bare && !settings->as_json)
        string_vec_deinit(&reading->caveats);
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

/* Only perf's users are sure to mean a function by the name of a file. */
static struct error *take_operands(struct settings *settings, char **operands)
{
    const char **part = &settings->reading.filter.symbol_part;
    if (!operands)
        return NULL;
    if (!settings->table.as_perf && (strchr(*operands, '/') || strstr(*operands, ".data")))
        return error_remedy(error_usage("report does not take '%s'", *operands),
                            "A recording is named with -i FILE.");
    if (operands[1] || *part)
        return error_remedy(error_usage("report takes a part of one function's name"),
                            "List whole names with --symbols.");
    *part = *operands;
    return NULL;
}

static struct error *parse(struct settings *settings, char **words)
{
    char **operands = NULL;
    TRY(options_parse_mixed(&report_command, words, settings, &operands));
    TRY(take_operands(settings, operands));
    if (dump_is_wanted(&settings->dump) &&
        (settings->as_json || settings->as_summary || settings->program))
        return error_remedy(
            error_usage(
                "-D, --stats, --tasks and --mmaps take none of --json, --summary and --binary"),
            "'ferv data convert --to-json' writes each sample as JSON.");
    TRY(choose_latency(settings));
    return check_for_table(settings);
}

static struct error *open_and_report(struct settings *settings)
{
    const struct field_keys *keys = &settings->table.field_keys;
    struct reading reading;
    if (settings->program) {
        TRY(field_keys_check(keys, NULL));
        return report_gmon(&settings->reading, settings->program, settings->as_json);
    }
    struct error *error = reading_open(&reading, &settings->reading);
    error = error_first(field_keys_check(keys, error ? NULL : &reading.replay.recording), error);
    return reading_close(&reading, error ? error : report(&reading, settings));
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS,
                                .annotating = ANNOTATING_DEFAULTS,
                                .table.as_perf = is_called_perf(arguments)};
    settings.reading.input.path = NULL;
    settings.dump.has_perfs_header = is_called_perf(arguments);
    struct error *error = parse(&settings, command_words(arguments));
    if (!settings.reading.input.path)
        settings.reading.input.path = error || settings.program
                                          ? DEFAULT_RECORDING
                                          : default_input(is_called_perf(arguments));
    if (!error)
        error = open_and_report(&settings);
    filter_deinit(&settings.reading.filter);
    vec_deinit(&settings.sockets);
    table_settings_deinit(&settings.table);
    annotating_deinit(&settings.annotating);
    return error;
}

const struct command report_command = {
    "report",
    "Show where a recording's samples fell",
    "[PART OF A SYMBOL]",
    {{input_options, SETTING(reading.input)},
     {options, 0},
     {table_options, SETTING(table)},
     {report_rows, 0},
     {dump_options, SETTING(dump)},
     {header_info_options, SETTING(dump)},
     {record_list_options, SETTING(dump)},
     {event_options, SETTING(reading)},
     {hybrid_options, SETTING(reading.splits_parts)},
     {screen_options, SETTING(screen)},
     {native_options, SETTING(reading.input.shows_native)},
     {reading_options, SETTING(reading)},
     {annotating_options, SETTING(annotating)}},
    run,
};
