#include "pipeline/recorder.h"

#include "base/clock.h"
#include "binary/debuginfod.h"
#include "capture/counters.h"
#include "capture/host.h"
#include "capture/negotiate.h"
#include "capture/supervisor.h"
#include "event/parse.h"
#include "event/roles.h"
#include "event/tracefs.h"
#include "event/waiting.h"
#include "formats/chunks.h"
#include "pipeline/live_stream.h"
#include "pipeline/name_store.h"

#define WATCH_INTERVAL (50 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)

struct recorder {
    struct record_request *request;
    const struct diag *outer_diag;
    struct diag diag;
    struct permits permits;
    struct debug_search search;
    struct recording recording;
    struct output_file file;
    struct supervisor supervisor;
    struct live_stream stream;
    struct writer writer;
    struct name_store names;
    struct counters counters;
};

static void forward_diagnostic(void *context, enum diag_level level, const char *text)
{
    diag_emit(((struct recorder *)context)->outer_diag, level, "%s", text);
}

static bool is_cancelled(void *context)
{
    return supervisor_is_impatient(&((struct recorder *)context)->supervisor);
}

static void write_record(void *context, struct record *record)
{
    struct recorder *recorder = context;
    if (record->type == PERF_RECORD_SAMPLE)
        name_store_note(&recorder->names,
                        machine_thread(&recorder->stream.machine, record->pid, record->tid),
                        &recorder->recording.events.events.items[record->event].attr, record);
    writer_add(&recorder->writer, record);
}

static void describe_run(struct recorder *recorder)
{
    const struct record_request *request = recorder->request;
    struct recording *recording = &recorder->recording;
    struct strpool *strings = &recording->strings;
    struct host_facts host;
    host_facts_read(&host);
    recording->host = (struct host){
        .name = strpool_add(strings, host.names.nodename),
        .os_release = strpool_add(strings, host.names.release),
        .arch = strpool_add(strings, host.names.machine),
        .cpu = *host.cpu ? strpool_add(strings, host.cpu) : NULL,
        .cpus_online = host.cpus_online,
        .cpus_available = host.cpus_available,
        .memory_kib = host.memory_kib,
    };
    recording->tool_version = "ferv " FERV_VERSION;
    for (char *const *word = request->command_line; *word; word++)
        vec_push(&recording->command_line, *word);
    AUTO_FREE char *target = target_describe(&request->target);
    recording->target = strpool_add(strings, target);
    recording->compression_level = request->compression_level;
    recording->is_compressed = request->compression_level != 0;
    recording_set_fact(recording, FACT_START_DATE, clock_read(CLOCK_REALTIME));
}

/* In the file each event has one id, however many threads and CPUs it was opened on. */
static void describe_events(struct recorder *recorder)
{
    const struct record_request *request = recorder->request;
    struct evlist *written = &recorder->recording.events;
    u32 count = recorder->stream.sampled;
    for (u32 i = 0; i < count; i++) {
        const struct event *live = &request->events.events.items[i];
        struct perf_event_attr attr =
            sampling_as_written(&live->attr, i == 0, count == 1 && !request->sampling.with_waits);
        attr.context_switch = i == 0 && request->sampling.with_switches;
        evlist_add(written, &attr, live->name);
    }
    if (request->sampling.with_waits) {
        struct perf_event_attr attr = sampling_of_waits(&written->events.items[0].attr);
        evlist_add(written, &attr, WAITING_EVENT);
    }
    for (u32 i = 0; i < written->events.count; i++)
        evlist_add_id(written, i, i + 1);
}

