#include "cli/commands/diff_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/table/table_options.h"
#include "event/hybrid/parts.h"

struct comparison {
    const struct table_request *request;
    struct reading *readings;
    u32 *events; /* by file, those of the present table */
    size_t count;
};

static struct table_request *wanted(void *field)
{
    struct table_request *request = field;
    request->is_wanted = true;
    return request;
}

struct error *set_contrast(void *field, const char *value)
{
    if (text_equal(value, "cycles"))
        return error_remedy(error_usage("diff lacks perf's -c cycles: it does not compare blocks"),
                            "'ferv report -b --sort symbol_from,cycles' shows one recording's.");
    return contrast_method_parse(&wanted(field)->method, value)
               ? NULL
               : option_expected("delta, delta-abs, ratio, or wdiff:W1,W2 with weights above 0");
}

struct error *set_ranking_file(void *field, const char *value)
{
    return text_to_u64(value, &wanted(field)->ranking_file)
               ? NULL
               : option_expected("a recording's number, from 0");
}

static struct error *set_keys(void *field, const char *value)
{
    struct sort_order *order = &wanted(field)->report.order;
    TRY(set_sort_order(order, value));
    return sort_order_has_scope(order, KEY_OF_BRANCH) || !order->count
               ? option_expected("keys of samples, such as comm, dso, symbol or srcline")
               : NULL;
}

static struct error *set_separator(void *field, const char *value)
{
    return set_text((void *)&wanted(field)->style.separator, value);
}

static struct error *set_shares(void *field, const char *value)
{
    return set_percentage(&wanted(field)->report.is_relative, value);
}

#define STYLE(member) offsetof(struct table_request, style.member)

const struct option diff_table_options[] = {
    {'s', "sort", "KEY,...", set_keys, 0,
     "print perf's table, by these keys of 'ferv report' (default: dso,symbol)", OPTION_NEWER},
    {0, "compute", "HOW", set_contrast, 0,
     "print perf's table, with delta-abs (the default), delta, ratio or wdiff:W1,W2; also -c HOW",
     OPTION_NEWER},
    {0, "order", "N", set_ranking_file, 0,
     "rank that table by this recording, counted from 0 (default: 1); also -o N", OPTION_RARE},
    {'b', "baseline-only", NULL, set_true, STYLE(omits_new),
     "keep in that table only the rows that the first recording shares", OPTION_RARE},
    {'p', "period", NULL, set_true, STYLE(shows_periods), "add each row's periods to that table",
     OPTION_RARE},
    {'F', "formula", NULL, set_true, STYLE(shows_formula), "add how each figure was worked out",
     OPTION_RARE},
    {'q', "quiet", NULL, set_true, STYLE(is_bare), "print only that table's rows", OPTION_RARE},
    {'t', "field-separator", "TEXT", set_separator, 0, "put this between that table's columns",
     OPTION_RARE},
    {0, "percentage", "KIND", set_shares, 0,
     "its shares are absolute (the default), or relative to what passes the filters", OPTION_RARE},
    MOOT('v', "verbose", NULL, "ferv has no more to say"),
    LACKING('D', "dump-raw-trace", NULL, "it prints no records. Use 'ferv report -D -i FILE'."),
    LACKING(0, "cycles-hist", NULL,
            "it does not compare blocks. 'ferv report -b --sort symbol_from,cycles' shows one "
            "recording's."),
    LACKING(0, "stream", NULL,
            "it does not compare paths of branches. For stacks, use -o FILE.html."),
    {0},
};

bool events_are_alike(const struct event *a, const struct event *b)
{
    bool by_name =
        a->attr.type == PERF_TYPE_TRACEPOINT ||
        (a->attr.type == PERF_TYPE_SOFTWARE && a->attr.config == PERF_COUNT_SW_BPF_OUTPUT);
    bool is_same = a->part || b->part ? parts_measure_the_same(a, b)
                                      : a->attr.type == b->attr.type &&
                                            (by_name ? text_equal(a->name, b->name)
                                                     : a->attr.config == b->attr.config &&
                                                           a->attr.config1 == b->attr.config1);
    return is_same && a->attr.exclude_kernel == b->attr.exclude_kernel &&
           a->attr.exclude_user == b->attr.exclude_user;
}

struct error *incomparable(const struct event *a, const struct event *b)
{
    return error_remedy(
        error_new("the recordings are of different events, %s and %s", a->name, b->name),
        "Record both with the same -e and privilege, or choose a shared event with -e.");
}

static const struct event *event_of(const struct comparison *comparison, size_t file)
{
    return &comparison->readings[file]
                .replay.recording.events.events.items[comparison->events[file]];
}

/* Finds the baseline's present event in the others. Returns a file that lacks it, or 0. */
static size_t match_event(struct comparison *comparison)
{
    for (size_t file = 1; file < comparison->count; file++) {
        const struct evlist *events = &comparison->readings[file].replay.recording.events;
        u32 *found = &comparison->events[file];
        for (*found = 0; *found < events->events.count; ++*found)
            if (event_is_shown(event_of(comparison, file)) &&
                events_are_alike(event_of(comparison, 0), event_of(comparison, file)))
                break;
        if (*found == events->events.count) {
            *found = profile_first_event(&comparison->readings[file].profile);
            return file;
        }
    }
    return 0;
}

