#include <unistd.h>

#include "analysis/stacks/wait_sites.h"
#include "analysis/verdict/book_caveats.h"
#include "analysis/verdict/caveats.h"
#include "analysis/verdict/name_caveats.h"
#include "analysis/verdict/script_caveats.h"
#include "analysis/verdict/stack_caveats.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/browsing.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/rows/finer_record_options.h"
#include "cli/rows/top_rows.h"
#include "cli/table/event_groups.h"
#include "cli/table/table_plan.h"
#include "event/hybrid/parts.h"
#include "event/parse.h"
#include "pipeline/live/monitor.h"
#include "view/report/report_view.h"
#include "view/report/top_heading.h"
#include "view/text/header_view.h"

#define DEFAULT_FREQUENCY 999
#define NAME_WIDTH 100
#define LOOK_INTERVAL (100 * MILLISECOND)
#define LOOKING_TIME (5 * SECOND) /* a later start would take the screen from under the user */

struct settings {
    struct record_request request;
    struct annotating annotating;
    struct table_settings table;
    struct sample_filter filter;
    struct screen_settings screen;
    u64 delay, rows;
    bool as_json, splits_parts, as_wall_time, shows_native, forgets, ignores_vmlinux;
};

/*
 * Waiting costs the target something at each switch, so it is followed only while it is shown. The
 * key for it ends one viewer and starts another, as does the sight of an interpreter, whose
 * functions come only with stacks. This is what lasts from one to the next.
 */
struct sitting {
    struct console console;
    u64 turns; /* viewers that have been shown */
    bool goes_on, as_wall_time, was_wall_time;
    bool has_seen_scripts, reads_scripts;
    u64 delay, deadline;
    char *failure; /* why the last switch was undone, or NULL */
};

struct viewer {
    struct settings *settings;
    struct sitting *sitting;
    struct monitor monitor;
    struct symbolizer symbolizer;
    u64 next_look;             /* for an interpreter */
    struct top_totals printed; /* at the last update in text */
    string_vec warnings;
    size_t lasting_warnings; /* the first few; the rest are worked out again at each update */
};

static struct error *set_delay(void *field, const char *value)
{
    TRY(set_seconds(field, value));
    return *(u64 *)field >= 100 * MILLISECOND ? NULL : option_expected("0.1 seconds or more");
}

/* The length of "dwarf,8192" or the like at the start of a value, or 0. */
static size_t stack_mode_length(const char *value)
{
    static const char *const modes[] = {"auto", "dwarf", "fp", "lbr"};
    size_t length = strcspn(value, ",");
    const char *next = value + length + (value[length] == ',');
    bool has_size = *next >= '0' && *next <= '9' && next[strcspn(next, ".,")] != '.';
    array_each (mode, modes)
        if (length == strlen(*mode) && text_starts(value, *mode))
            return has_size ? length + 1 + strcspn(next, ",") : length;
    return 0;
}

