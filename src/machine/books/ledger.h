/*
 * Keeps, for each thread, what its samples stand for and how long it ran, so that the books can say
 * whose time is missing. Without switch records the second is unknown, and the time of short
 * threads is shared among commands by their lifetimes. It has no clock of its own.
 */
#pragma once

#include "event/tally.h"
#include "machine/books/balance.h"
#include "machine/machine.h"

struct ledger_setup {
    const struct machine *machine;
    u32 events;       /* so many of the first measure CPU time: one, or a hybrid CPU's parts */
    bool counts_time; /* else cycles */
    enum kernel_sampling kernel;
    bool has_switches;
    u64 period; /* in time */
    u32 cpus;
};

struct ledger;

struct ledger *ledger_create(const struct ledger_setup *setup, u64 time);
void ledger_destroy(struct ledger *ledger);

/* Show it every record, and each thread's running, before the machine applies it. */
void ledger_add(struct ledger *ledger, const struct record *record);
/* A stretch of a thread's life in which its state was not known. */
void ledger_add_unknown(struct ledger *ledger, i32 pid, i32 tid, u64 time);
/* The event has been read, and its samples so far have been added. The figures are totals. */
void ledger_add_account(struct ledger *ledger, const struct event_account *account,
                        const struct tally *tally);

/* Whether there has been an account since it was last closed. */
bool ledger_can_close(const struct ledger *ledger);
/* Completes `books`, which holds the privileged programs. The next books start from here. */
void ledger_close(struct ledger *ledger, const struct target_time *target, u64 time,
                  struct books *books);
