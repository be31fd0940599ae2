/* Joins each system call's entry to its return, and adds them up. */
#pragma once

#include "analysis/waits/descriptors.h"
#include "analysis/waits/trace_filter.h"

struct finished_call {
    struct syscall_event entry;           /* its paths and stack point into this struct's own */
    const struct syscall *call;           /* NULL if unknown */
    const char *files[SYSCALL_ARGUMENTS]; /* what its descriptors stood for, or NULL */
    bool has_returned;
    u64 duration;
    i64 result;

    bool is_open, is_shown;
    char paths[SYSCALL_PATHS][SYSCALL_PATH_SIZE];
    VEC(const char *) stack;
};

/* How often one thread's calls of one kind have failed in one way. */
struct errno_total {
    struct {
        struct syscall_total_key call;
        u32 error;
    } key;
    u64 count;
};

typedef void syscall_handler(void *context, const struct finished_call *call);

struct syscall_log {
    const struct arch *arch;
    const bool *shown;
    const struct trace_filter *filter;
    syscall_handler *on_call;
    void *context;

    const struct syscall *calls[SYSCALL_LIMIT];
    struct descriptors descriptors;
    struct idmap pending; /* by tid */
    TABLE(struct syscall_total) totals;
    TABLE(struct errno_total) errnos;
};

/* `shown` is by call number. It and `filter` must outlive the log. `on_call` may be NULL. */
void syscall_log_init(struct syscall_log *log, const struct arch *arch, const bool *shown,
                      const struct trace_filter *filter, syscall_handler *on_call, void *context);
void syscall_log_deinit(struct syscall_log *log);

void syscall_log_add(struct syscall_log *log, const struct syscall_event *event);
/* Passes on the calls that have not returned. */
void syscall_log_finish(struct syscall_log *log);
/* Makes `totals` and the log's failures those of one thread, which has this name and the id 0. */
void syscall_log_merge_threads(struct syscall_log *log, syscall_totals *totals, const char *name);

static inline bool result_is_error(i64 result)
{
    return result < 0 && result >= -LAST_ERRNO;
}
