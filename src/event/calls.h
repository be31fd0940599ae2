/* The calls that `ferv calls` has timed. The values of the enums are part of the file format. */
#pragma once

#include "base/buffer.h"

#define MOST_TIMED_FUNCTIONS 256

/* Beside each, what a call's `end` then is. */
enum call_end {
    CALL_RETURNED,
    CALL_THROWN,  /* left by an exception, a longjmp or a panic: when that was caught, or else began
                   */
    CALL_OPEN,    /* the end of its thread, or of the recording */
    CALL_JUMPED,  /* its tail jump, after which it was not seen again */
    CALL_UNWOUND, /* as CALL_THROWN, at a time that is unknown: its start */
    CALL_UNSEEN,  /* no probe watched its way out: its start */
    CALL_END_COUNT,
};

struct call {
    u64 start, end;
    i32 pid, tid; /* the thread that began it */
    u32 caller;
    u16 function;
    u8 how; /* an `enum call_end` */
};

typedef VEC(struct call) call_list;

static inline u64 call_length(const struct call *call)
{
    return call->end - call->start;
}

static inline bool call_is_timed(const struct call *call)
{
    return call->how <= CALL_THROWN;
}

enum probe_method {
    PROBES_NONE,
    PROBES_UPROBES,
    PROBES_BREAKPOINTS,
};

/* Why there was a time in which calls were not counted. */
enum blind_reason {
    BLIND_LATE,  /* code was loaded, and had no probes yet */
    BLIND_FLOOD, /* they were taken out, as they cost too much */
    BLIND_LOST,  /* a ring was full */
    BLIND_LIMIT, /* the recording had as many calls as it may */
    BLIND_REASON_COUNT,
};

struct timed_function {
    const char *symbol; /* without the marks of a compiler's copies */
    const char *dso;
    u64 cost;         /* of one call's probes, in nanoseconds */
    u64 cost_inside;  /* the part of that which lies in the call's length */
    bool is_dropped;  /* a better match was loaded later */
    bool is_of_tasks; /* its calls run in goroutines, which share threads and change them */
};

struct call_site {
    const char *symbol, *file; /* each is empty if unknown */
    u32 line;
    u64 address; /* that the call returns to */
};

/* A zeroed one is empty. It owns no strings. */
struct call_log {
    enum probe_method method;
    u64 blind[BLIND_REASON_COUNT]; /* nanoseconds */
    VEC(struct timed_function) functions;
    VEC(const char *) missing;  /* the names that no function had */
    VEC(const char *) warnings; /* sentences */
    VEC(struct call_site) callers;
    buffer packed; /* when reading; see calls_unpack() */
};

static inline void call_log_deinit(struct call_log *log)
{
    vec_deinit(&log->functions);
    vec_deinit(&log->missing);
    vec_deinit(&log->warnings);
    vec_deinit(&log->callers);
    buffer_deinit(&log->packed);
}
