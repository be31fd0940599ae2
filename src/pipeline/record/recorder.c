#include "pipeline/record/recorder.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/cpu_quota.h"
#include "capture/perf/counters.h"
#include "capture/perf/drain.h"
#include "capture/perf/fitting.h"
#include "capture/perf/negotiate.h"
#include "event/parse.h"
#include "event/roles.h"
#include "formats/chunks.h"
#include "pipeline/calls/call_timer.h"
#include "pipeline/live/session.h"
#include "pipeline/record/recording_file.h"

#define FLUSH_INTERVAL (250 * MILLISECOND)
#define QUOTA_INTERVAL (50 * MILLISECOND)
#define PROCESSES_OF_QUOTA_TURN 8

struct recorder {
    struct record_request *request;
    const struct diag *outer_diag;
    struct diag diag;
    struct live_session session;
    struct recording_file output;
    struct counters counters;
    struct call_timer *calls; /* NULL unless some are timed */
    struct quota_watch quotas;
    size_t quota_position; /* among the machine's processes */
};

static void forward_diagnostic(void *context, enum diag_level level, const char *text)
{
    diag_emit(((struct recorder *)context)->outer_diag, level, "%s", text);
}

static bool is_cancelled(void *context)
{
    return supervisor_is_impatient(&((struct recorder *)context)->session.supervisor);
}

/* For the target's files. A new descriptor takes the lowest number that is free. */
static bool has_descriptors_left(void)
{
    struct rlimit files;
    AUTO_CLOSE int next = open("/", O_PATH | O_CLOEXEC);
    return next >= 0 && getrlimit(RLIMIT_NOFILE, &files) == 0 && (u64)next < files.rlim_cur / 8 * 7;
}

/* They only add to the verdict, so the recording goes on without any that cannot be had. */
static void open_counters(struct recorder *recorder)
{
    struct evlist *events = &recorder->output.recording.counted;
    const struct permits *permits = &recorder->session.permits;
    enum sampled_counters sampled = fitting_sampled_counters(&recorder->request->events);
    struct error *error = evlist_parse(events, "task-clock,page-faults");
    if (!error && sampled != SAMPLES_SHARED_COUNTERS)
        error = evlist_parse(events, "cycles,instructions,branches,branch-misses,cache-misses");
    vec_each (event, &events->events)
        event->is_optional = true;
    if (recorder->request->sampler == SAMPLER_PTRACE)
        negotiate_accounting(events);
    else if (!error)
        error = negotiate_counting(&(struct negotiator){permits, NULL, event_probe_group, false},
                                   events);
    evlist_group_ratios(events);
    fitting_split_groups(events, permits, sampled == SAMPLES_PINNED_COUNTER, NULL);
    error =
        error ? error
              : counters_open(&recorder->counters, events,
                              &(struct counters_setup){.supervisor = &recorder->session.supervisor,
                                                       .permits = permits,
                                                       .starts_late = recorder->request->delay});
    if (error || !has_descriptors_left())
        counters_close(&recorder->counters);
    error_destroy(error);
}

static void add_record(void *context, struct record *record)
{
    struct recorder *recorder = context;
    if (!recorder->calls || !call_timer_add(recorder->calls, record))
        recording_file_add(&recorder->output, record);
}

static struct error *prepare(struct recorder *recorder)
{
    struct record_request *request = recorder->request;
    struct live_session *session = &recorder->session;
    TRY(target_check(&request->target));
    TRY(recording_file_open(&recorder->output, request, request->output));
    TRY(live_session_settle(session));
    request->keeps_stdout |= recorder->output.file.is_pipe;
    TRY(live_session_open(session, &(struct record_sink){add_record, recorder}));
    if (request->sampling.with_probes)
        TRY(call_timer_create(session, &recorder->output.recording, &recorder->output.writer,
                              &recorder->calls));
    if (request->with_counts)
        open_counters(recorder);
    recording_file_start(&recorder->output, request, &session->observer);
    live_session_describe(session);
    bookkeeper_start(&session->observer.bookkeeper, request, &session->supervisor,
                     &session->observer.live.machine);
    if (recorder->calls)
        TRY(call_timer_prepare(recorder->calls));
    return writer_error(&recorder->output.writer);
}

static void start_counting(void *counters)
{
    counters_enable(counters);
}

static void flush(void *writer, UNUSED u64 now)
{
    writer_flush(writer);
}

/* Any of the target's processes may move to another cgroup, so they are asked in turns. */
static void watch_quotas(void *context, UNUSED u64 now)
{
    struct recorder *recorder = context;
    const struct machine *machine = &recorder->session.observer.live.machine;
    const struct process *process = NULL;
    if (target_is_command(&recorder->request->target))
        quota_watch_follow(&recorder->quotas, recorder->session.supervisor.child);
    for (size_t asked = 0;
         asked < PROCESSES_OF_QUOTA_TURN &&
         (process = idmap_next(&machine->processes, &recorder->quota_position));) {
        const struct thread *leader = idmap_get(&machine->threads, (u32)process->pid);
        if (leader && leader->is_named && (!leader->exit_time || process->threads > 1)) {
            quota_watch_follow(&recorder->quotas, process->pid);
            asked++;
        }
    }
    quota_watch_read(&recorder->quotas);
    if (!process) {
        recorder->quota_position = 0;
        quota_watch_end_round(&recorder->quotas);
    }
}