/* How stacks are taken, and then how they are shown. Either may be left out. */
static struct error *set_stacks(void *field, const char *value)
{
    struct settings *settings = field;
    size_t length = value ? stack_mode_length(value) : 0;
    AUTO_FREE char *mode = length ? xstrndup(value, length) : NULL;
    TRY(set_call_graph(&settings->request.sampling, mode));
    if (!value || (mode && !value[length]))
        return NULL;
    struct error *error = set_graph(&settings->table.graph, value + length);
    if (mode || (!error && *value))
        return error;
    error_destroy(error);
    return option_expected("auto, dwarf, dwarf,SIZE (at most 65528), fp or lbr; and then a style "
                           "as for 'ferv report -g'");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'g', NULL, NULL, set_stacks, 0, "record whole stacks: the same as --call-graph auto", 0},
    {0, "call-graph", "MODE", set_stacks, 0,
     "auto or dwarf[,SIZE]: ferv unwinds any binary; fp: the kernel follows frame pointers; lbr: "
     "the CPU keeps the stack. A style of 'ferv report -g' may follow",
     0},
    {'d', "delay", "SECONDS", set_delay, SETTING(delay), "between updates (default: 2)", 0},
    {0, "wall", NULL, set_true, SETTING(as_wall_time),
     "time on a CPU and time waiting together, with the function that waits", 0},
    {'s', "sort", "KEY,...", set_table_order, SETTING(table.report.order),
     "the columns that make a row (default: comm,dso,symbol)", 0},
    {'n', "show-nr-samples", NULL, set_true, SETTING(table.style.shows_samples),
     "add a column of sample counts", 0},
    {'E', "entries", "N", set_count, SETTING(rows),
     "rows in each table of text or JSON (default: 20)", 0},
    {0, "duration", "SECONDS", set_seconds, SETTING(request.duration), "stop after this long", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print a line of JSON at each update", 0},
    {'K', "hide_kernel_symbols", NULL, set_true, SETTING(table.trimming.hides_kernel),
     "drop the samples in the kernel", OPTION_NEWER},
    {'U', "hide_user_symbols", NULL, set_true, SETTING(table.trimming.hides_user),
     "drop the samples in user code", OPTION_NEWER},
    {'z', "zero", NULL, set_true, SETTING(forgets), "show only the samples since the last update",
     OPTION_NEWER},
    {0, "children", NULL, say_yes, SETTING(table.children),
     "rank by time including what a function calls; implies -g", OPTION_RARE},
    {0, "no-children", NULL, say_no, SETTING(table.children), "show only a function's own time",
     OPTION_RARE},
    {0, "fields", "FIELD,...", set_table_order, SETTING(table.fields),
     "only these columns, as for 'ferv report -F'", OPTION_RARE},
    {0, "parent", "REGEX", set_pattern, SETTING(table.trimming.parents),
     "add a column with the function of each stack that matches", OPTION_RARE},
    {0, "show-total-period", NULL, set_true, SETTING(table.style.shows_period),
     "add a column of event counts", OPTION_RARE},
    {0, "percent-limit", "PERCENT", set_percent, SETTING(table.report.percent_limit),
     "leave out rows below this share", OPTION_RARE},
    {'f', "count-filter", "N", set_number, SETTING(table.report.least_samples),
     "leave out rows that have fewer samples", OPTION_RARE},
    {0, "ignore-vmlinux", NULL, set_true, SETTING(ignores_vmlinux),
     "take the kernel's code and lines from no vmlinux file", OPTION_RARE},
    {'i', "no-inherit", NULL, set_true, SETTING(request.sampling.ignores_children),
     "sample no new threads or children", OPTION_RARE},
    {'r', "realtime", "PRIORITY", set_priority, SETTING(request.priority),
     "run ferv in the real-time class", OPTION_RARE},
    {0, "comms", "NAME,...", add_names, SETTING(filter.comms), "only threads with these names",
     OPTION_RARE},
    {0, "dsos", "NAME,...", add_names, SETTING(filter.dsos),
     "only code in these programs or libraries", OPTION_RARE},
    {0, "symbols", "NAME,...", add_names, SETTING(filter.symbols), "only these functions",
     OPTION_RARE},
    {0, "percentage", "KIND", set_percentage, SETTING(table.report.is_relative),
     "absolute: shares of all samples (the default); relative: of those that pass the filters",
     OPTION_RARE},
    {0},
};

static bool looks_for_scripts(const struct viewer *viewer)
{
    return !viewer->settings->request.sampling.stacks && !viewer->sitting->has_seen_scripts &&
           clock_now() < viewer->monitor.session.supervisor.start_time + LOOKING_TIME;
}

/* A turn that first needs the kernel's names can outlast a whole update, which would be bare. */
static bool turn_loop(struct viewer *viewer, int fd, u64 until)
{
    struct run_loop *loop = &viewer->monitor.session.loop;
    return run_loop_turn(loop, fd, until) &&
           (clock_now() < until || run_loop_turn(loop, fd, until));
}

/* Returns false when this viewer is over. */
static bool wait_for_samples(void *context, int fd, u64 until)
{
    struct viewer *viewer = context;
    struct sitting *sitting = viewer->sitting;
    if (!looks_for_scripts(viewer))
        return turn_loop(viewer, fd, until);
    if (!turn_loop(viewer, fd, MIN(until, viewer->next_look)))
        return false;
    if (clock_now() < viewer->next_look)
        return true;
    viewer->next_look = clock_now() + LOOK_INTERVAL;
    if (profile_busy_interpreter(&viewer->monitor.fresh))
        sitting->goes_on = sitting->has_seen_scripts = sitting->reads_scripts = true;
    return !sitting->goes_on;
}

