#include "pipeline/replay/replay.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "binary/elf/debuginfod.h"
#include "event/hybrid/parts.h"
#include "event/waiting.h"
#include "formats/gmon.h"
#include "formats/inject/amended_copy.h"
#include "machine/functions.h"
#include "pipeline/replay/core_speeds.h"
#include "pipeline/replay/gap_rows.h"
#include "pipeline/replay/turns.h"
#include "unwind/cut_places.h"
#include "unwind/unwinder.h"

#define QUIET_TIME SECOND
#define SAMPLES_BETWEEN_CHECKS 4096

/* Old pipes do not name the architecture, but the registers that they sample do. */
static const struct arch *arch_of(const struct recording *recording)
{
    if (recording->host.arch)
        return arch_by_name(recording->host.arch);
    vec_each (event, &recording->events.events)
        if (event->attr.sample_regs_user)
            return arch_by_sample_mask(event->attr.sample_regs_user);
    return NULL;
}

static struct error *check_exists(const char *option, const char *path)
{
    if (!path || access(path, R_OK) == 0)
        return NULL;
    return error_remedy(error_new("cannot read %s: %s", path, strerror(errno)),
                        "Check the path given with %s.", option);
}

static struct error *open_input(struct replay *replay, const struct replay_options *options,
                                const struct diag *diag)
{
    struct stat status;
    if (stat(options->path, &status) == 0 && S_ISDIR(status.st_mode) &&
        !input_file_is_perfs_folder(options->path)) {
        replay->file.name = options->path;
        replay->windows.force = options->force;
        return window_series_open(&replay->windows, options->path, options->since, diag,
                                  &replay->recording);
    }
    TRY((options->may_be_live ? input_file_open_live
                              : input_file_open)(&replay->file, options->path, options->force));
    if (options->since)
        return error_remedy(error_usage("--since is for the folder of 'ferv agent'"),
                            "In one recording, choose with --time.");
    if (gmon_is_one(replay->file.bytes, replay->file.size))
        return error_remedy(error_new("%s is a gmon.out, which holds no names", replay->file.name),
                            "Read it with 'ferv report -i FILE --binary PROGRAM'.");
    return reader_create(&replay->file, diag, &replay->recording, &replay->reader);
}

static void add_sources(struct module_set *modules, struct recording *recording)
{
    vec_each (entry, &modules->entries) {
        struct module *module = entry->module;
        const struct stored_source *source =
            module_is_script(module)
                ? table_find(&recording->sources, strpool_add(&recording->strings, module->path))
                : NULL;
        if (!source)
            continue;
        vec_each (line, &source->lines)
            vec_push(&module->source,
                     (struct text_line){line->key, strpool_add(&modules->strings, line->text)});
        vec_sort(&module->source, compare_u64);
        module->source_hash = source->hash;
    }
}

/* A live pipe brings more as it goes. */
static void add_functions(struct replay *replay)
{
    while (replay->functions_known < replay->recording.functions.count)
        machine_add_function(
            &replay->machine,
            &replay->recording.functions.items[replay->functions_known++].function);
}

struct error *replay_open(struct replay *replay, const struct replay_options *options,
                          const struct diag *diag)
{
    *replay = (struct replay){.unwinds = true, .folder.shows_native = options->shows_native};
    replay->cache = binary_cache_folder(options->cache);
    replay->search =
        (struct debug_search){options->symfs, replay->cache, debuginfod_create(diag), diag,
                              options->reads_no_dwarf ? &replay->no_dwarf : NULL};
    TRY(check_exists("--symfs", options->symfs));
    TRY(check_exists("--kallsyms", options->kallsyms));
    TRY(check_exists("--vmlinux", options->vmlinux));
    TRY(open_input(replay, options, diag));
    evlist_merge_parts(&replay->recording.events);
    TRY(event_switch_init(&replay->switching, &options->switching, &replay->recording.events));
    file_modules_init(&replay->modules,
                      &(struct file_modules_setup){.machine = &replay->machine,
                                                   .recording = &replay->recording,
                                                   .search = &replay->search,
                                                   .recording_date = replay->file.mtime,
                                                   .kallsyms_path = options->kallsyms,
                                                   .ignores_vmlinux = options->ignores_vmlinux});
    replay->modules.vmlinux = options->vmlinux;
    replay->modules.prefers_vmlinux = options->vmlinux;
    replay->modules.live_reader = replay->file.rest ? replay->reader : NULL;
    add_functions(replay);
    add_sources(&replay->machine.modules, &replay->recording);
    replay->arch = arch_of(&replay->recording);
    replay->unwinder = unwinder_create(replay->arch);
    return NULL;
}

