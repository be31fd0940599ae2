/* What bpf/trace.bpf.c and syscall_probe.c both read. */
#pragma once

#include "capture/syscall_total.h"

/* A seed's key is a pid, or this plus a tid. Its value is 0, or one more than the first call. */
#define SEED_OF_THREAD 0x80000000
#define SAVED_WORDS 16
#define SYSCALL_RING_SIZE (32 * MIB)

struct syscall_settings {
    u64 namespace_device, namespace_inode; /* of ferv's pid namespace; 0 for the first one */
    u32 own_pid;                           /* if not 0, every other process is followed */
    u8 mode, mode_of_32_bit_code;          /* as in `struct saved_registers` */
    bool has_cpus, has_cgroup;             /* there are `cpus` and `cgroup` */
    bool only_totals;                      /* there is `totals`, and no `ring` */
};

struct call_entry {
    u8 is_wanted;
    u8 paths[SYSCALL_PATHS]; /* each is one more than the word of the saved registers, or 0 */
    u8 is_wanted_elsewhere;  /* than on `cpus` */
};

/* In the ring. That of a call with no path ends before `path_sizes`. */
struct ring_event {
    u64 step, time, task;
    u32 tid, pid;
    u32 number, cpu;
    i64 result;
    char comm[COMM_SIZE];
    u64 saved[SAVED_WORDS];
    i64 path_sizes[SYSCALL_PATHS]; /* not above 0 if it could not be read */
    char paths[SYSCALL_PATHS][SYSCALL_PATH_SIZE];
};