static void update(void *context, bool zeroes)
{
    struct viewer *viewer = context;
    struct monitor *monitor = &viewer->monitor;
    struct unnamed_tally unnamed = {.folds = !viewer->settings->shows_native};
    while (viewer->warnings.count > viewer->lasting_warnings)
        free(viewer->warnings.items[--viewer->warnings.count]);
    monitor_update(monitor, zeroes);
    if (viewer->settings->as_wall_time)
        wait_sites_relabel(&monitor->shown, &viewer->symbolizer, &monitor->fresh.locations,
                           &monitor->session.observer.live.machine);
    trimming_apply(&viewer->settings->table.trimming, &monitor->shown, &viewer->symbolizer);
    unnamed_add_profile(&unnamed, &monitor->shown, &viewer->symbolizer);
    viewer->lasting_warnings = viewer->warnings.count;
    caveats_of_books(&viewer->warnings, &monitor->books, false);
    caveats_of_names(&viewer->warnings, &unnamed);
    caveats_of_stacks(&viewer->warnings, &monitor->session.observer.tally, true);
    caveats_of_marks(&viewer->warnings, &monitor->session.observer.tally);
    struct profile located = monitor->shown;
    located.locations = monitor->fresh.locations;
    if (!viewer->settings->request.sampling.stacks && !looks_for_scripts(viewer))
        caveats_of_bare_interpreter(&viewer->warnings, &located);
    caveats_of_sampling(&viewer->warnings, &monitor->session.observer.tally,
                        clock_now() - monitor->session.supervisor.start_time);
    unnamed_deinit(&unnamed);
}

static void freeze(void *context, bool is_frozen)
{
    monitor_freeze(&((struct viewer *)context)->monitor, is_frozen);
}

static const char *switch_time(void *context)
{
    struct viewer *viewer = context;
    if (!target_can_show_waits(&viewer->settings->request.target))
        return "Waiting cannot be shown with -C or -G. Use -p or -a.";
    viewer->sitting->goes_on = true;
    viewer->sitting->as_wall_time = !viewer->settings->as_wall_time;
    return NULL;
}

static void print_tables(struct viewer *viewer, struct out *out, struct json *json,
                         const struct call_tree *tree)
{
    const struct table_settings *table = &viewer->settings->table;
    const struct evlist *events = &viewer->settings->request.events;
    size_t count = viewer->monitor.session.observer.setup.event_count;
    u32_vec members = {0};
    for (u32 event = 0; event < count; event++) {
        if (!event_leads_table(table->joins_groups, table->as_perf, events, event, &members))
            continue;
        while (members.count && *vec_last(&members) >= count)
            members.count--;
        struct report report;
        report_init(&report, (struct report_setup){.profile = &viewer->monitor.shown,
                                                   .symbolizer = &viewer->symbolizer,
                                                   .tree = tree,
                                                   .options = &table->report,
                                                   .event = event,
                                                   .members = &members});
        if (json)
            report_print_json(json, &table->style, &report, events);
        else
            report_print_text(out, &table->style, &report, events);
        report_deinit(&report);
    }
    vec_deinit(&members);
}

static void print_json(struct viewer *viewer, struct out *out, const struct call_tree *tree)
{
    struct json json;
    json_init(&json, out, JSON_ONE_LINE);
    json_open(&json, NULL, '{');
    json_open(&json, "events", '[');
    print_tables(viewer, out, &json, tree);
    json_close(&json, ']');
    quality_print_json(&json, &viewer->monitor.session.observer.tally, &viewer->warnings);
    json_close(&json, '}');
}

static void print_text(struct viewer *viewer, struct out *out, const struct call_tree *tree)
{
    struct top_totals now = top_totals_of(&viewer->monitor, clock_now());
    if (viewer->settings->table.as_perf)
        top_print_perfs_heading(out, &viewer->monitor, &viewer->printed, &now);
    viewer->printed = now;
    print_tables(viewer, out, NULL, tree);
}

static void print_update(struct viewer *viewer, struct out *out)
{
    const struct table_settings *table = &viewer->settings->table;
    struct call_tree tree = {0};
    if (table->report.with_children || table->style.graph.layout) {
        call_tree_build(&tree, &viewer->monitor.shown, &viewer->symbolizer,
                        viewer->symbolizer.lines);
        call_tree_set_key(&tree, table->style.graph.key);
    }
    (viewer->settings->as_json ? print_json : print_text)(viewer, out,
                                                          tree.nodes.count ? &tree : NULL);
    out_flush(out);
    call_tree_deinit(&tree);
}

static struct error *print_updates(struct viewer *viewer)
{
    struct out out = {.fd = STDOUT_FILENO};
    viewer->printed.time = clock_now();
    for (bool goes_on = true; goes_on && !out.failure;) {
        u64 due = clock_now() + viewer->settings->delay;
        while (goes_on && clock_now() < due)
            goes_on = wait_for_samples(viewer, -1, due);
        if (viewer->sitting->goes_on)
            break;
        if (!goes_on)
            live_session_stop(&viewer->monitor.session);
        update(viewer, false);
        print_update(viewer, &out);
    }
    return out_finish(&out);
}

