/* One run of `trace`: through BPF where that is permitted, and else through ptrace. */
#pragma once

#include "base/diag.h"
#include "capture/process/target.h"
#include "capture/syscall_event.h"

struct trace_request {
    struct target target; /* checked */
    const struct arch *arch;
    bool wanted[SYSCALL_LIMIT];
    bool only_totals; /* the kernel may keep them, and then the sink gets nothing */
    bool with_stacks;
    bool keeps_stdout; /* the command's output goes to standard error */
    struct syscall_sink sink;
    bool (*flush)(
        void *context); /* called now and then with the sink's context; false stops the run */
    bool is_verbose;    /* shows the verifier's log, if it refuses */
};

struct trace_result {
    syscall_totals totals; /* the caller deinits them */
    u64 lost;
    int exit_code;
};

struct error *trace_run(struct trace_request *request, const struct diag *diag,
                        struct trace_result *result) MUST_CHECK;