static void print_table(const struct comparison *comparison, struct json *json, bool is_first)
{
    const struct table_request *request = comparison->request;
    struct out *out = &comparison->readings->out;
    struct baseline baseline;
    baseline_init(&baseline, comparison->count, request->method);
    for (size_t file = 0; file < comparison->count; file++) {
        struct reading *reading = &comparison->readings[file];
        struct report report;
        report_init(&report, (struct report_setup){
                                 .profile = &reading->profile,
                                 .symbolizer = &reading->symbolizer,
                                 .tree = reading_build_tree(reading, reading->symbolizer.lines),
                                 .options = &request->report,
                                 .event = comparison->events[file]});
        baseline_add_report(&baseline, file, &report);
        report_deinit(&report);
    }
    baseline_sort(&baseline, request->ranking_file);
    if (!json && !is_first)
        out_newline(out);
    if (json)
        baseline_print_json(json, &request->style, &baseline, event_of(comparison, 0)->name);
    else
        baseline_print_text(out, &request->style, &baseline, event_of(comparison, 0)->name);
    baseline_deinit(&baseline);
}

/* Those that the baseline shares with all the others. */
static struct error *choose_events(struct comparison *comparison, u32_vec *shared,
                                   string_vec *caveats)
{
    const struct evlist *events = &comparison->readings->replay.recording.events;
    struct error *error = NULL;
    for (u32 *event = comparison->events; *event < events->events.count; ++*event) {
        const struct event *own = event_of(comparison, 0);
        if (!event_is_shown(own) || event_is_dummy(&own->attr))
            continue;
        size_t lacking = match_event(comparison);
        if (!lacking) {
            vec_push(shared, *event);
            continue;
        }
        error = error_first(error, incomparable(own, event_of(comparison, lacking)));
        vec_push(caveats, xasprintf("%s is not compared, as %s lacks it.", own->name,
                                    comparison->request->style.paths[lacking]));
    }
    if (shared->count)
        error_destroy(TAKE(error));
    return error;
}

static struct error *load(struct comparison *comparison, size_t file, string_vec *caveats)
{
    const struct report_options *options = &comparison->request->report;
    const char *path = comparison->request->style.paths[file];
    struct reading *reading = &comparison->readings[file];
    reading->profile.keeps_stacks = options->with_children;
    reading_keep_keys(reading, &options->order);
    reading_load(reading, options->filter);
    vec_each (caveat, &reading->caveats)
        vec_push(caveats, xasprintf("in %s, %s", path, *caveat));
    if (!reading->profile.entries.count)
        return error_remedy(error_new("%s has no samples to compare", path),
                            "Record for longer, or loosen the filters.");
    if (options->with_children && !reading->profile.stacks)
        return error_remedy(error_new("%s has no stacks for --children", path),
                            "Record it with -g.");
    return comparison->request->as_wall_time
               ? reading_join_wall_time(reading, &comparison->events[file])
               : NULL;
}

static void print_tables(struct comparison *comparison, const u32_vec *shared,
                         const string_vec *caveats)
{
    struct json room, *json = comparison->request->as_json ? &room : NULL;
    json_init(&room, &comparison->readings->out, JSON_ROW_A_LINE);
    if (json) {
        json_open(json, NULL, '{');
        json_open(json, "events", '[');
    }
    vec_each (event, shared) {
        comparison->events[0] = *event;
        match_event(comparison);
        print_table(comparison, json, event == shared->items);
    }
    if (json) {
        json_close(json, ']');
        json_strings(json, "warnings", caveats);
        json_close(json, '}');
    }
    out_flush(room.out);
    console_warn_all(&comparison->readings->console, caveats);
}

static struct error *compare(struct comparison *comparison)
{
    string_vec caveats = {0};
    u32_vec shared = {0};
    struct error *error = NULL;
    for (size_t file = 0; !error && file < comparison->count; file++)
        error = load(comparison, file, &caveats);
    error = error ? error : choose_events(comparison, &shared, &caveats);
    if (!error)
        print_tables(comparison, &shared, &caveats);
    string_vec_deinit(&caveats);
    vec_deinit(&shared);
    return error;
}

/* As in perf, a key that the filter holds to one value has no column. */
static void drop_fixed_keys(struct sort_order *order, const struct sample_filter *filter)
{
    for (size_t i = order->count; i-- && order->count > 1;) {
        const string_vec *names = filter_names_for(filter, order->keys[i]->name);
        if (names && names->count == 1)
            memmove((void *)&order->keys[i], (void *)&order->keys[i + 1],
                    (--order->count - i) * sizeof(void *));
    }
}

struct error *diff_table_print(struct table_request *request, struct reading_settings *settings,
                               char *const *paths)
{
    size_t count = 0;
    while (paths[count])
        count++;
    if (request->ranking_file >= count)
        return error_remedy(
            error_usage("there is no recording %" PRIu64 " to rank by", request->ranking_file),
            "They are counted from 0. For a page with such a name, use --output.");
    if (!request->report.order.count)
        TRY(sort_order_parse(&request->report.order, "dso,symbol"));
    drop_fixed_keys(&request->report.order, &settings->filter);
    request->report.filter = &settings->filter;
    request->style.order = &request->report.order;
    request->style.paths = paths;
    AUTO_FREE struct reading *readings = xzalloc(count, sizeof(*readings));
    AUTO_FREE u32 *events = xzalloc(count, sizeof(*events));
    struct error *error = NULL;
    for (size_t file = 0; file < count; file++) {
        settings->input.path = paths[file];
        error = error_first(error, reading_open(&readings[file], settings));
    }
    error = error ? error : compare(&(struct comparison){request, readings, events, count});
    for (size_t file = 0; file < count; file++)
        error = reading_close(&readings[file], error);
    return error;
}