static void start_watching_quotas(struct recorder *recorder)
{
    const struct record_request *request = recorder->request;
    if (!request->sampling.with_waits || target_is_cpu_wide(&request->target))
        return;
    quota_watch_init(&recorder->quotas, "/proc");
    if (!request->delay)
        watch_quotas(recorder, 0);
    run_loop_add(&recorder->session.loop,
                 (struct chore){.run = watch_quotas,
                                .context = recorder,
                                .due = recorder->session.supervisor.start_time + request->delay,
                                .interval = QUOTA_INTERVAL});
}

static void note_quota(struct recording *recording, struct cpu_quota quota)
{
    if (!quota.limit)
        return;
    recording_set_fact(recording, FACT_QUOTA, quota.limit);
    recording_set_fact(recording, FACT_THROTTLED_TIME, quota.throttling.time);
    recording_set_fact(recording, FACT_THROTTLED_PERIODS, quota.throttling.throttled_periods);
    recording_set_fact(recording, FACT_QUOTA_PERIODS, quota.throttling.periods);
}

static void sample_until_stopped(struct recorder *recorder)
{
    struct run_loop *loop = &recorder->session.loop;
    struct writer *writer = &recorder->output.writer;
    thread_prefer_low_latency();
    run_loop_add(loop, (struct chore){.run = flush, .context = writer, .interval = FLUSH_INTERVAL});
    cmdline_watch_schedule(&recorder->output.cmdlines, loop);
    start_watching_quotas(recorder);
    while (!writer->failure && run_loop_turn(loop, -1, UINT64_MAX))
        continue;
    quota_watch_read(&recorder->quotas);
    cmdline_watch_stop(&recorder->output.cmdlines);
    counters_disable(&recorder->counters);
    call_timer_stop(recorder->calls);
    live_session_stop(&recorder->session);
}

static void note_facts(struct recorder *recorder, struct record_result *result)
{
    const struct supervisor *supervisor = &recorder->session.supervisor;
    struct recording *recording = &recorder->output.recording;
    u64 user, kernel;
    result->busy_time = supervisor->stop_time - supervisor->start_time;
    recording_set_fact(recording, FACT_WALL_TIME, result->busy_time);
    recording_add_given_up(recording, recorder->session.observer.tally.given_up);
    if (supervisor_cpu_time(supervisor, &user, &kernel)) {
        recording_set_fact(recording, FACT_USER_TIME, user);
        recording_set_fact(recording, FACT_KERNEL_TIME, kernel);
        result->busy_time = user + kernel;
    }
    if (target_is_command(supervisor->target) && supervisor->has_status && !supervisor->ended_by_us)
        recording_set_fact(recording, FACT_WAIT_STATUS, (u64)supervisor->wait_status);
    if (recorder->request->sampling.with_waits) {
        const struct thread_totals *totals = &recorder->session.observer.thread_totals;
        recording_set_fact(recording, FACT_RUNNING_TIME, totals->running);
        recording_set_fact(recording, FACT_RUNNABLE_TIME, totals->runnable);
        recording_set_fact(recording, FACT_ALL_BLOCKED_TIME, totals->all_blocked);
        recording_set_fact(recording, FACT_HEARD_WAKES, totals->heard_wakes);
    }
    note_quota(recording, quota_watch_result(&recorder->quotas));
    if (recorder->request->omissions)
        chunk_write_omissions(&recorder->output.writer.ready, recording,
                              recorder->request->omissions);
    if (recorder->counters.blank.values.count) {
        counters_read(&recorder->counters, &recording->counts);
        chunk_write_counts(&recorder->output.writer.ready, recording);
    }
}

static void finish(struct recorder *recorder, struct record_result *result)
{
    writer_flush(&recorder->output.writer);
    if (recorder->output.names.has_kernel)
        live_modules_prefetch_kernel(&recorder->session.observer.live.modules);
    /* Some runtimes write their perf map only as they exit. */
    supervisor_end_command(&recorder->session.supervisor);
    live_modules_watch(&recorder->session.observer.live.modules);
    live_modules_reload_jit(&recorder->session.observer.live.modules);
    note_facts(recorder, result);
    call_timer_finish(recorder->calls);
    recording_file_finish(&recorder->output, &recorder->diag);
    books_add(&result->books, &recorder->output.recording.books);
}

static struct error *run(struct recorder *recorder, struct record_result *result)
{
    struct record_request *request = recorder->request;
    TRY(prepare(recorder));
    TRY(live_session_start(&recorder->session, start_counting, &recorder->counters));
    if (recorder->calls)
        TRY(call_timer_start(recorder->calls));
    TRY(output_file_commit(&recorder->output.file));
    sample_until_stopped(recorder);
    if (!recorder->output.writer.failure)
        finish(recorder, result);
    else if (recorder->session.supervisor.child)
        diag_warn(&recorder->diag, "recording has stopped (%s), but the command goes on",
                  strerror(recorder->output.writer.failure));
    request->written = output_file_keep(&recorder->output.file, &recorder->diag);
    request->output = request->written ? request->written->name : request->output;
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
    recorder->output.file.fd = -1;
    live_session_init(&recorder->session, request, &request->target, &recorder->diag);

    struct error *error = run(recorder, result);
    call_timer_stop(recorder->calls);
    result->tally = recorder->session.observer.tally;
    recorder->session.observer.tally = (struct tally){0};
    result->file_size = recorder->output.writer.written;

    counters_close(&recorder->counters);
    quota_watch_deinit(&recorder->quotas);
    recording_file_close(&recorder->output);
    live_session_deinit(&recorder->session);
    call_timer_destroy(recorder->calls);
    result->exit_code = supervisor_exit_code(&recorder->session.supervisor);
    return error;
}
