#include "pipeline/live/tracing.h"

#include "base/clock.h"
#include "capture/bpf/syscall_probe.h"
#include "pipeline/live/stopped_calls.h"

#define PUMP_INTERVAL (10 * MILLISECOND)

struct tracing {
    struct trace_request *request;
    struct supervisor supervisor;
    struct syscall_probe probe;
    struct stopped_calls stopped;
    bool has_probe, has_tracer;
};

/* Returns why it cannot be opened, for the caller to free; or NULL. */
static char *open_probe(struct tracing *tracing, const struct diag *diag)
{
    const struct trace_request *request = tracing->request;
    struct error *error = syscall_probe_open(
        &tracing->probe, &(struct syscall_probe_setup){.arch = request->arch,
                                                       .target = &request->target,
                                                       .sink = &request->sink,
                                                       .child = tracing->supervisor.child,
                                                       .wanted = request->wanted,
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
    AUTO_FREE char *refusal = request->with_stacks ? NULL : open_probe(tracing, diag);
    if (tracing->has_probe)
        return NULL;
    if (target_is_cpu_wide(&request->target))
        return error_remedy(error_new("cannot trace the whole system: %s",
                                      refusal ? refusal : "stacks need ptrace"),
                            "Give a command, or -p PID.");
    diag_note(diag, "tracing with ptrace, which is slower, as %s",
              refusal ? refusal : "stacks need it");
    tracing->has_tracer = true;
    return stopped_calls_open(&tracing->stopped,
                              &(struct stopped_calls_setup){.arch = request->arch,
                                                            .supervisor = &tracing->supervisor,
                                                            .wanted = request->wanted,
                                                            .sink = request->sink,
                                                            .with_stacks = request->with_stacks,
                                                            .diag = diag});
}

static struct error *run(struct tracing *tracing, const struct diag *diag,
                         struct trace_result *result)
{
    struct trace_request *request = tracing->request;
    struct supervisor *supervisor = &tracing->supervisor;
    TRY(supervisor_fork(supervisor, request->keeps_stdout));
    TRY(open_source(tracing, diag));
    TRY(supervisor_start(supervisor, 0));
    for (bool goes_on = true; goes_on && !supervisor->reason;
         goes_on = request->flush(request->sink.context)) {
        for (u64 until = clock_now() + PUMP_INTERVAL; !supervisor->reason && clock_now() < until;)
            supervisor_wait(supervisor, -1, until);
        if (tracing->has_probe)
            syscall_probe_pump(&tracing->probe);
    }
    if (!supervisor->reason && supervisor->child)
        diag_warn(diag,
                  "tracing has stopped, as its output cannot be written, but the command goes on");
    tracer_mute(&tracing->stopped.tracer);
    if (tracing->has_probe) {
        syscall_probe_stop(&tracing->probe);
        syscall_probe_pump(&tracing->probe);
        syscall_probe_read_totals(&tracing->probe, &result->totals);
        result->lost = syscall_probe_count_lost(&tracing->probe);
    }
    supervisor_end_command(supervisor);
    return NULL;
}

struct error *trace_run(struct trace_request *request, const struct diag *diag,
                        struct trace_result *result)
{
    AUTO_FREE struct tracing *tracing = xzalloc(1, sizeof(*tracing));
    tracing->request = request;
    supervisor_init(&tracing->supervisor, &request->target, diag);
    struct error *error = run(tracing, diag, result);
    supervisor_deinit(&tracing->supervisor);
    if (tracing->has_probe)
        syscall_probe_close(&tracing->probe);
    if (tracing->has_tracer)
        stopped_calls_close(&tracing->stopped);
    result->exit_code = supervisor_exit_code(&tracing->supervisor);
    return error;
}
