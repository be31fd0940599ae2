/*
 * Sets the samples against the kernel's figures, and gives the difference to its causes. Each cause
 * takes no more than there is evidence for, so that time which a hypervisor stole, and which the
 * events count but the process's clock does not, is no gap.
 *
 *     |<------------------------ the process's clock -------------------------->|
 *     |<----------------------- the events followed it ----------->| privileged,|
 *     |<------------- the event ran ----------------->| no counter | switches   |
 *     | sampled | lost | throttled | kernel | short   |            | and exits  |
 */
#pragma once

#include "machine/books/books.h"

/* What reading the sampling event gives, over all threads and CPUs. */
struct event_account {
    u64 count;
    u64 ran;    /* the time for which it counted */
    u64 missed; /* and that in which it should have, but had no counter */
    u64 unripe; /* of `ran`, the part on threads and CPUs that have yet to run for one period */
};

enum kernel_sampling {
    KERNEL_SAMPLED,
    KERNEL_REFUSED,
    KERNEL_UNWANTED,
};

/* The target's CPU time, from its own clocks. */
struct target_time {
    u64 user, kernel;
    bool is_whole; /* it covers all that was sampled and no more, but for children that it left */
};

struct balance_facts {
    bool counts_time; /* else cycles */
    enum kernel_sampling kernel;
    struct event_account account;
    u64 samples, periods; /* their sum */
    u64 lost, throttled_time;
    u64 most_in_tails; /* that threads can have run since their last samples */
    u64 surplus;       /* what earlier books have had as a gap, and later samples made up for */
    bool has_privileged;
    u64 privileged_time; /* as far as it was seen */
    struct target_time target;
};

/* Sets `cpu_time`, `sampled_time` and `unsampled`. */
void balance(const struct balance_facts *facts, struct books *books);
/* Whether a cause has so much that it needs a warning. */
bool balance_warns(const struct books *books, enum gap_cause cause);
/*
 * Beside such a cause the smaller ones have rows too, so that shares are of all the CPU time. A
 * privileged program always has one.
 */
bool balance_has_row(const struct books *books, enum gap_cause cause);