void replay_close(struct replay *replay)
{
    unwinder_destroy(replay->unwinder);
    machine_deinit(&replay->machine);
    file_modules_deinit(&replay->modules);
    reader_destroy(replay->reader);
    window_series_close(&replay->windows);
    recording_deinit(&replay->recording);
    input_file_close(&replay->file);
    debuginfod_destroy(replay->search.debuginfod);
    tally_deinit(&replay->tally);
    filter_deinit(&replay->placed);
    table_deinit(&replay->thread_counts);
    vec_deinit(&replay->clipped.parts);
    vec_deinit(&replay->clipped_to_calls.parts);
    call_ranges_deinit(&replay->calls);
    vec_deinit(&replay->first_event_parts);
    path_feed_deinit(&replay->feed);
    folder_deinit(&replay->folder);
    free(replay->cache);
}

static const char *limit_passed(const struct replay *replay)
{
    if (MAX(replay->machine.most_maps, replay->machine.kernel_parts.maps.count) >
        MOST_MAPS_OF_PROCESS)
        return "a process has more than " LIMIT_TEXT(MOST_MAPS_OF_PROCESS) " maps";
    if (replay->machine.maps > MOST_MAPS)
        return "its processes have more than " LIMIT_TEXT(MOST_MAPS) " maps at once";
    return replay->reader ? reader_gaps(replay->reader)->limit : NULL;
}

struct error *replay_error(const struct replay *replay)
{
    if (replay->reader && reader_gaps(replay->reader)->has_changed)
        return input_file_change_error(replay->windows.paths.count ? replay->windows.file.name
                                                                   : replay->file.name);
    if (!limit_passed(replay))
        return NULL;
    return error_remedy(
        error_new("%s is past a limit: %s", replay->file.name, limit_passed(replay)),
        "No real recording comes near it. Only what came before that point was read.");
}

static void add_to_history(void *history, struct record *record)
{
    history_add_record(history, record);
}

static void finish_history(struct history *history, const struct recording *recording)
{
    history_finish(history, recording->books.sampled_time, recording->facts[FACT_HEARD_WAKES]);
    history->is_of_regions = recording_knows(recording, FACT_PAUSED_TIME);
    history->paused = recording->facts[FACT_PAUSED_TIME];
}

void replay_keep_history(struct replay *replay, struct profile *profile)
{
    if (!replay->reader || replay->follows_path || !replay->recording.events.events.count ||
        !event_is_waiting(vec_last(&replay->recording.events.events)))
        return;
    replay->historian = profile;
    if (replay->recording.format_version > 1)
        reader_want_running(replay->reader,
                            (struct record_sink){add_to_history, &profile->history});
}

static void read_intervals(struct reader *reader, const struct evlist *events,
                           struct history *history)
{
    reader_want_running(reader, (struct record_sink){add_to_history, history});
    for (struct record record; reader_next(reader, &record);) {
        if (record.type == PERF_RECORD_SAMPLE)
            history_add_sample(history, events, &record);
        else
            history_add_record(history, &record);
    }
}

static struct error *read_aside(struct replay *replay, struct history *history,
                                void (*fill)(struct reader *, const struct evlist *,
                                             struct history *))
{
    struct recording recording = {0};
    struct reader *reader = NULL;
    struct error *error = reader_create(&replay->file, replay->search.diag, &recording, &reader);
    if (!error) {
        fill(reader, &replay->recording.events, history);
        finish_history(history, &recording);
    }
    reader_destroy(reader);
    recording_deinit(&recording);
    return error;
}

struct error *replay_read_history(struct replay *replay, struct history *history)
{
    return read_aside(replay, history, read_intervals);
}

struct error *replay_read_turns(struct replay *replay, struct history *history)
{
    return read_aside(replay, history, turns_read);
}

