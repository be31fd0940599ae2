/* System calls through BPF, which takes privilege and Linux 5.8. It leaves nothing in the kernel.
 */
#pragma once

#include "capture/bpf/bpf_unit.h"
#include "capture/process/target.h"
#include "capture/syscall_event.h"

#define SYSCALL_PROGRAMS 4

struct syscall_probe {
    const struct arch *arch;
    const struct syscall_sink *sink;
    struct bpf_unit unit;
    struct bpf_link *links[SYSCALL_PROGRAMS];
    struct ring_buffer *ring; /* NULL if the kernel keeps totals */
    size_t pumped;            /* bytes, in this pump */
};

struct syscall_probe_setup {
    const struct arch *arch;
    const struct target *target;
    const struct syscall_sink *sink;
    i32 child;                    /* the command, held before exec */
    const bool *wanted;           /* by number */
    const bool *wanted_elsewhere; /* than on the target's CPUs */
    int cgroup;                   /* the target's, if it has one */
    bool only_totals;
};

/*
 * The error's message is part of a sentence. Close it also after a failure. Neither the probe nor
 * the sink may move while it is open.
 */
struct error *syscall_probe_open(struct syscall_probe *probe,
                                 const struct syscall_probe_setup *setup) MUST_CHECK;
void syscall_probe_stop(struct syscall_probe *probe);
void syscall_probe_close(struct syscall_probe *probe);

/* Passes on what is in the ring. Nothing wakes its reader, who should come every few milliseconds.
 */
void syscall_probe_pump(struct syscall_probe *probe);
void syscall_probe_read_totals(const struct syscall_probe *probe, syscall_totals *totals);
u64 syscall_probe_count_lost(const struct syscall_probe *probe);
