#include "cli/reading.h"

#include <signal.h>
#include <unistd.h>

#include "analysis/calls/call_choice.h"
#include "analysis/causes/critical_path.h"
#include "analysis/stacks/sort_keys.h"
#include "analysis/verdict/book_caveats.h"
#include "analysis/verdict/caveats.h"
#include "analysis/verdict/script_caveats.h"
#include "analysis/verdict/stack_caveats.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/table/time_option.h"
#include "event/hybrid/parts.h"
#include "event/roles.h"
#include "event/waiting.h"
#include "formats/calls_io.h"
#include "profile/wall.h"
#include "view/text/summary_view.h"

#define SUMMARY_WIDTH 100
#define WIDEST_SUMMARY 160
#define NOTABLE_MERGED_PERCENT 10

struct error *set_sort_order(void *field, const char *value)
{
    struct sort_order *order = field;
    TRY(sort_order_parse(order, value));
    if (order->has_latency || sort_order_has(order, "parallelism"))
        return error_remedy(error_usage("only a recording can be sorted by latency or parallelism"),
                            "Use 'ferv record --latency', and then 'ferv report'.");
    if (order->named.count > order->count || order->adds_to_defaults ||
        sort_order_has(order, "time") || sort_order_has(order, "parent") ||
        sort_order_has(order, "trace"))
        return error_remedy(error_usage("this command cannot sort by '%s'", value),
                            "'ferv report' takes time, parent, trace, figures and '+'.");
    return NULL;
}

struct error *set_share(void *field, const char *value)
{
    struct error *error = set_percent(field, value);
    if (!error && *(double *)field > 0)
        return NULL;
    error_destroy(error);
    return option_expected("a percentage above 0 and up to 100, such as 1%");
}

struct error *add_functions(void *field, const char *value)
{
    int depth = 0;
    for (const char *start = value, *at = value;; at++) {
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
        if (*at && (*at != ',' || depth > 0))
            continue;
        start += strspn(start, " ");
        if (start >= at)
            return error_remedy(error_usage("'%s' has an empty name", value),
                                "Put commas only between the names of functions.");
        vec_push((string_vec *)field, xstrndup(start, (size_t)(at - start)));
        if (!*at)
            return NULL;
        start = at + 1;
    }
}

#define INPUT(member) offsetof(struct replay_options, member)

const struct option input_options[] = {
    {'i', "input", "FILE", set_text, INPUT(path),
     "the recording (default: perf.data), or the folder of 'ferv agent'; - is standard input", 0},
    {0, "since", "TIME", set_seconds, INPUT(since),
     "in such a folder, only the windows of the last 10m, 2h or the like", 0},
    {'f', "force", NULL, set_true, INPUT(force), "read it even if it belongs to another user", 0},
    {0},
};

static struct error *set_inlines(void *field, UNUSED const char *value)
{
    struct reading_settings *settings = field;
    settings->inlines = settings->insists_on_inlines = true;
    return NULL;
}

#define SETTING(member) offsetof(struct reading_settings, member)

