#include "pipeline/record/recorder.h"

#include "base/clock.h"
#include "binary/elf/debuginfod.h"
#include "capture/host.h"
#include "capture/perf/counters.h"
#include "capture/perf/negotiate.h"
#include "capture/process/supervisor.h"
#include "event/parse.h"
#include "event/roles.h"
#include "formats/chunks.h"
#include "pipeline/record/recording_file.h"

#define WATCH_INTERVAL (50 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)

struct recorder {
    struct record_request *request;
    const struct diag *outer_diag;
    struct diag diag;
    struct permits permits;
    struct debug_search search;
    struct recording_file output;
    struct supervisor supervisor;
    struct live_stream stream;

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

/* They only add to the verdict, so the recording goes on without any that cannot be had. */
static void open_counters(struct recorder *recorder)
{
    struct evlist *events = &recorder->output.recording.counted;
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
    TRY(recording_file_open(&recorder->output, request, request->output));
    const struct arch *arch = host_arch();
    TRY(record_request_settle(request, arch, &recorder->permits, &recorder->diag));

    TRY(supervisor_fork(&recorder->supervisor,
                        recorder->output.file.is_pipe || request->keeps_stdout));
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
        .sink = {recording_file_add, &recorder->output},
        .source = request->source,
        .supervisor = &recorder->supervisor,
    };
    TRY(live_stream_open(&recorder->stream, &setup));
    if (request->with_counts)
        open_counters(recorder);
    recording_file_start(&recorder->output, request, &recorder->stream);
    live_stream_snapshot(&recorder->stream);
    return writer_error(&recorder->output.writer);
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
    while (!supervisor->reason && !recorder->output.writer.failure) {
        u64 next_chore =
            stream->modules.jit_modules.count ? MIN(next_flush, next_watch) : next_flush;
        next_chore = MIN(next_chore, live_stream_due(stream));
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
            writer_flush(&recorder->output.writer);
            next_flush = now + FLUSH_INTERVAL;
        }
    }
    counters_disable(&recorder->counters);
    live_stream_stop(stream);
}

static void note_facts(struct recorder *recorder, struct record_result *result)
{
    const struct supervisor *supervisor = &recorder->supervisor;
    struct recording *recording = &recorder->output.recording;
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
        chunk_write_counts(&recorder->output.writer.ready, recording);
    }
}

static void finish(struct recorder *recorder, struct record_result *result)
{
    writer_flush(&recorder->output.writer);
    if (recorder->output.names.has_kernel)
        live_modules_prefetch_kernel(&recorder->stream.modules);
    /* Some runtimes write their perf map only as they exit. */
    supervisor_end_command(&recorder->supervisor);
    live_modules_watch(&recorder->stream.modules);
    note_facts(recorder, result);
    recording_file_finish(&recorder->output, &recorder->diag);
}

static struct error *run(struct recorder *recorder, struct record_result *result)
{
    struct record_request *request = recorder->request;
    TRY(prepare(recorder));
    if (!request->delay && !target_is_command(&request->target))
        start_sampling(recorder);
    TRY(supervisor_start(&recorder->supervisor,
                         request->duration ? request->delay + request->duration : 0));
    TRY(output_file_commit(&recorder->output.file));
    sample_until_stopped(recorder);
    if (!recorder->output.writer.failure)
        finish(recorder, result);
    else if (!target_is_command(&request->target))
        supervisor_end_command(&recorder->supervisor);
    else if (recorder->supervisor.child)
        diag_warn(&recorder->diag, "recording has stopped (%s), but the command goes on",
                  strerror(recorder->output.writer.failure));
    return writer_error(&recorder->output.writer);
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
    recorder->output.file.fd = -1;
    supervisor_init(&recorder->supervisor, &request->target);

    struct error *error = run(recorder, result);
    result->tally = recorder->stream.tally;
    recorder->stream.tally = (struct tally){0};
    result->file_size = recorder->output.writer.written;

    counters_close(&recorder->counters);
    recording_file_close(&recorder->output);
    live_stream_close(&recorder->stream);

    debuginfod_destroy(recorder->search.debuginfod);
    supervisor_deinit(&recorder->supervisor);
    result->exit_code = supervisor_exit_code(&recorder->supervisor);
    return error;
}