/* They only add to the verdict, so the recording goes on without any that cannot be had. */
static void open_counters(struct recorder *recorder)
{
    struct evlist *events = &recorder->recording.counted;
    struct error *error = evlist_parse(
        events, "task-clock,page-faults,cycles,instructions,branches,branch-misses,cache-misses");
    vec_each (event, &events->events)
        event->is_optional = true;
    if (recorder->request->source)
        negotiate_accounting(events);
    else if (!error)
        error =
            negotiate_counting(&(struct negotiator){&recorder->permits, NULL, event_probe}, events);
    evlist_group_ratios(events);
    error = error
                ? error
                : counters_open(&recorder->counters, events,
                                &(struct counters_setup){.supervisor = &recorder->supervisor,
                                                         .permits = &recorder->permits,
                                                         .starts_late = recorder->request->delay});
    if (error)
        counters_close(&recorder->counters);
    error_destroy(error);
}

static struct error *prepare(struct recorder *recorder)
{
    struct record_request *request = recorder->request;
    TRY(target_check(&request->target));
    TRY(output_file_open(&recorder->file, request->output));
    describe_run(recorder);
    const struct arch *arch = arch_by_name(recorder->recording.host.arch);
    TRY(record_request_settle(request, arch, &recorder->permits, &recorder->diag));
    tracefs_describe(&request->events, &recorder->recording.tracing_data);
    TRY(supervisor_fork(&recorder->supervisor, recorder->file.is_pipe || request->keeps_stdout));
    struct live_stream_setup setup = {
        .sampler = {.target = &request->target,
                    .child = recorder->supervisor.child,
                    .sampling = &request->sampling,
                    .permits = &recorder->permits,
                    .diag = &recorder->diag,
                    .starts_late = request->delay != 0},
        .events = &request->events,
        .arch = arch,
        .search = &recorder->search,
        .sink = {write_record, recorder},
        .source = request->source,
        .supervisor = &recorder->supervisor,
    };
    TRY(live_stream_open(&recorder->stream, &setup));
    if (request->with_counts)
        open_counters(recorder);
    describe_events(recorder);
    recorder->names =
        (struct name_store){.machine = &recorder->stream.machine, .writer = &recorder->writer};
    writer_init(&recorder->writer, &recorder->file, &recorder->recording);
    live_stream_snapshot(&recorder->stream);
    return writer_error(&recorder->writer);
}

static void start_sampling(struct recorder *recorder)
{
    live_stream_start(&recorder->stream);
    counters_enable(&recorder->counters);
}

static void sample_until_stopped(struct recorder *recorder)
{
    struct supervisor *supervisor = &recorder->supervisor;
    struct live_stream *stream = &recorder->stream;
    u64 delay = recorder->request->delay, next_flush = 0, next_watch = 0;
    u64 enable_at = delay ? supervisor->start_time + delay : UINT64_MAX;
    thread_prefer_low_latency();
    while (!supervisor->reason && !recorder->writer.failure) {
        u64 next_chore =
            stream->modules.jit_modules.count ? MIN(next_flush, next_watch) : next_flush;
        supervisor_wait(supervisor, live_stream_fd(stream), MIN(next_chore, enable_at));
        live_stream_pump(stream);
        u64 now = clock_now();
        if (now >= enable_at) {
            start_sampling(recorder);
            enable_at = UINT64_MAX;
        }
        if (now >= next_watch) {
            live_modules_watch(&stream->modules);
            next_watch = now + WATCH_INTERVAL;
        }
        if (now >= next_flush) {
            writer_flush(&recorder->writer);
            next_flush = now + FLUSH_INTERVAL;
        }
    }
    counters_disable(&recorder->counters);
    live_stream_stop(stream);
}