const struct option reading_options[] = {
    {'c', "comms", "NAME,...", add_names, SETTING(filter.comms), "only threads with these names",
     0},
    {'d', "dsos", "NAME,...", add_names, SETTING(filter.dsos),
     "only code in these programs or libraries", 0},
    {'S', "symbols", "NAME,...", add_names, SETTING(filter.symbols), "only these functions", 0},
    {0, "pid", "PID,...", add_ids, SETTING(filter.pids), "only these processes", 0},
    {0, "tid", "TID,...", add_ids, SETTING(filter.tids), "only these threads", 0},
    {'C', "cpu", "LIST", add_cpus, SETTING(filter.cpus), "only these CPUs", 0},
    {0, "time", "START,STOP", add_times, SETTING(filter),
     "only samples between these times, in seconds; or in parts of the run, such as 0%-50% or "
     "10%/2, the second tenth",
     0},
    {0, "in", "FUNCTION,...", add_functions, SETTING(filter.calls.names),
     "only the time inside the calls of these, which 'ferv calls' has timed", 0},
    {0, "slowest", "PERCENT", set_share, SETTING(filter.calls.slowest),
     "only the time inside this share of the timed calls, such as 1%", 0},
    {0, "over", "DURATION", set_seconds, SETTING(filter.calls.over),
     "only the time inside the timed calls that took longer, such as 10ms", 0},
    {0, "critical-path", NULL, set_true, SETTING(critical_path),
     "only the running and waiting that the end waited for, which add up to the wall time", 0},
    {0, "inline", NULL, set_inlines, 0, "show inlined calls as frames (the default)", 0},
    {0, "no-inline", NULL, set_false, SETTING(inlines), "show only real frames", 0},
    {0, "demangle", NULL, set_true, SETTING(demangles),
     "make C++, Rust and D names readable (the default)", 0},
    {0, "no-demangle", NULL, set_false, SETTING(demangles), "show names as the compiler wrote them",
     0},
    {0, "symfs", "FOLDER", set_text, SETTING(input.symfs),
     "look for the recorded machine's files under this folder", 0},
    {0, "kallsyms", "FILE", set_text, SETTING(input.kallsyms),
     "a copy of the recorded machine's /proc/kallsyms", 0},
    {0, "buildid-dir", "FOLDER", set_text, SETTING(input.cache),
     "perf's cache of binaries (default: ~/.debug)", 0},
    {0, "ignore-vmlinux", NULL, set_true, SETTING(input.ignores_vmlinux),
     "take the kernel's code and lines from no vmlinux file", OPTION_RARE},
    {0, "switch-on", "EVENT", set_text, SETTING(input.switching.on),
     "leave samples out until there is one of this event", OPTION_RARE},
    {0, "switch-off", "EVENT", set_text, SETTING(input.switching.off),
     "leave them out after one of this event, until --switch-on's comes again", OPTION_RARE},
    {0, "show-on-off-events", NULL, set_true, SETTING(input.switching.keeps_both),
     "keep the samples that switch", OPTION_RARE},
    ALWAYS('m', "modules", NULL, "the kernel's modules are named"),
    ALWAYS(0, "demangle-kernel", NULL, "the kernel's names are made readable as all others are"),
    LACKING(0, "itrace", "OPTIONS",
            "hardware traces, such as Intel PT's, are not decoded. Make samples of one with 'perf "
            "inject --itrace', and read those.",
            OPTION_ATTACHED),
    LACKING(0, "stitch-lbr", NULL,
            "the branch stacks of successive samples are not joined, as that is a guess. Record "
            "with -g, whose stacks are whole."),
    {0},
};

const struct option event_options[] = {
    {'e', "event", "NAME", set_text, SETTING(event),
     "only this event, or one kind of core's part of it, such as cpu_atom/cycles/", 0},
    {0},
};

const struct option native_options[] = {
    {0, "native", NULL, set_true, 0,
     "show the frames of the Python, PHP or Ruby interpreter itself, beside the script's", 0},
    {0},
};

const struct option hybrid_options[] = {
    {0, "hybrid-merge", NULL, set_false, 0,
     "on a hybrid CPU, show an event once for all cores (the default)", 0},
    {0, "no-hybrid-merge", NULL, set_true, 0, "show it for each kind of core", 0},
    {0},
};

static struct error *no_such_event(const struct replay *replay, const char *name)
{
    AUTO_BUFFER names = {0};
    vec_each (event, &replay->recording.events.events) {
        if (event_is_absorbed(event))
            continue;
        buffer_printf(&names, "%s%s", names.count ? ", " : "", event->name);
        for (const struct event_part *part = event_is_merged(event) ? event->part : NULL; part;
             part = part->next)
            buffer_printf(&names, "%s%s%s", part == event->part ? " (" : " and ", part->name,
                          part->next ? "" : ")");
    }
    return error_remedy(error_new("%s has no event '%s'", replay->file.name, name), "It has %s.",
                        buffer_as_text(&names));
}

struct error *reading_choose_event(struct reading *reading, const char *name, u32 *found)
{
    struct evlist *events = &reading->replay.recording.events;
    bool is_part = false;
    *found =
        name ? evlist_find_name(events, name, &is_part) : profile_first_event(&reading->profile);
    if (is_part) {
        evlist_split_parts(events);
        profile_split_parts(&reading->profile);
    }
    return *found == NO_EVENT ? no_such_event(&reading->replay, name) : NULL;
}

