/* System calls through ptrace, which stops a thread twice for each, and so can also give its stack.
 */
#pragma once

#include "capture/ptrace/tracer.h"
#include "capture/syscall_event.h"
#include "pipeline/live/live_stream.h"
#include "profile/symbolizer.h"

/* Set the first four, with the tracer's arch and supervisor, and leave the rest zero. */
struct stopped_calls {
    struct tracer tracer;
    const bool *wanted; /* by number */
    struct syscall_sink sink;
    bool with_stacks;

    struct permits permits;
    struct debug_search search;
    struct live_stream stream;
    struct locations locations;
    struct symbolizer symbolizer;
    struct idmap mapped; /* processes whose maps are up to date */
    stack_frames frames;
    VEC(const char *) names;
};

/* It must stay where it is. Close it also after a failure, once the supervisor has finished. */
struct error *stopped_calls_open(struct stopped_calls *calls, const struct diag *diag) MUST_CHECK;
void stopped_calls_close(struct stopped_calls *calls);