static struct error *show(struct viewer *viewer)
{
    struct settings *settings = viewer->settings;
    const struct table_settings *table = &settings->table;
    struct monitor *monitor = &viewer->monitor;
    struct sitting *sitting = viewer->sitting;
    struct console *console = &sitting->console;
    struct live_feed feed = {.wait = wait_for_samples,
                             .update = update,
                             .freeze = freeze,
                             .switch_time = switch_time,
                             .context = viewer,
                             .delay = settings->delay,
                             .is_wall_time = settings->as_wall_time};
    struct annotator annotator;
    AUTO_FREE char *title = target_describe(&settings->request.target);
    struct error *error = NULL;
    bool has_run = false;
    annotator_init(&annotator,
                   (struct annotator_setup){.profile = &monitor->shown,
                                            .symbolizer = &viewer->symbolizer,
                                            .events = &settings->request.events,
                                            .filter = &settings->filter,
                                            .arch = monitor->session.arch,
                                            .options = &settings->annotating.annotator});
    monitor->session.observer.live.modules.vmlinux = settings->annotating.vmlinux;
    monitor->session.observer.live.modules.ignores_vmlinux = settings->ignores_vmlinux;
    sitting->as_wall_time = sitting->was_wall_time = settings->as_wall_time;
    if (settings->request.target.takes_what_it_can) /* the screen is about to hide what was said */
        vec_push(&viewer->warnings, xstrdup(*vec_last(&console->said)));
    vec_each (omission, &settings->request.target.omissions)
        vec_push(&viewer->warnings, xstrdup(*omission));
    if (sitting->failure)
        vec_push(&viewer->warnings, TAKE(sitting->failure));
    viewer->lasting_warnings = viewer->warnings.count;
    if (!settings->as_json && screen_is_wanted(&settings->screen) && table->report.order.count &&
        !table_needs_text(table))
        error =
            browse(&(struct browser_input){.title = title,
                                           .annotator = &annotator,
                                           .listing_style = settings->annotating.style,
                                           .report = &table->report,
                                           .style = &table->style,
                                           .shows_callees = table->style.graph.options.from_root &&
                                                            table->style.graph.layout,
                                           .live = &feed},
                   console, &viewer->warnings, &has_run);
    if (!has_run)
        error = print_updates(viewer);
    sitting->turns++;
    sitting->delay = feed.delay;
    sitting->deadline = monitor->session.supervisor.deadline;
    if (!sitting->goes_on)
        console_warn_all(console, &viewer->warnings);
    if (monitor->session.supervisor.reason == STOP_TARGET_ENDED)
        diag_note(&console->diag, "the target has ended");
    annotator_deinit(&annotator);
    return error;
}

/* A clock's samples are in the same unit as waits, which cycles are not. */
static struct error *ask_for_wall_time(struct record_request *request, bool drops_events)
{
    struct evlist *events = &request->events;
    if (drops_events && events->events.count) {
        evlist_deinit(events);
        request->sampling.period = 0;
    }
    if (!events->events.count)
        TRY(evlist_parse(events, "cpu-clock"));
    if (events->events.count > 1 || !event_counts_time(&events->events.items[0].attr))
        return error_remedy(error_usage("--wall samples only a clock"),
                            "Leave -e out, or give it cpu-clock.");
    request->sampling.with_waits = true;
    if (!request->sampling.stacks)
        request->sampling.stacks = STACKS_UNWOUND;
    return NULL;
}

static struct error *check_keys(const struct sort_order *order)
{
    if (order->has_latency || sort_order_has(order, "parallelism"))
        return error_remedy(error_usage("only a recording can be sorted by latency or parallelism"),
                            "Use 'ferv record --latency', and then 'ferv report'.");
    if (sort_order_has(order, "trace"))
        return error_remedy(error_usage("only a recording can be sorted by a tracepoint's fields"),
                            "Use 'ferv record', and then 'ferv report --sort trace'.");
    return sort_order_has_scope(order, KEY_OF_BRANCH)
               ? error_usage("top has no branch records to sort by")
               : NULL;
}

static struct error *plan_table(struct settings *settings)
{
    struct table_settings *table = &settings->table;
    struct sampling *sampling = &settings->request.sampling;
    TRY(check_keys(&table->report.order));
    TRY(check_keys(&table->fields));
    table->report.filter = &settings->filter;
    if (table->children == YES || table_needs_stacks(table))
        TRY(set_call_graph(sampling, NULL));
    if (!table->graph.wish)
        TRY(set_graph(&table->graph, NULL));
    table->style.name_width = table->as_perf || table->style.has_widths ? SIZE_MAX : NAME_WIDTH;
    table->style.has_colour = text_has_colour(&settings->screen);
    table->style.most_rows = settings->rows;
    table->style.is_bare = table->as_perf;
    return table_plan(table, &(struct table_subject){
                                 .usual_keys = table->as_perf ? "dso,symbol" : "comm,dso,symbol",
                                 .has_stacks = sampling->stacks,
                                 .as_json = settings->as_json});
}