/* With both an event and the split, all of that event's parts are wanted. */
static struct error *narrow_events(struct reading *reading, const struct reading_settings *settings)
{
    struct evlist *events = &reading->replay.recording.events;
    u32 chosen = NO_EVENT;
    if (settings->event)
        TRY(reading_choose_event(reading, settings->event, &chosen));
    for (u32 i = 0; settings->event && i < events->events.count; i++)
        events->events.items[i].is_left_out = evlist_whole_of(events, i) != chosen;
    if (settings->splits_parts)
        evlist_split_parts(events);
    return NULL;
}

static bool has_intervals(const struct replay *replay)
{
    return replay->reader && replay->recording.format_version >= 2 &&
           event_is_waiting(vec_last(&replay->recording.events.events));
}

static struct error *check_for_path(const struct reading *reading,
                                    const struct reading_settings *settings)
{
    if (settings->event || settings->splits_parts)
        return error_remedy(error_usage("--critical-path takes neither -e nor --no-hybrid-merge"),
                            "It is of all of the time.");
    if (!has_intervals(&reading->replay))
        return error_remedy(
            error_new("%s does not say when its threads ran and waited", reading->replay.file.name),
            "Record it with 'ferv run' or 'ferv record --off-cpu'.");
    return NULL;
}

static struct error *follow_critical_path(struct reading *reading)
{
    struct history history = {0};
    struct error *error = replay_read_history(&reading->replay, &history);
    if (!error) {
        struct wakers wakers;
        struct critical_path path;
        struct path weights = {0};
        u64 wall = reading->replay.recording.facts[FACT_WALL_TIME];
        wakers_init(&wakers, &history);
        critical_path_find(&path, &wakers, wall, &weights);
        char *caveat =
            causes_caveat(&wakers, path.inferred, path.divided, (double)(path.end - path.start));
        if (caveat)
            vec_push(&reading->caveats, caveat);
        if (!path.has_end)
            vec_push(&reading->caveats,
                     xstrdup("the target had not ended, so this is the path of the thread that ran "
                             "last. For a server, see 'ferv report --summary'."));
        replay_follow_path(&reading->replay, &weights);
        critical_path_deinit(&path);
        wakers_deinit(&wakers);
    }
    history_deinit(&history);
    return error;
}

static struct error *read_running(struct replay *replay, struct history *history)
{
    bool has_switches = false;
    vec_each (event, &replay->recording.events.events)
        has_switches |= event->attr.context_switch;
    if (has_switches && !replay->windows.paths.count)
        return replay_read_turns(replay, history);
    if (!replay->windows.paths.count && has_intervals(replay))
        return replay_read_history(replay, history);
    return error_remedy(
        error_new("%s does not say how many threads ran at once", replay->file.name),
        "Record it with 'ferv record --latency' or 'ferv run', or with perf's --switch-events.");
}

struct error *reading_keep_parallelism(struct reading *reading)
{
    struct recording *recording = &reading->replay.recording;
    struct history history = {0};
    bool has_running = false;
    vec_each (event, &recording->events.events) {
        event->is_left_out |= event_is_waiting(event);
        has_running |= !event->is_left_out;
    }
    if (!has_running)
        return error_remedy(error_usage("waiting has no latency or parallelism"),
                            "For the waits that the end waited for, use --critical-path.");
    struct error *error = read_running(&reading->replay, &history);
    parallelism_init(&reading->parallelism, &history, recording->host.cpus_available);
    reading->profile.parallelism = &reading->parallelism;
    if (reading->parallelism.merged_percent >= NOTABLE_MERGED_PERCENT)
        vec_push(&reading->caveats,
                 xasprintf("parallelism is an estimate: for %.0f%% of the CPU time, the recording "
                           "does not have each switch. 'ferv record --latency' keeps them all.",
                           reading->parallelism.merged_percent));
    return error;
}

static struct error *narrow_to_calls(struct reading *reading, const struct call_choice *choice)
{
    struct replay *replay = &reading->replay;
    call_list calls = {0};
    TRY(call_choice_check(choice, &replay->recording, replay->file.name));
    if (!calls_unpack(&replay->recording.calls, &calls))
        vec_push(&reading->caveats, xstrdup(CALLS_ARE_DAMAGED));
    call_choice_apply(choice, &replay->recording.calls, &calls);
    if (!calls.count)
        vec_push(&reading->caveats, xstrdup("no timed call passes --in, --slowest and --over."));
    call_ranges_init(&replay->calls, &replay->recording.calls, &calls);
    vec_deinit(&calls);
    return NULL;
}

