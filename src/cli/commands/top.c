#include <unistd.h>

#include "analysis/stacks/wait_sites.h"
#include "analysis/verdict/book_caveats.h"
#include "analysis/verdict/caveats.h"
#include "analysis/verdict/name_caveats.h"
#include "analysis/verdict/script_caveats.h"
#include "analysis/verdict/stack_caveats.h"
#include "base/clock.h"
#include "cli/browsing.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "event/hybrid/parts.h"
#include "event/parse.h"
#include "pipeline/live/monitor.h"
#include "view/report/report_view.h"
#include "view/text/header_view.h"

#define DEFAULT_FREQUENCY 999
#define NAME_WIDTH 100
#define LOOK_INTERVAL (100 * MILLISECOND)
#define LOOKING_TIME (5 * SECOND) /* a later start would take the screen from under the user */

struct settings {
    struct record_request request;
    struct annotating annotating;
    struct report_options report;
    enum screen_choice screen;
    u64 delay, rows;
    bool shows_samples, as_json, splits_parts, as_wall_time, shows_native;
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
    u64 next_look; /* for an interpreter */
    string_vec warnings;
    size_t lasting_warnings; /* the first few; the rest are worked out again at each update */
};

static struct error *set_delay(void *field, const char *value)
{
    TRY(set_seconds(field, value));
    return *(u64 *)field >= 100 * MILLISECOND ? NULL : option_expected("0.1 seconds or more");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'d', "delay", "SECONDS", set_delay, SETTING(delay), "between updates (default: 2)", 0},
    {0, "wall", NULL, set_true, SETTING(as_wall_time),
     "time on a CPU and time waiting together, with the function that waits", 0},
    {'s', "sort", "KEY,...", set_sort_order, SETTING(report.order),
     "the columns that make a row (default: comm,dso,symbol)", 0},
    {'n', "show-nr-samples", NULL, set_true, SETTING(shows_samples),
     "add a column of sample counts", 0},
    {'E', "entries", "N", set_count, SETTING(rows),
     "rows in each table of text or JSON (default: 20)", 0},
    {0, "duration", "SECONDS", set_seconds, SETTING(request.duration), "stop after this long", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print a line of JSON at each update", 0},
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

static void print_event(struct viewer *viewer, struct out *out, struct json *json, u32 event,
                        const struct call_tree *tree)
{
    const struct settings *settings = viewer->settings;
    struct report_style style = {.shows_samples = settings->shows_samples,
                                 .name_width = NAME_WIDTH,
                                 .has_colour = terminal_has_colour(out->fd)};
    struct report report;
    const char *name = settings->request.events.events.items[event].name;
    if (tree)
        style.graph = (struct graph_style){.layout = GRAPH_FRACTAL, .options = GRAPH_OF_CALLERS};
    report_init(&report, (struct report_setup){.profile = &viewer->monitor.shown,
                                               .symbolizer = &viewer->symbolizer,
                                               .tree = tree,
                                               .options = &settings->report,
                                               .event = event});
    report.ranked.count = MIN(report.ranked.count, settings->rows);
    if (settings->as_json)
        report_print_json(json, &style, &report, name);
    else
        report_print_text(out, &style, &report, name);
    report_deinit(&report);
}

static void print_update(struct viewer *viewer, struct out *out)
{
    const struct monitor *monitor = &viewer->monitor;
    struct json json;
    json_init(&json, out, JSON_ONE_LINE);
    struct call_tree tree = {0};
    if (viewer->settings->report.with_children)
        call_tree_build(&tree, &monitor->shown, &viewer->symbolizer, viewer->symbolizer.lines);
    if (viewer->settings->as_json) {
        json_open(&json, NULL, '{');
        json_open(&json, "events", '[');
    }
    for (u32 event = 0; event < monitor->session.observer.setup.event_count; event++)
        if (event_is_shown(&viewer->settings->request.events.events.items[event]))
            print_event(viewer, out, &json, event, tree.nodes.count ? &tree : NULL);
    if (viewer->settings->as_json) {
        json_close(&json, ']');
        quality_print_json(&json, &monitor->session.observer.tally, &viewer->warnings);
        json_close(&json, '}');
    }
    out_flush(out);
    call_tree_deinit(&tree);
}

static struct error *print_updates(struct viewer *viewer)
{
    struct out out = {.fd = STDOUT_FILENO};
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
                                            .filter = settings->report.filter,
                                            .arch = monitor->session.arch,
                                            .options = &settings->annotating.annotator});
    monitor->session.observer.live.modules.vmlinux = settings->annotating.vmlinux;
    sitting->as_wall_time = sitting->was_wall_time = settings->as_wall_time;
    if (settings->request.target.takes_what_it_can) /* the screen is about to hide what was said */
        vec_push(&viewer->warnings, xstrdup(*vec_last(&console->said)));
    vec_each (omission, &settings->request.target.omissions)
        vec_push(&viewer->warnings, xstrdup(*omission));
    if (sitting->failure)
        vec_push(&viewer->warnings, TAKE(sitting->failure));
    viewer->lasting_warnings = viewer->warnings.count;
    if (!settings->as_json && screen_is_wanted(settings->screen))
        error = browse(&(struct browser_input){.title = title,
                                               .annotator = &annotator,
                                               .listing_style = settings->annotating.style,
                                               .report = &settings->report,
                                               .shows_samples = settings->shows_samples,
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

static struct error *top(struct settings *settings, struct sitting *sitting, bool drops_events)
{
    struct sampling *sampling = &settings->request.sampling;
    struct sort_order *order = &settings->report.order;
    TRY(record_request_check(&settings->request));
    if (!order->count)
        TRY(sort_order_parse(order, "comm,dso,symbol"));
    if (sort_order_has_scope(order, KEY_OF_BRANCH))
        return error_usage("top has no branch records to sort by");
    sampling->usual_frequency = DEFAULT_FREQUENCY;
    settings->request.target.takes_workers = true;
    settings->report.with_children = sampling->stacks;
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
                                              .lines = sort_order_has_lines(order),
                                              .demangles = true});
    struct error *error =
        monitor_open(&viewer->monitor, &settings->request,
                     (struct monitor_setup){.shows_native = settings->shows_native,
                                            .merges_threads = !sort_order_has(order, "pid") &&
                                                              !sort_order_has(order, "tid") &&
                                                              !sort_order_has(order, "cpu"),
                                            .keeps_cmdlines = sort_order_has(order, "cmdline"),
                                            .splits_parts = settings->splits_parts},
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
                                .report.filter = &(struct sample_filter){.pids = {0}},
                                .delay = 2 * SECOND,
                                .rows = 20};
    struct error *error = options_parse(&top_command, command_words(arguments), &settings, NULL);
    bool was_wall_time = settings.as_wall_time;
    if (sitting->turns)
        resume(&settings, sitting);
    if (!error)
        error = top(&settings, sitting, !was_wall_time);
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
     {stack_options, SETTING(request.sampling)},
     {options, 0},
     {native_options, SETTING(shows_native)},
     {hybrid_options, SETTING(splits_parts)},
     {screen_options, SETTING(screen)},
     {annotating_options, SETTING(annotating)}},
    run,
};
