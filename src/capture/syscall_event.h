/* What the two sources of `trace` report. */
#pragma once

#include "arch/syscalls.h"
#include "base/vec.h"

#define SYSCALL_PATHS 2
#define SYSCALL_PATH_SIZE 512
#define COMM_SIZE 16

enum syscall_step {
    SYSCALL_ENTERED,
    SYSCALL_RETURNED,
    SYSCALL_FORKED, /* `task` is the new one */
};

struct syscall_event {
    enum syscall_step step;
    u64 time;
    u64 task; /* tells a thread from all others, even before its id is known; may be 0 */
    i32 pid, tid;
    char comm[COMM_SIZE];
    u32 number;
    u64 arguments[SYSCALL_ARGUMENTS];
    i64 result;
    const char
        *paths[SYSCALL_PATHS]; /* of its path arguments in order; NULL if they could not be read */
    bool is_stopped;           /* so /proc shows its descriptors as the call sees them */
    const char *const *stack;  /* names from the leaf up, ending in NULL; or NULL */
};

/* One thread's calls of one kind. Its layout is also that of a BPF map's entries. */
struct syscall_total {
    struct {
        i32 tid;
        u32 number;
    } key;
    u64 calls, errors, total, shortest, longest;
    u64 squares; /* of the times in units of 2 to the SQUARE_SHIFT nanoseconds */
    char comm[COMM_SIZE];
};

#define SQUARE_SHIFT 8
#define LAST_ERRNO 4095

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