struct error *reading_open(struct reading *reading, const struct reading_settings *settings)
{
    *reading = (struct reading){.filter = &settings->filter, .out.fd = STDOUT_FILENO};
    profile_init(&reading->profile, &reading->replay.machine, (struct profile_setup){0});
    symbolizer_init(
        &reading->symbolizer, &reading->profile.locations,
        (struct symbolizer_setup){.inlines = settings->inlines, .demangles = settings->demangles});
    signal(SIGPIPE, SIG_IGN); /* `ferv report | head` is no failure */
    console_init(&reading->console);
    TRY(replay_open(&reading->replay, &settings->input, &reading->console.diag));
    if (settings->filter.percents.count)
        TRY(replay_place_percents(&reading->replay, &settings->filter));
    if (call_choice_is_made(&settings->filter.calls))
        TRY(narrow_to_calls(reading, &settings->filter.calls));
    if (!settings->critical_path)
        return narrow_events(reading, settings);
    TRY(check_for_path(reading, settings));
    return follow_critical_path(reading);
}

struct error *reading_close(struct reading *reading, struct error *error)
{
    error = error_first(replay_error(&reading->replay), error);
    error = error_first(error, out_finish(&reading->out));
    string_vec_deinit(&reading->caveats);
    call_tree_deinit(&reading->tree);
    symbolizer_deinit(&reading->symbolizer);
    profile_deinit(&reading->profile);
    parallelism_deinit(&reading->parallelism);
    replay_close(&reading->replay);
    console_deinit(&reading->console);
    return error;
}

void reading_inline_as_perf(struct reading *reading, const struct reading_settings *settings)
{
    const struct recording *recording = &reading->replay.recording;
    bool wants = settings->insists_on_inlines;
    vec_each (event, &recording->events.events)
        wants |= event_copies_stack(&event->attr);
    vec_each (word, &recording->command_line) /* ferv keeps no copies */
        wants |=
            recording->format_version && (text_starts(*word, "dwarf") || strstr(*word, "=dwarf"));
    reading->symbolizer.inlines &= wants;
}

void reading_keep_keys(struct reading *reading, const struct sort_order *order)
{
    reading->profile.keeps_cpus = sort_order_has(order, "cpu");
    reading->profile.merges_threads =
        !sort_order_has(order, "pid") && !sort_order_has(order, "tid");
    reading->symbolizer.inlines &= reading->profile.keeps_stacks;
    reading->symbolizer.lines = sort_order_has_lines(order);
}

void reading_note_gaps(struct reading *reading)
{
    struct replay *replay = &reading->replay;
    recording_get_given_up(&replay->recording, replay->tally.given_up);
    caveats_of_file(&reading->caveats, replay->file.name, &replay->recording,
                    replay->reader ? reader_gaps(replay->reader) : &(struct reader_gaps){0},
                    &replay->tally);
    caveats_of_books(&reading->caveats, &replay->recording.books, reading->profile.entries.count);
    if (replay->unwinds)
        caveats_of_stacks(&reading->caveats, &replay->tally, replay->recording.format_version);
    caveats_of_marks(&reading->caveats, &replay->tally);
    if (!tally_walked(&replay->tally))
        caveats_of_bare_interpreter(&reading->caveats, &reading->profile);
    if (!replay->folder.shows_native)
        caveats_of_folding(&reading->caveats, reading->filter, &reading->profile,
                           &reading->symbolizer);
}

void reading_warn_of_gaps(struct reading *reading)
{
    out_flush(&reading->out);
    reading_note_gaps(reading);
    if (!reading->out.failure)
        console_warn_all(&reading->console, &reading->caveats);
}

void reading_load(struct reading *reading, const struct sample_filter *filter)
{
    reading->replay.unwinds = reading->profile.keeps_stacks;
    reading->replay.modules.wants_source = reading->symbolizer.inlines || reading->symbolizer.lines;
    reading->profile.keeps_cpus |= filter->cpus.count != 0;
    reading->profile.merges_threads &= !filter->pids.count && !filter->tids.count;
    replay_into(&reading->replay, filter, &reading->profile);
    profile_seal_stacks(&reading->profile);
    reading_note_gaps(reading);
    caveats_of_profile(&reading->caveats, &reading->profile);
    caveats_of_ticks(&reading->caveats, &reading->profile);
    reading->names = (struct name_caveats){.filter = filter,
                                           .events = &reading->replay.recording.events,
                                           .folds = !reading->replay.folder.shows_native};
    name_caveats_update(&reading->names, &reading->caveats, &reading->profile,
                        &reading->symbolizer);
}

