/*
 * The BPF programs of `trace`, on the raw tracepoints sys_enter, sys_exit and those of fork and
 * exit. A thread is followed if it is in `tasks`, which it joins by matching a seed or by being
 * started by one that is there. Totals are kept in the kernel, so that they are exact at any rate.
 */
#pragma once

#include "capture/bpf/bpf.h"
#include "capture/syscall_event.h"

/* A seed's key is a pid, or this plus a tid. Its value is 0, or one more than the call to start at.
 */
#define SEED_OF_THREAD 0x80000000
#define SAVED_WORDS 16

struct task_entry {
    u64 start;
    u64 call; /* the number plus one, or 0 outside a call */
    u64 paths[SYSCALL_PATHS];
    u32 tid, pid;
};

struct call_entry {
    u8 is_wanted;
    u8 paths[SYSCALL_PATHS]; /* each is one more than the word of the saved registers, or 0 */
    u8 unused;
};

/* In the ring. That of a call with no path ends before them. */
struct ring_event {
    u64 step, time, task;
    u32 tid, pid;
    u64 number;
    i64 result;
    char comm[COMM_SIZE];
    u64 saved[SAVED_WORDS];
    i64 path_sizes[SYSCALL_PATHS]; /* not above 0 if it could not be read */
    char paths[SYSCALL_PATHS][SYSCALL_PATH_SIZE];
};

struct syscall_programs {
    const struct arch *arch;
    int tasks, seeds, calls, lost;
    int totals, ring;     /* each is -1 if it is not wanted */
    i32 own_pid;          /* if not 0, every other process is followed */
    u64 pid_namespace[2]; /* its device and inode; 0 for the first one */
};

void syscall_program_enter(struct bpf_code *code, const struct syscall_programs *programs);
void syscall_program_exit(struct bpf_code *code, const struct syscall_programs *programs);
void syscall_program_fork(struct bpf_code *code, const struct syscall_programs *programs);
void syscall_program_end(struct bpf_code *code, const struct syscall_programs *programs);
