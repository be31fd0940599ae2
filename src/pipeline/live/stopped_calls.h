/* System calls through ptrace, which stops a thread twice for each, and so can also give its stack.
 */
#pragma once

#include "capture/ptrace/tracer.h"
#include "capture/syscall_event.h"
#include "pipeline/live/live_machine.h"
#include "pipeline/trace/stack_names.h"

struct stopped_calls_setup {
    const struct arch *arch;
    struct supervisor *supervisor;
    const bool *wanted; /* by number */
    struct syscall_sink sink;
    bool with_stacks;
    const struct diag *diag;
};

struct stopped_calls {
    struct stopped_calls_setup setup;
    struct tracer tracer;
    struct permits permits;
    struct debug_search search;
    struct live_machine live;
    struct stack_names stack;
    struct idmap mapped; /* processes whose maps are up to date */
};

/* It must stay where it is. Close it also after a failure, once the supervisor has finished. */
struct error *stopped_calls_open(struct stopped_calls *calls,
                                 const struct stopped_calls_setup *setup) MUST_CHECK;
void stopped_calls_close(struct stopped_calls *calls);