/* The first event's periods, in the unit that profile_join_events() scales. */
static double weigh_cycles(struct reading *reading)
{
    const struct replay *replay = &reading->replay;
    const struct event *running = replay->recording.events.events.items;
    double sum = replay->first_event_parts.count ? 0 : (double)replay->first_event_period;
    vec_each (share, &replay->first_event_parts)
        sum += (double)share->weight.period * share->part->unit_time;
    if (event_is_of_one_kind(running))
        vec_push(&reading->caveats,
                 xasprintf("%s was not sampled on other kinds of core, and time there is charged "
                           "to its samples. Record with -e cycles.",
                           running->name));
    else if (replay->first_event_parts.count && replay->first_event_parts.items[1].weight.samples &&
             !core_shares_are_timed(&replay->first_event_parts))
        vec_push(&reading->caveats,
                 xstrdup("the speed of each kind of core is unknown, so time on the slower may be "
                         "too low. Record with 'ferv run', or with -e cpu-clock."));
    return MAX(sum, 1);
}

struct error *reading_join_wall_time(struct reading *reading, u32 *event)
{
    const struct recording *recording = &reading->replay.recording;
    const struct perf_event_attr *running = &recording->events.events.items[0].attr;
    struct event *waiting = vec_last(&recording->events.events);
    u64 time = recording->books.cpu_time
                   ? MAX(recording->books.sampled_time, 1)
                   : recording->facts[FACT_USER_TIME] +
                         (running->exclude_kernel ? 0 : recording->facts[FACT_KERNEL_TIME]);
    *event = (u32)recording->events.events.count - 1;
    if (reading->replay.follows_path)
        return NULL;
    if (!event_is_waiting(waiting))
        return error_remedy(error_new("%s has no waiting time", reading->replay.file.name),
                            "Record it with 'ferv record --off-cpu' or 'ferv run'.");
    if (!event_counts_time(running) &&
        (event_role(recording->events.events.items) != ROLE_CYCLES || !time))
        return error_remedy(
            error_new("%s does not measure time", recording->events.events.items[0].name),
            "Record with -e cpu-clock.");
    profile_join_events(&reading->profile, 0, *event,
                        event_counts_time(running) ? 1 : (double)time / weigh_cycles(reading),
                        reading->replay.outside_lives);
    event_rename(waiting, xstrdup(WALL_EVENT));
    name_caveats_update(&reading->names, &reading->caveats, &reading->profile,
                        &reading->symbolizer);
    return NULL;
}

const struct call_tree *reading_build_tree(struct reading *reading, bool by_line)
{
    if (reading->profile.keeps_stacks && !reading->tree.nodes.count)
        call_tree_build(&reading->tree, &reading->profile, &reading->symbolizer, by_line);
    return reading->profile.keeps_stacks ? &reading->tree : NULL;
}

void reading_print_summary(struct reading *reading, const struct reading_settings *settings,
                           bool as_json)
{
    struct summary summary;
    reading->profile.keeps_stacks = reading->symbolizer.lines = true;
    replay_keep_history(&reading->replay, &reading->profile);
    reading_load(reading, &settings->filter);
    summary_build(&summary, &reading->replay.recording, &reading->profile, &reading->symbolizer,
                  &settings->filter, &reading->caveats);
    size_t width = terminal_width(reading->out.fd, SUMMARY_WIDTH);
    struct summary_view view = {
        .summary = &summary,
        .symbolizer = &reading->symbolizer,
        .recording = &reading->replay.recording,
        .tally = &reading->replay.tally,
        .caveats = &reading->caveats,
        .path = settings->input.path,
        .width = MIN(width, WIDEST_SUMMARY) - 1,
        .has_colour = terminal_has_colour(reading->out.fd),
    };
    struct json json;
    json_init(&json, &reading->out, JSON_ROW_A_LINE);
    if (as_json)
        summary_print_json(&json, &view);
    else
        summary_print_text(&reading->out, &view);
    summary_deinit(&summary);
}