static void write_facts(struct recorder *recorder, struct record_result *result)
{
    const struct supervisor *supervisor = &recorder->supervisor;
    struct recording *recording = &recorder->recording;
    u64 user, kernel;
    result->busy_time = supervisor->stop_time - supervisor->start_time;
    recording_set_fact(recording, FACT_WALL_TIME, result->busy_time);
    recording_set_fact(recording, FACT_LOST_SIDE_BAND, recorder->stream.lost_side_band);
    if (supervisor_cpu_time(supervisor, &user, &kernel)) {
        recording_set_fact(recording, FACT_USER_TIME, user);
        recording_set_fact(recording, FACT_KERNEL_TIME, kernel);
        result->busy_time = user + kernel;
    }
    if (target_is_command(supervisor->target) && supervisor->has_status && !supervisor->ended_by_us)
        recording_set_fact(recording, FACT_WAIT_STATUS, (u64)supervisor->wait_status);
    if (recorder->request->sampling.with_waits) {
        const struct wait_totals *totals = &recorder->stream.wait_totals;
        recording_set_fact(recording, FACT_RUNNING_TIME, totals->running);
        recording_set_fact(recording, FACT_RUNNABLE_TIME, totals->runnable);
        recording_set_fact(recording, FACT_ALL_BLOCKED_TIME, totals->all_blocked);
    }
    if (recorder->counters.blank.values.count) {
        counters_read(&recorder->counters, &recording->counts);
        chunk_write_counts(&recorder->writer.ready, recording);
    }
    chunk_write_facts(&recorder->writer.ready, recording);
    writer_flush(&recorder->writer);
}

static void finish(struct recorder *recorder, struct record_result *result)
{
    writer_flush(&recorder->writer);
    if (recorder->names.has_kernel)
        live_modules_prefetch_kernel(&recorder->stream.modules);
    /* Some runtimes write their perf map only as they exit. */
    supervisor_end_command(&recorder->supervisor);
    live_modules_watch(&recorder->stream.modules);
    write_facts(recorder, result);
    if (!name_store_finish(&recorder->names, &recorder->recording, &recorder->diag))
        diag_warn(&recorder->diag, "not all names were saved: reading this recording will need "
                                   "the programs' files as they are now");
    writer_finish(&recorder->writer);
}

static struct error *run(struct recorder *recorder, struct record_result *result)
{
    struct record_request *request = recorder->request;
    TRY(prepare(recorder));
    if (!request->delay && !target_is_command(&request->target))
        start_sampling(recorder);
    TRY(supervisor_start(&recorder->supervisor,
                         request->duration ? request->delay + request->duration : 0));
    TRY(output_file_commit(&recorder->file));
    sample_until_stopped(recorder);
    if (!recorder->writer.failure)
        finish(recorder, result);
    else if (!target_is_command(&request->target))
        supervisor_end_command(&recorder->supervisor);
    else if (recorder->supervisor.child)
        diag_warn(&recorder->diag, "recording has stopped (%s), but the command goes on",
                  strerror(recorder->writer.failure));
    return writer_error(&recorder->writer);
}

struct error *record_run(struct record_request *request, const struct diag *diag,
                         struct record_result *result)
{
    AUTO_FREE struct recorder *recorder = xzalloc(1, sizeof(*recorder));
    *result = (struct record_result){0};
    recorder->request = request;
    recorder->outer_diag = diag;
    recorder->diag = (struct diag){forward_diagnostic, is_cancelled, recorder};
    recorder->permits = permits_read();
    recorder->search = (struct debug_search){.debuginfod = debuginfod_create(&recorder->diag),
                                             .diag = &recorder->diag};
    recorder->file.fd = -1;
    supervisor_init(&recorder->supervisor, &request->target);

    struct error *error = run(recorder, result);
    result->tally = recorder->stream.tally;
    recorder->stream.tally = (struct tally){0};
    result->file_size = recorder->writer.written;

    counters_close(&recorder->counters);
    name_store_deinit(&recorder->names);
    writer_deinit(&recorder->writer);
    live_stream_close(&recorder->stream);
    output_file_close(&recorder->file);
    recording_deinit(&recorder->recording);
    debuginfod_destroy(recorder->search.debuginfod);
    supervisor_deinit(&recorder->supervisor);
    result->exit_code = supervisor_exit_code(&recorder->supervisor);
    return error;
}
