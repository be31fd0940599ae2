/* Why a thread is blocked, as the made-up function that ends its stack. */
#pragma once

#include "base/strpool.h"
#include "capture/process/snapshot.h"
#include "capture/process/thread_state.h"
#include "machine/machine.h"

struct wait_cause {
    const struct syscall *call; /* NULL if unknown, or outside one */
    bool is_page_fault;
    u64 arguments[SYSCALL_ARGUMENTS];
};

/* The registers do not keep the call's number on every architecture, so the kernel's frames tell.
 */
struct wait_cause wait_cause_of_sample(struct machine *machine, const struct arch *arch,
                                       const struct record *record, u64 registers);
struct wait_cause wait_cause_of_state(const struct arch *arch, const struct thread_state *state);

/* The futex that it waits on, or 0. */
u64 wait_cause_address(const struct wait_cause *cause);

/* Set the first two and leave the rest zero. */
struct wait_labels {
    const struct machine *machine;
    struct record_sink sink; /* gets a KSYMBOL record for each new label */
    struct strpool names;
};

/* These give the label's address. */
u64 wait_label_named(struct wait_labels *labels, const char *name, u64 time);
u64 wait_label_of(struct wait_labels *labels, const struct wait_cause *cause, bool is_estimate,
                  u64 time);
