#include "pipeline/live/tracing.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/bpf/syscall_probe.h"
#include "event/tracefs.h"
#include "pipeline/live/session.h"
#include "pipeline/live/stopped_calls.h"

#define PUMP_INTERVAL (10 * MILLISECOND)

struct tracing {
    struct trace_request *request;
    struct live_session session; /* if there are no events, only its supervisor is used */
    struct sample_teller teller;
    struct syscall_probe probe;
    struct stopped_calls stopped;
    int cgroup;
    enum trace_wish wish;
    bool has_probe, has_tracer, has_samples;
};

/* Returns why it cannot be opened, for the caller to free; or NULL. */
static char *open_probe(struct tracing *tracing, const struct diag *diag)
{
    const struct trace_request *request = tracing->request;
    struct error *error = syscall_probe_open(
        &tracing->probe,
        &(struct syscall_probe_setup){.arch = request->arch,
                                      .target = &request->samples.target,
                                      .sink = &request->sink.calls,
                                      .child = tracing->session.supervisor.child,
                                      .wanted = request->wanted,
                                      .wanted_elsewhere = request->wanted_elsewhere,
                                      .cgroup = tracing->cgroup,
                                      .only_totals = request->only_totals});
    if ((tracing->has_probe = !error))
        return NULL;
    bpf_unit_explain(&tracing->probe.unit, error, diag, request->is_verbose);
    char *refusal = TAKE(error->message);
    error_destroy(error);
    syscall_probe_close(&tracing->probe);
    return refusal;
}

static struct error *open_source(struct tracing *tracing, const struct diag *diag)
{
    const struct trace_request *request = tracing->request;
    const struct target *target = &request->samples.target;
    if (target->cgroup)
        TRY(target_open_cgroup(target, &tracing->cgroup));
    AUTO_FREE char *refusal = request->with_stacks ? NULL : open_probe(tracing, diag);
    if (tracing->has_probe)
        return NULL;
    if (target_is_cpu_wide(target) || target->cpus.count || target->cgroup)
        return error_remedy(error_new("cannot trace %s: %s",
                                      target->cgroup       ? "a cgroup"
                                      : target->cpus.count ? "CPUs"
                                                           : "the whole system",
                                      refusal ? refusal : "stacks need ptrace"),
                            "Give a command, or -p PID.");
    diag_note(diag, "tracing with ptrace, which is slower, as %s",
              refusal ? refusal : "stacks need it");
    tracing->has_tracer = true;
    return stopped_calls_open(
        &tracing->stopped, &(struct stopped_calls_setup){.arch = request->arch,
                                                         .supervisor = &tracing->session.supervisor,
                                                         .wanted = request->wanted,
                                                         .sink = request->sink.calls,
                                                         .with_stacks = request->with_stacks,
                                                         .diag = diag});
}

static void take_record(void *context, struct record *record)
{
    struct tracing *tracing = context;
    struct machine *machine = &tracing->session.observer.live.machine;
    if (record->type == PERF_RECORD_SAMPLE && record->pid != getpid())
        sample_teller_add(&tracing->teller, machine_thread(machine, record->pid, record->tid),
                          record);
}

static void pass_on(void *context, u64 now)
{
    struct tracing *tracing = context;
    if (tracing->has_probe)
        syscall_probe_pump(&tracing->probe);
    tracing->wish = tracing->request->flush(tracing->request->context, now);
    if (tracing->wish == TRACE_ENOUGH)
        tracing->session.supervisor.deadline = now;
}

static struct error *open_samples(struct tracing *tracing)
{
    struct trace_request *request = tracing->request;
    struct live_session *session = &tracing->session;
    AUTO_BUFFER formats = {0};
    TRY(live_session_settle(session));
    tracefs_describe(&request->samples.events, &formats);
    sample_teller_init(&tracing->teller, &(struct sample_teller_setup){
                                             .events = &request->samples.events,
                                             .tracing_data = &formats,
                                             .machine = &session->observer.live.machine,
                                             .arch = request->arch,
                                             .sink = request->sink,
                                             .prints_as_kernel = request->prints_as_kernel});
    tracing->has_samples = true;
    TRY(live_session_open(session, &(struct record_sink){take_record, tracing}));
    run_loop_add(&session->loop, (struct chore){.run = pass_on,
                                                .context = tracing,
                                                .due = clock_now() + PUMP_INTERVAL,
                                                .interval = PUMP_INTERVAL,
                                                .needs_all_records = true});
    live_session_describe(session);
    return NULL;
}

static void take_turn(struct tracing *tracing)
{
    struct supervisor *supervisor = &tracing->session.supervisor;
    if (tracing->has_samples) {
        run_loop_turn(&tracing->session.loop, -1, UINT64_MAX);
        return;
    }
    for (u64 until = clock_now() + PUMP_INTERVAL; !supervisor->reason && clock_now() < until;)
        supervisor_wait(supervisor, -1, until);
    pass_on(tracing, clock_now());
}

static void stop(struct tracing *tracing, struct trace_result *result)
{
    tracer_mute(&tracing->stopped.tracer);
    if (tracing->has_probe) {
        syscall_probe_stop(&tracing->probe);
        syscall_probe_pump(&tracing->probe);
        syscall_probe_read_totals(&tracing->probe, &result->totals);
        result->lost = syscall_probe_count_lost(&tracing->probe);
    }
    if (tracing->has_samples) {
        live_session_stop(&tracing->session);
        result->lost += tally_lost(&tracing->session.observer.tally);
    }
}

static struct error *run(struct tracing *tracing, const struct diag *diag,
                         struct trace_result *result)
{
    struct trace_request *request = tracing->request;
    struct supervisor *supervisor = &tracing->session.supervisor;
    TRY(request->samples.events.events.count
            ? open_samples(tracing)
            : supervisor_fork(supervisor, request->samples.keeps_stdout));
    if (!request->omits_calls)
        TRY(open_source(tracing, diag));
    request->begin(request->context, clock_now(), supervisor->child);
    TRY(tracing->has_samples ? live_session_start(&tracing->session, NULL, NULL)
                             : supervisor_start(supervisor, 0));
    while (!supervisor->reason && tracing->wish != TRACE_NO_OUTPUT)
        take_turn(tracing);
    if (!supervisor->reason && supervisor->child)
        diag_warn(diag,
                  "tracing has stopped, as its output cannot be written, but the command goes on");
    stop(tracing, result);
    supervisor_end_command(supervisor);
    return NULL;
}

struct error *trace_run(struct trace_request *request, const struct diag *diag,
                        struct trace_result *result)
{
    AUTO_FREE struct tracing *tracing = xzalloc(1, sizeof(*tracing));
    tracing->request = request;
    tracing->cgroup = -1;
    live_session_init(&tracing->session, &request->samples, &request->samples.target, diag);
    struct error *error = run(tracing, diag, result);
    if (tracing->has_samples)
        sample_teller_deinit(&tracing->teller);
    live_session_deinit(&tracing->session);
    if (tracing->has_probe)
        syscall_probe_close(&tracing->probe);
    if (tracing->has_tracer)
        stopped_calls_close(&tracing->stopped);
    fd_close(&tracing->cgroup);
    result->exit_code = supervisor_exit_code(&tracing->session.supervisor);
    return error;
}
