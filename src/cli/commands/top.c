#include <unistd.h>

#include "analysis/verdict/caveats.h"
#include "base/clock.h"
#include "cli/browsing.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "pipeline/live/monitor.h"
#include "view/report/report_view.h"
#include "view/text/header_view.h"

#define DEFAULT_FREQUENCY 999
#define NAME_WIDTH 100

struct settings {
    struct record_request request;
    struct annotating annotating;
    struct report_options report;
    enum screen_choice screen;
    u64 delay, rows;
    bool shows_samples, as_json;
};

struct session {
    struct settings *settings;
    struct console console;
    struct monitor monitor;
    struct symbolizer symbolizer;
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

static bool wait_for_samples(void *context, int fd, u64 until)
{
    return monitor_wait(&((struct session *)context)->monitor, fd, until);
}

static void update(void *context, bool zeroes)
{
    struct session *session = context;
    struct monitor *monitor = &session->monitor;
    struct unnamed_tally unnamed = {0};
    while (session->warnings.count > session->lasting_warnings)
        free(session->warnings.items[--session->warnings.count]);
    monitor_update(monitor, zeroes);
    unnamed_add_profile(&unnamed, &monitor->shown, &session->symbolizer);
    session->lasting_warnings = session->warnings.count;
    caveats_of_names(&session->warnings, &unnamed);
    caveats_of_stacks(&session->warnings, &monitor->stream.tally, true);
    caveats_of_sampling(&session->warnings, &monitor->stream.tally,
                        clock_now() - monitor->supervisor.start_time);
    unnamed_deinit(&unnamed);
}

static void freeze(void *context, bool is_frozen)
{
    ((struct session *)context)->monitor.is_frozen = is_frozen;
}

static void print_event(struct session *session, struct out *out, struct json *json, u32 event,
                        const struct call_tree *tree)
{
    const struct settings *settings = session->settings;
    struct report_style style = {.shows_samples = settings->shows_samples,
                                 .name_width = NAME_WIDTH,
                                 .has_colour = terminal_has_colour(out->fd)};
    struct report report;
    const char *name = settings->request.events.events.items[event].name;
    if (tree)
        style.graph = (struct graph_style){.layout = GRAPH_FRACTAL, .options = GRAPH_OF_CALLERS};
    report_init(&report, (struct report_setup){.profile = &session->monitor.shown,
                                               .symbolizer = &session->symbolizer,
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

static void print_update(struct session *session, struct out *out)
{
    const struct monitor *monitor = &session->monitor;
    struct json json;
    json_init(&json, out, JSON_ONE_LINE);
    struct call_tree tree = {0};
    if (monitor->shown.keeps_stacks)
        call_tree_build(&tree, &monitor->shown, &session->symbolizer, session->symbolizer.lines);
    if (session->settings->as_json) {
        json_open(&json, NULL, '{');
        json_open(&json, "events", '[');
    }
    for (u32 event = 0; event < monitor->stream.sampled; event++)
        print_event(session, out, &json, event, tree.nodes.count ? &tree : NULL);
    if (session->settings->as_json) {
        json_close(&json, ']');
        quality_print_json(&json, &monitor->stream.tally, &session->warnings);
        json_close(&json, '}');
    }
    out_flush(out);
    call_tree_deinit(&tree);
}

static struct error *print_updates(struct session *session)
{
    struct out out = {.fd = STDOUT_FILENO};
    for (bool goes_on = true; goes_on && !out.failure;) {
        u64 due = clock_now() + session->settings->delay;
        while (goes_on && clock_now() < due)
            goes_on = monitor_wait(&session->monitor, -1, due);
        if (!goes_on)
            live_stream_stop(&session->monitor.stream);
        update(session, false);
        print_update(session, &out);
    }
    return out_finish(&out);
}

static struct error *show(struct session *session)
{
    struct settings *settings = session->settings;
    struct monitor *monitor = &session->monitor;
    struct live_feed feed = {wait_for_samples, update, freeze, session, settings->delay};
    struct annotator annotator;
    AUTO_FREE char *title = target_describe(&settings->request.target);
    struct error *error = NULL;
    bool has_run = false;
    annotator_init(&annotator,
                   (struct annotator_setup){.profile = &monitor->shown,
                                            .symbolizer = &session->symbolizer,
                                            .events = &settings->request.events,
                                            .filter = settings->report.filter,
                                            .arch = monitor->arch,
                                            .options = &settings->annotating.annotator});
    monitor->stream.modules.vmlinux = settings->annotating.vmlinux;
    if (settings->request.target.takes_what_it_can) /* the screen is about to hide what was said */
        vec_push(&session->warnings, xstrdup(*vec_last(&session->console.said)));
    session->lasting_warnings = session->warnings.count;
    if (!settings->as_json && screen_is_wanted(settings->screen))
        error = browse(&(struct browser_input){.title = title,
                                               .annotator = &annotator,
                                               .listing_style = settings->annotating.style,
                                               .report = &settings->report,
                                               .shows_samples = settings->shows_samples,
                                               .live = &feed},
                       &session->console, &session->warnings, &has_run);
    if (!has_run)
        error = print_updates(session);
    console_warn_all(&session->console, &session->warnings);
    if (monitor->supervisor.reason == STOP_TARGET_ENDED)
        diag_note(&session->console.diag, "the target has ended");
    annotator_deinit(&annotator);
    return error;
}

static struct error *top(struct settings *settings)
{
    struct sampling *sampling = &settings->request.sampling;
    struct sort_order *order = &settings->report.order;
    TRY(record_request_check(&settings->request));
    if (!order->count)
        TRY(sort_order_parse(order, "comm,dso,symbol"));
    if (sort_order_has_scope(order, KEY_OF_BRANCH))
        return error_usage("top has no branch records to sort by");
    sampling->usual_frequency = DEFAULT_FREQUENCY;
    settings->report.with_children = sampling->stacks;
    AUTO_FREE struct session *session = xzalloc(1, sizeof(*session));
    session->settings = settings;
    symbolizer_init(&session->symbolizer, &session->monitor.fresh.locations,
                    (struct symbolizer_setup){.inlines = sampling->stacks,
                                              .lines = sort_order_has_lines(order),
                                              .demangles = true});
    console_init(&session->console);
    struct error *error =
        monitor_open(&session->monitor, &settings->request,
                     !sort_order_has(order, "pid") && !sort_order_has(order, "tid") &&
                         !sort_order_has(order, "cpu"),
                     &session->console.diag);
    if (!error)
        error = show(session);
    symbolizer_deinit(&session->symbolizer);
    monitor_close(&session->monitor);
    string_vec_deinit(&session->warnings);
    console_deinit(&session->console);
    return error;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.annotating = ANNOTATING_DEFAULTS,
                                .report.filter = &(struct sample_filter){.pids = {0}},
                                .delay = 2 * SECOND,
                                .rows = 20};
    struct error *error = options_parse(&top_command, command_words(arguments), &settings, NULL);
    if (!error)
        error = top(&settings);
    annotating_deinit(&settings.annotating);
    record_request_deinit(&settings.request);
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
     {screen_options, SETTING(screen)},
     {annotating_options, SETTING(annotating)}},
    run,
};