static struct time_range span_of_samples(struct reader *reader)
{
    struct time_range span = {UINT64_MAX, 0};
    for (struct record record; reader_next(reader, &record);)
        if (record.type == PERF_RECORD_SAMPLE)
            span = (struct time_range){MIN(span.from, record.time), MAX(span.to, record.time)};
    return (struct time_range){MIN(span.from, span.to), span.to};
}

struct error *replay_place_percents(struct replay *replay, const struct sample_filter *filter)
{
    if (replay->windows.paths.count)
        return error_remedy(error_usage("percentages in --time are of one recording"),
                            "In the folder of 'ferv agent', choose with --since.");
    struct recording recording = {0};
    struct reader *reader = NULL;
    struct error *error = reader_create(&replay->file, replay->search.diag, &recording, &reader);
    if (!error)
        filter_place_percents(&replay->placed, filter, span_of_samples(reader));
    reader_destroy(reader);
    recording_deinit(&recording);
    return error;
}

void replay_follow_path(struct replay *replay, struct path *path)
{
    struct evlist *events = &replay->recording.events;
    replay->follows_path = true;
    path_feed_init(&replay->feed, path, events);
    vec_each (event, &events->events)
        event->is_left_out = event != vec_last(&events->events);
    event_rename(vec_last(&events->events), xstrdup(PATH_EVENT));
}

static void prepare_reader(const struct replay *replay)
{
    if (replay->reader && replay->watcher.add && !replay->follows_path)
        reader_want_all(replay->reader);
    if (replay->reader && replay->wants_file_order)
        reader_want_file_order(replay->reader);
}

void replay_watch(struct replay *replay, struct record_sink watcher, bool in_file_order)
{
    replay->watcher = watcher;
    replay->wants_file_order = in_file_order;
    prepare_reader(replay);
}

static void tell_watcher(const struct replay *replay, struct record *record)
{
    if (replay->watcher.add && record->bytes)
        record_sink_add(&replay->watcher, record);
}

static bool read_record(struct replay *replay, struct record *record)
{
    if (replay->follows_path)
        return path_feed_next(&replay->feed, replay->reader, record);
    while (!replay->reader || !reader_next(replay->reader, record)) {
        if (!window_series_advance(&replay->windows, replay->search.diag, &replay->reader))
            return false;
        prepare_reader(replay);
    }
    if (replay->file.rest) {
        add_functions(replay);
        file_modules_catch_up(&replay->modules);
    }
    return true;
}

static void tell_historian(struct replay *replay, const struct record *record)
{
    struct history *history = &replay->historian->history;
    const struct thread *thread = idmap_get(&replay->machine.threads, (u32)record->tid);
    history_add_record(history, record);
    if (record->type == PERF_RECORD_EXIT && thread)
        history_name_life(history, thread);
}

static bool read_sample(struct replay *replay, struct record *record)
{
    while (read_record(replay, record)) {
        if (record->type == PERF_RECORD_SAMPLE) {
            const struct perf_event_attr *attr =
                &replay->recording.events.events.items[record->event].attr;
            tell_watcher(replay, record);
            if (replay->unwinds && event_copies_stack(attr))
                unwinder_apply(replay->unwinder, attr->sample_regs_user,
                               machine_thread(&replay->machine, record->pid, record->tid)->process,
                               NULL, record);
            return true;
        }
        if (record->type == PERF_RECORD_MMAP2 && record->mmap.generation == INJECTED_GENERATION &&
            replay->recording.format_version)
            continue;
        if (replay->historian)
            tell_historian(replay, record);
        thread_counts_add(&replay->thread_counts, &replay->recording.events, record);
        struct module *module = machine_apply(&replay->machine, record);
        if (module)
            file_modules_mapped(&replay->modules, module, &record->mmap);
        tally_add(&replay->tally, record);
        tell_watcher(replay, record);
        if (limit_passed(replay))
            return false;
        if (replay->yields_task_records && (record_is_switch(record) || record_is_exec(record) ||
                                            record->type == PERF_RECORD_EXIT))
            return true;
    }
    return false;
}

static bool next_of_any_event(struct replay *replay, struct record *record)
{
    while (!replay->in_group ||
           !record_next_group_member(&replay->recording.events, &replay->leader, &replay->member,
                                     record)) {
        if (!read_sample(replay, record))
            return replay->in_group = false;
        replay->in_group = record->type == PERF_RECORD_SAMPLE && record->sample.counts.count;
        if (!replay->in_group)
            break;
        replay->leader = *record;
        replay->member = 0;
    }
    tally_add(&replay->tally, record);
    cut_places_add(&replay->tally, &replay->machine, record);
    return true;
}