static struct error *top(struct settings *settings, struct sitting *sitting, bool drops_events)
{
    struct sampling *sampling = &settings->request.sampling;
    const struct sort_order *order = &settings->table.report.order;
    TRY(record_request_check(&settings->request));
    TRY(plan_table(settings));
    sampling->usual_frequency = DEFAULT_FREQUENCY;
    settings->request.target.takes_workers = true;
    if (settings->as_wall_time)
        TRY(ask_for_wall_time(&settings->request, drops_events));
    bool inlines = sampling->stacks;
    if (sitting->reads_scripts && !sampling->stacks)
        sampling->stacks = STACKS_UNWOUND;
    AUTO_FREE struct viewer *viewer = xzalloc(1, sizeof(*viewer));
    viewer->settings = settings;
    viewer->sitting = sitting;
    symbolizer_init(&viewer->symbolizer, &viewer->monitor.fresh.locations,
                    (struct symbolizer_setup){.inlines = inlines,
                                              .lines = sort_order_has_lines(order) ||
                                                       settings->table.style.graph.key,
                                              .demangles = true});
    viewer->symbolizer.omits_parameters = settings->table.as_perf;
    struct error *error =
        monitor_open(&viewer->monitor, &settings->request,
                     (struct monitor_setup){.shows_native = settings->shows_native,
                                            .merges_threads = !sort_order_has(order, "pid") &&
                                                              !sort_order_has(order, "tid") &&
                                                              !sort_order_has(order, "cpu"),
                                            .keeps_cmdlines = sort_order_has(order, "cmdline"),
                                            .splits_parts = settings->splits_parts,
                                            .forgets = settings->forgets,
                                            .time_quantum = settings->table.time_quantum},
                     &sitting->console.diag);
    if (!error)
        error = show(viewer);
    symbolizer_deinit(&viewer->symbolizer);
    monitor_close(&viewer->monitor);
    string_vec_deinit(&viewer->warnings);
    return error;
}

static void resume(struct settings *settings, const struct sitting *sitting)
{
    u64 now = clock_now();
    settings->as_wall_time = sitting->as_wall_time;
    settings->delay = sitting->delay;
    if (settings->request.duration)
        settings->request.duration = sitting->deadline > now ? sitting->deadline - now : 1;
}

/* A session fits its request to the machine, so each is made from the words anew. */
static struct error *take_turn(char **arguments, struct sitting *sitting)
{
    struct settings settings = {.annotating = ANNOTATING_DEFAULTS,
                                .table.as_perf = is_called_perf(arguments),
                                .delay = 2 * SECOND,
                                .rows = 20};
    struct error *error = options_parse(&top_command, command_words(arguments), &settings, NULL);
    bool was_wall_time = settings.as_wall_time;
    if (sitting->turns)
        resume(&settings, sitting);
    if (!error)
        error = top(&settings, sitting, !was_wall_time);
    table_settings_deinit(&settings.table);
    filter_deinit(&settings.filter);
    annotating_deinit(&settings.annotating);
    record_request_deinit(&settings.request);
    return error;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct sitting sitting = {.goes_on = true};
    struct error *error = NULL;
    console_init(&sitting.console);
    while (sitting.goes_on) {
        u64 turns = sitting.turns;
        sitting.goes_on = false;
        error = take_turn(arguments, &sitting);
        if (error && turns && turns == sitting.turns && !sitting.failure) {
            sitting.failure = xasprintf("cannot switch: %s", error->message);
            error_destroy(TAKE(error));
            sitting.as_wall_time = sitting.was_wall_time;
            sitting.reads_scripts = false;
            sitting.goes_on = true;
        }
        sitting.goes_on &= !error;
    }
    free(sitting.failure);
    console_deinit(&sitting.console);
    return error;
}

const struct command top_command = {
    "top",
    "Show what is running now, live",
    NULL,
    {{target_options, SETTING(request.target)},
     {sampling_options, SETTING(request)},
     {options, 0},
     {table_options, SETTING(table)},
     {top_rows, 0},
     {native_options, SETTING(shows_native)},
     {hybrid_options, SETTING(splits_parts)},
     {screen_options, SETTING(screen)},
     {annotating_options, SETTING(annotating)}},
    run,
};
