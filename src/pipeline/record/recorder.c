#include "pipeline/record/recorder.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/perf/counters.h"
#include "capture/perf/drain.h"
#include "capture/perf/fitting.h"
#include "capture/perf/negotiate.h"
#include "event/parse.h"
#include "event/roles.h"
#include "formats/chunks.h"
#include "pipeline/calls/call_timer.h"
#include "pipeline/control/steering.h"
#include "pipeline/counting/count_gate.h"
#include "pipeline/record/file_series.h"
#include "pipeline/record/introducer.h"
#include "pipeline/record/quota_keeper.h"
#include "pipeline/record/recording_file.h"

#define FLUSH_INTERVAL (250 * MILLISECOND)

struct recorder {
    struct record_request *request;
    const struct diag *outer_diag;
    struct diag diag;
    struct live_session session;
    struct recording_file output;
    struct counters counters;
    struct count_gate gate;   /* zeroed unless they are steered */
    struct call_timer *calls; /* NULL unless some are timed */
    struct quota_keeper quotas;
    struct record_result *result;

    bool is_steered; /* its figures are sums over regions, and not those of the whole run */
    struct control_channel channel;
    struct regions regions;
    struct steering steering;
    struct file_series series;
    struct clock_shift shift;
    code_outlines outlines;
    u64 given_up[GIVEN_UP_COUNT]; /* before this file */
    u64 next_switch;
    bool wants_switch, is_full, has_had_region;
    struct error *failure; /* to go on in a new file */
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

static bool has_room(struct recorder *recorder)
{
    u64 most = recorder->request->plan.most_size;
    if (!most || recorder->is_full)
        return !recorder->is_full;
    u64 size = recording_file_size(&recorder->output);
    if (size < most)
        return true;
    diag_emit(&recorder->diag, DIAG_LOG,
              "[ perf record: perf size limit reached (%" PRIu64 " KB), stopping session ]",
              size / KIB);
    supervisor_cut_short(&recorder->session.supervisor);
    recorder->is_full = true;
    return false;
}

static void add_record(void *context, struct record *record)
{
    struct recorder *recorder = context;
    const struct evlist *events = &recorder->request->events;
    if (recorder->failure || (recorder->calls && call_timer_add(recorder->calls, record)))
        return;
    if (record->type == PERF_RECORD_SAMPLE && record->event < events->events.count)
        recorder->wants_switch |= events->events.items[record->event].switches_output;
    if (record->type == PERF_RECORD_SAMPLE)
        regions_add_sample(&recorder->regions, record);
    if (record->type != PERF_RECORD_SAMPLE || has_room(recorder))
        recording_file_add(&recorder->output, record);
}

static struct error *open_file(struct recorder *recorder)
{
    const struct record_request *request = recorder->request;
    TRY(recording_file_open(&recorder->output, request, request->output));
    recorder->output.shift = request->has_clock ? &recorder->shift : NULL;
    if (request->plan.has_timestamp && !recorder->output.file.temporary)
        return error_remedy(error_usage("%s is no ordinary file, so it cannot be given a new name",
                                        request->output),
                            "Name a file with -o FILE.");
    return NULL;
}

static void start_file(struct recorder *recorder)
{
    recording_file_start(&recorder->output, recorder->request, &recorder->session.observer);
    if (recorder->request->plan.switches)
        recorder->output.names.outlines = &recorder->outlines;
}

/* Where regions are kept, a delay is only the time of the first. */
static void plan_regions(struct recorder *recorder)
{
    struct record_request *request = recorder->request;
    recorder->is_steered = request->control || request->delay == DELAY_UNTIL_ENABLED ||
                           request->plan.switches || request->plan.kept_size;
    if (!recorder->is_steered || !request->delay || request->delay == DELAY_UNTIL_ENABLED)
        return;
    vec_push(&request->turns, request->delay);
    request->duration += request->duration ? request->delay : 0;
    request->delay = DELAY_UNTIL_ENABLED;
}

static struct error *prepare(struct recorder *recorder)
{
    struct record_request *request = recorder->request;
    struct live_session *session = &recorder->session;
    TRY(target_check(&request->target));
    plan_regions(recorder);
    if (request->plan.switches)
        supervisor_keep_sigusr2(&session->supervisor);
    if (request->has_clock)
        clock_shift_measure(&recorder->shift, request->clock);
    TRY(open_file(recorder));
    TRY(live_session_settle(session));
    request->keeps_stdout |= recorder->output.file.is_pipe;
    TRY(live_session_open(session, &(struct record_sink){add_record, recorder}));
    if (request->sampling.with_probes)
        TRY(call_timer_create(session, &recorder->output.recording, &recorder->output.writer,
                              &recorder->calls));
    if (request->with_counts)
        open_counters(recorder);
    start_file(recorder);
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

static void flush(void *context, UNUSED u64 now)
{
    struct recorder *recorder = context;
    writer_flush(&recorder->output.writer);
    if (recorder->request->has_clock)
        clock_shift_measure(&recorder->shift, recorder->request->clock);
}

static void turn_counters(struct recorder *recorder, bool is_on)
{
    if (recorder->gate.counters)
        count_gate_set(&recorder->gate, NULL, is_on, clock_now());
}

static void turn_with_region(void *context, bool is_open)
{
    struct recorder *recorder = context;
    if (!is_open)
        turn_counters(recorder, false);
    quota_keeper_turn(&recorder->quotas, is_open);
    if (is_open)
        turn_counters(recorder, true);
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

static void note_given_up(struct recorder *recorder)
{
    const u64 *so_far = recorder->session.observer.tally.given_up;
    u64 amounts[GIVEN_UP_COUNT];
    for (enum given_up what = 0; what < GIVEN_UP_COUNT; what++) {
        amounts[what] = so_far[what] - recorder->given_up[what];
        recorder->given_up[what] = so_far[what];
    }
    recording_add_given_up(&recorder->output.recording, amounts);
}

/* Where older samples have been pushed out, the totals would not be those of the rest. */
static void note_times(struct recorder *recorder, const struct region_totals *totals)
{
    struct recording *recording = &recorder->output.recording;
    struct cpu_quota quota = quota_keeper_take(&recorder->quotas);
    u64 cut_time = recorder->output.flight.cut_time;
    recorder->result->busy_time +=
        totals->knows_cpu ? totals->cpu.user + totals->cpu.kernel : totals->wall;
    if (cut_time) {
        recording_set_fact(recording, FACT_START_DATE, clock_to_date(cut_time));
        recording_set_fact(recording, FACT_WALL_TIME,
                           MIN(totals->wall, totals->end - MIN(totals->end, cut_time)));
        return;
    }
    recording_set_fact(recording, FACT_WALL_TIME, totals->wall);
    if (recorder->is_steered)
        recording_set_fact(recording, FACT_PAUSED_TIME, totals->end - totals->start - totals->wall);
    if (totals->knows_cpu) {
        recording_set_fact(recording, FACT_USER_TIME, totals->cpu.user);
        recording_set_fact(recording, FACT_KERNEL_TIME, totals->cpu.kernel);
    }
    if (recorder->request->sampling.with_waits) {
        recording_set_fact(recording, FACT_RUNNING_TIME, totals->threads.running);
        recording_set_fact(recording, FACT_RUNNABLE_TIME, totals->threads.runnable);
        recording_set_fact(recording, FACT_ALL_BLOCKED_TIME, totals->threads.all_blocked);
        recording_set_fact(recording, FACT_HEARD_WAKES, totals->threads.heard_wakes);
    }
    note_quota(recording, quota);
}

static void prepare_names(struct recorder *recorder)
{
    writer_flush(&recorder->output.writer);
    if (recorder->output.names.has_kernel)
        live_modules_prefetch_kernel(&recorder->session.observer.live.modules);
}

static void finish_file(struct recorder *recorder, const struct region_totals *totals)
{
    struct observer *observer = &recorder->session.observer;
    live_modules_watch(&observer->live.modules);
    live_modules_reload_jit(&observer->live.modules);
    note_times(recorder, totals);
    note_given_up(recorder);
    recorder->has_had_region |= totals->start != 0;
    call_timer_finish(recorder->calls);
    observer->bookkeeper.time_of_part = recorder->is_steered ? &totals->cpu : NULL;
    recording_file_finish(&recorder->output, &recorder->diag);
    observer->bookkeeper.time_of_part = NULL;
    books_add(&recorder->result->books, &recorder->output.recording.books);
}

static void close_file(struct recorder *recorder)
{
    recorder->result->samples += recorder->output.samples;
    recorder->result->file_size += recorder->output.writer.written;
    recording_file_close(&recorder->output);
    recorder->output = (struct recording_file){.file.fd = -1};
}

static struct error *give_timestamp(struct recorder *recorder)
{
    const struct record_request *request = recorder->request;
    struct kept_file *kept = output_file_keep(&recorder->output.file, &recorder->diag);
    struct stat status;
    bool was_removed = fstat(recorder->output.file.fd, &status) == 0 && !status.st_nlink;
    struct error *error =
        was_removed ? NULL
                    : file_series_add(&recorder->series, kept ? kept->name : request->output,
                                      request->output, request->plan.most_files);
    if (!error && !was_removed)
        diag_emit(&recorder->diag, DIAG_LOG, "[ perf record: Dump %s ]",
                  *vec_last(&recorder->series.names));
    kept_file_destroy(kept);
    return error;
}

/* Samples wait in the drain meanwhile, and go into the next file. */
static struct error *switch_file(struct recorder *recorder)
{
    struct region_totals totals = regions_cut(&recorder->regions);
    recorder->wants_switch = false;
    prepare_names(recorder);
    finish_file(recorder, &totals);
    TRY(writer_error(&recorder->output.writer));
    diag_emit(&recorder->diag, DIAG_LOG, "[ perf record: dump data: Woken up %" PRIu64 " times ]",
              recorder->result->wakes);
    recorder->result->wakes = 0;
    TRY(give_timestamp(recorder));
    close_file(recorder);
    TRY(open_file(recorder));
    TRY(output_file_commit(&recorder->output.file));
    start_file(recorder);
    introduce_machine(&recorder->session.observer.live.machine, recorder->regions.since,
                      &(struct record_sink){recording_file_add, &recorder->output});
    return NULL;
}

static void take_snapshot(void *context)
{
    struct recorder *recorder = context;
    if (recorder->request->plan.switches && !recorder->failure)
        recorder->failure = switch_file(recorder);
}

/* A description of the whole system may alone be larger than the size, so it takes a sample too. */
static u64 time_to_switch(const struct recorder *recorder)
{
    const struct recording_file *output = &recorder->output;
    u64 size = recorder->request->plan.switch_size;
    bool is_large = size && output->samples && recording_file_size(output) >= size;
    return is_large || recorder->wants_switch || recorder->session.supervisor.has_sigusr2
               ? 0
               : recorder->next_switch;
}

static void switch_if_due(struct recorder *recorder)
{
    u64 every = recorder->request->plan.switch_time;
    if (recorder->is_full || clock_now() < time_to_switch(recorder))
        return;
    recorder->session.supervisor.has_sigusr2 = false;
    take_snapshot(recorder);
    u64 now = clock_now();
    if (now >= recorder->next_switch)
        recorder->next_switch += (1 + (now - recorder->next_switch) / every) * every;
}

static void start_steering(struct recorder *recorder)
{
    u64 every = recorder->request->plan.switch_time;
    recorder->next_switch = every ? recorder->session.supervisor.start_time + every : UINT64_MAX;
    if (!recorder->is_steered)
        return;
    if (recorder->counters.blank.values.count)
        count_gate_init(&recorder->gate, &recorder->counters, !recorder->request->delay,
                        recorder->session.supervisor.start_time);
    regions_init(&recorder->regions,
                 &(struct regions_setup){&recorder->session, turn_with_region, recorder});
    steering_init(
        &recorder->steering,
        &(struct steering_setup){&recorder->regions, &recorder->channel, take_snapshot, recorder});
}

static bool take_turn(struct recorder *recorder)
{
    struct run_loop *loop = &recorder->session.loop;
    u64 until = recorder->is_steered
                    ? MIN(steering_due(&recorder->steering), time_to_switch(recorder))
                    : UINT64_MAX;
    u64 samples = recorder->session.observer.tally.samples;
    if (!run_loop_turn(loop, control_fd(&recorder->channel), until))
        return false;
    if (recorder->request->writes_at_once)
        writer_flush(&recorder->output.writer);
    recorder->result->wakes += recorder->session.observer.tally.samples != samples;
    if (recorder->is_steered) {
        steering_work(&recorder->steering);
        switch_if_due(recorder);
    }
    return true;
}

static void sample_until_stopped(struct recorder *recorder)
{
    struct run_loop *loop = &recorder->session.loop;
    thread_prefer_low_latency();
    run_loop_add(loop,
                 (struct chore){.run = flush, .context = recorder, .interval = FLUSH_INTERVAL});
    cmdline_watch_schedule(&recorder->output.cmdlines, loop);
    quota_keeper_start(&recorder->quotas, &recorder->session);
    start_steering(recorder);
    while (!recorder->output.writer.failure && !recorder->failure && take_turn(recorder))
        continue;
    quota_keeper_turn(&recorder->quotas, false);
    cmdline_watch_stop(&recorder->output.cmdlines);
    counters_disable(&recorder->counters);
    call_timer_stop(recorder->calls);
    live_session_stop(&recorder->session);
    if (recorder->steering.owes_ack)
        control_ack(&recorder->channel);
}

static struct region_totals totals_of_run(const struct live_session *session)
{
    const struct supervisor *supervisor = &session->supervisor;
    struct region_totals totals = {.start = supervisor->start_time,
                                   .end = supervisor->stop_time,
                                   .wall = supervisor->stop_time - supervisor->start_time,
                                   .threads = session->observer.thread_totals};
    totals.knows_cpu = supervisor_cpu_time(supervisor, &totals.cpu.user, &totals.cpu.kernel);
    return totals;
}

static void note_ending(struct recorder *recorder)
{
    const struct supervisor *supervisor = &recorder->session.supervisor;
    struct recording *recording = &recorder->output.recording;
    if (target_is_command(supervisor->target) && supervisor->has_status && !supervisor->ended_by_us)
        recording_set_fact(recording, FACT_WAIT_STATUS, (u64)supervisor->wait_status);
    if (recorder->request->omissions)
        chunk_write_omissions(&recorder->output.writer.ready, recording,
                              recorder->request->omissions);
    if (recorder->counters.blank.values.count) {
        if (recorder->gate.counters)
            count_gate_read(&recorder->gate, &recording->counts, supervisor->stop_time);
        else
            counters_read(&recorder->counters, &recording->counts);
        chunk_write_counts(&recorder->output.writer.ready, recording);
    }
}

static void finish(struct recorder *recorder)
{
    struct region_totals totals = {0};
    if (recorder->is_steered)
        totals = regions_finish(&recorder->regions);
    prepare_names(recorder);
    /* Some runtimes write their perf map only as they exit. */
    supervisor_end_command(&recorder->session.supervisor);
    if (!recorder->is_steered)
        totals = totals_of_run(&recorder->session);
    note_ending(recorder);
    finish_file(recorder, &totals);
    if (!recorder->has_had_region)
        diag_warn(&recorder->diag, "the events were never enabled, so nothing was recorded. %s",
                  recorder->request->turns.count ? "The run ended before the time of -D."
                                                 : "Write 'enable' to the channel of --control.");
}

static struct error *run(struct recorder *recorder)
{
    struct record_request *request = recorder->request;
    struct writer *writer = &recorder->output.writer;
    TRY(prepare(recorder));
    TRY(live_session_start(&recorder->session, start_counting, &recorder->counters));
    if (recorder->calls)
        TRY(call_timer_start(recorder->calls));
    TRY(output_file_commit(&recorder->output.file));
    sample_until_stopped(recorder);
    if (!writer->failure && !recorder->failure)
        finish(recorder);
    else if (recorder->session.supervisor.child)
        diag_warn(&recorder->diag, "recording has stopped (%s), but the command goes on",
                  writer->failure ? strerror(writer->failure) : recorder->failure->message);
    if (recorder->failure)
        return TAKE(recorder->failure);
    if (request->plan.has_timestamp && !writer->failure)
        return give_timestamp(recorder);
    request->written = output_file_keep(&recorder->output.file, &recorder->diag);
    request->output = request->written ? request->written->name : request->output;
    return writer_error(writer);
}

static void recorder_deinit(struct recorder *recorder)
{
    count_gate_deinit(&recorder->gate);
    counters_close(&recorder->counters);
    quota_keeper_deinit(&recorder->quotas);
    close_file(recorder);
    control_close(&recorder->channel);
    live_session_deinit(&recorder->session);
    call_timer_destroy(recorder->calls);
    regions_deinit(&recorder->regions);
    file_series_deinit(&recorder->series);
    clock_shift_deinit(&recorder->shift);
    code_outlines_deinit(&recorder->outlines);
}

struct error *record_run(struct record_request *request, const struct diag *diag,
                         struct record_result *result)
{
    AUTO_FREE struct recorder *recorder = xzalloc(1, sizeof(*recorder));
    *result = (struct record_result){0};
    recorder->request = request;
    recorder->result = result;
    recorder->outer_diag = diag;
    recorder->diag = (struct diag){forward_diagnostic, is_cancelled, recorder};
    recorder->output.file.fd = -1;
    TRY(control_open(&recorder->channel, request->control, diag));
    live_session_init(&recorder->session, request, &request->target, &recorder->diag);

    struct error *error = run(recorder);
    call_timer_stop(recorder->calls);
    result->tally = recorder->session.observer.tally;
    recorder->session.observer.tally = (struct tally){0};
    recorder_deinit(recorder);
    result->exit_code = supervisor_exit_code(&recorder->session.supervisor);
    return error;
}