static bool is_left_out(struct replay *replay, u32 event)
{
    const struct evlist *events = &replay->recording.events;
    return (event_switch_is_used(&replay->switching) &&
            !event_switch_passes(&replay->switching, evlist_whole_of(events, event))) ||
           events->events.items[event].is_left_out;
}

bool replay_next(struct replay *replay, struct record *record, struct thread **thread)
{
    while (next_of_any_event(replay, record)) {
        if (record->type == PERF_RECORD_SAMPLE && is_left_out(replay, record->event))
            continue;
        *thread = machine_thread(&replay->machine, record->pid, record->tid);
        folder_apply(&replay->folder, &replay->machine, *thread, record);
        if (replay->historian && record->type == PERF_RECORD_SAMPLE)
            profile_add_to_history(replay->historian, *thread, &replay->recording.events, record);
        return true;
    }
    if (replay->historian)
        finish_history(&TAKE(replay->historian)->history, &replay->recording);
    return false;
}

/* An agent's windows have no waiting. */
static void want_intervals(struct replay *replay)
{
    if (replay->reader)
        reader_want_intervals(replay->reader);
}

static bool has_times(const struct replay *replay, const struct sample_filter *filter)
{
    return filter_has_times(filter) || replay->calls.is_on;
}

static const struct sample_filter *times_of(const struct replay *replay,
                                            const struct sample_filter *filter)
{
    return filter->percents.count ? &replay->placed : filter;
}

static bool clip(struct replay *replay, const struct sample_filter *filter, struct record *record)
{
    return call_ranges_clip_sample(&replay->calls, record, &replay->clipped_to_calls) &&
           filter_clip_sample(times_of(replay, filter), record, &replay->clipped);
}

bool replay_next_in_times(struct replay *replay, const struct sample_filter *filter,
                          struct record *record, struct thread **thread)
{
    if (has_times(replay, filter))
        want_intervals(replay);
    while (replay_next(replay, record, thread))
        if (clip(replay, filter, record))
            return true;
    return false;
}

static void weigh(struct replay *replay, struct core_speeds *speeds, const struct record *record)
{
    const struct event *event = &replay->recording.events.events.items[record->event];
    if (event_is_merged(event))
        core_speeds_add(speeds, record);
    if (evlist_whole_of(&replay->recording.events, record->event))
        return;
    replay->first_event_period += record->sample.period;
    core_shares_add(&replay->first_event_parts, event->part,
                    (struct weight){record->sample.period, 1});
}

void replay_into(struct replay *replay, const struct sample_filter *filter, struct profile *profile)
{
    u64 start_time = clock_now();
    struct record record;
    struct core_speeds speeds = {0};
    if (has_times(replay, filter) || profile->keeps_order)
        want_intervals(replay);
    for (struct thread *thread; replay_next(replay, &record, &thread);) {
        weigh(replay, &speeds, &record);
        if (!has_times(replay, filter) || clip(replay, filter, &record))
            profile_add(profile, thread, &replay->recording.events.events.items[record.event],
                        &record);
        if (replay->tally.samples % SAMPLES_BETWEEN_CHECKS == 0 &&
            clock_now() - start_time > QUIET_TIME)
            diag_progress(replay->search.diag, "reading %s: %.0f%%", replay->file.name,
                          replay->windows.paths.count
                              ? percent_of(replay->windows.next, replay->windows.paths.count)
                              : 100 * reader_progress(replay->reader));
    }
    /* A gap has no place in time that is fine enough. */
    if (replay->omits_gaps || replay->calls.is_on || event_switch_is_used(&replay->switching))
        replay->outside_lives = LOCATION_CUT;
    else if (!replay->follows_path)
        replay->outside_lives = gap_rows_add(
            profile,
            &(struct gap_rows_setup){&replay->recording, &replay->machine, times_of(replay, filter),
                                     replay->first_event_period, &replay->first_event_parts});
    core_speeds_settle(&speeds, &replay->recording);
    core_speeds_deinit(&speeds);
    diag_progress_done(replay->search.diag);
}
