/* What the two sources of `trace` report. */
#pragma once

#include "base/vec.h"
#include "capture/syscall_total.h"

struct syscall_event {
    enum syscall_step step;
    u64 time;
    u64 task; /* tells a thread from all others, even before its id is known; may be 0 */
    i32 pid, tid;
    i32 cpu; /* ptrace does not know it */
    char comm[COMM_SIZE];
    u32 number;
    u64 arguments[SYSCALL_ARGUMENTS];
    i64 result;
    const char
        *paths[SYSCALL_PATHS]; /* of its path arguments in order; NULL if they could not be read */
    bool is_stopped;           /* so /proc shows its descriptors as the call sees them */
    const char *const *stack;  /* names from the leaf up, ending in NULL; or NULL */
};

typedef VEC(struct syscall_total) syscall_totals;

struct syscall_sink {
    void (*add)(void *context, const struct syscall_event *event);
    void *context;
};

/* The places of a call's path arguments; SYSCALL_ARGUMENTS where it has no more. */
static inline void syscall_find_paths(const struct syscall *call, unsigned places[SYSCALL_PATHS])
{
    places[0] = places[1] = SYSCALL_ARGUMENTS;
    for (unsigned i = 0, found = 0; i < SYSCALL_ARGUMENTS && found < SYSCALL_PATHS; i++)
        if (syscall_argument(call, i, NULL) == 'P')
            places[found++] = i;
}
