/*
 * One run of `trace`. Calls come through BPF where that is permitted, and else through ptrace.
 * Faults and tracepoints are the samples of a live session.
 */
#pragma once

#include "pipeline/live/request.h"
#include "pipeline/trace/sample_teller.h"

enum trace_wish {
    TRACE_GO_ON,
    TRACE_ENOUGH,    /* as at the end of a duration, a command is ended too */
    TRACE_NO_OUTPUT, /* the command goes on */
};

struct trace_request {
    struct record_request samples; /* has the target, checked; and perhaps no events */
    const struct arch *arch;
    bool wanted[SYSCALL_LIMIT];
    bool wanted_elsewhere[SYSCALL_LIMIT]; /* of those, also on other CPUs than the target's */
    bool omits_calls;
    bool only_totals; /* the kernel may keep them, and then the sink gets no calls */
    bool with_stacks;
    bool prints_as_kernel; /* see sample_teller.h */
    bool is_verbose;       /* shows the verifier's log, if it refuses */
    struct trace_sink sink;

    /* Just before the start. `child` is the command's process, or 0. */
    void (*begin)(void *context, u64 time, i32 child);
    /* Now and then, once the sink has had all that happened before `time`. */
    enum trace_wish (*flush)(void *context, u64 time);
    void *context;
};

struct trace_result {
    syscall_totals totals; /* the caller deinits them */
    u64 lost;
    int exit_code;
};

struct error *trace_run(struct trace_request *request, const struct diag *diag,
                        struct trace_result *result) MUST_CHECK;
