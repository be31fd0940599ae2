/* System calls through BPF, which takes privilege and Linux 5.8. It leaves nothing in the kernel.
 */
#pragma once

#include "capture/bpf/syscall_programs.h"
#include "capture/process/target.h"

struct syscall_probe {
    struct syscall_programs programs;
    int links[4];
    u64 *consumed;      /* the ring's first page */
    const u8 *produced; /* its second, and then the data twice over */
};

struct syscall_probe_setup {
    const struct arch *arch;
    const struct target *target;
    i32 child;          /* the command, held before exec */
    const bool *wanted; /* by number */
    bool only_totals;
};

/* Returns an errno. Close it also after a failure. */
int syscall_probe_open(struct syscall_probe *probe, const struct syscall_probe_setup *setup);
void syscall_probe_stop(struct syscall_probe *probe);
void syscall_probe_close(struct syscall_probe *probe);

/* Passes on what is in the ring. Nothing wakes its reader, who should come every few milliseconds.
 */
void syscall_probe_pump(struct syscall_probe *probe, const struct syscall_sink *sink);
void syscall_probe_read_totals(const struct syscall_probe *probe, syscall_totals *totals);
u64 syscall_probe_count_lost(const struct syscall_probe *probe);
