/* The part of syscall_event.h that programs in the kernel share, and so needs no C library. */
#pragma once

#include "arch/syscalls.h"

#define SYSCALL_PATHS 2
#define SYSCALL_PATH_SIZE 512
#define COMM_SIZE 16
#define SQUARE_SHIFT 8
#define LAST_ERRNO 4095

enum syscall_step {
    SYSCALL_ENTERED,
    SYSCALL_RETURNED,
    SYSCALL_FORKED, /* `task` is the new one */
};

/* One thread's calls of one kind. */
struct syscall_total {
    struct syscall_total_key {
        i32 tid;
        u32 number;
    } key;
    u64 calls, errors, total, shortest, longest;
    u64 squares; /* of the times in units of 2 to the SQUARE_SHIFT nanoseconds */
    char comm[COMM_SIZE];
};
