/*
 * Finds what can end a live thread's wait: its timeout, the thread that holds its lock, or the
 * process at the other end of its descriptor. Where the scheduler does not say who woke a thread, a
 * reader infers it from these.
 *
 * What is read from the target counts only if the wait lasted until then, or if an earlier reading
 * of that descriptor found the same thing.
 */
#pragma once

#include "capture/wakers/links.h"

/* A zeroed one says nothing. */
struct wait_clues {
    enum medium medium;
    struct ending ending; /* the likely one */
    u64 read_time;        /* of those two; 0 if they hold for any time */
    u64 timeout;          /* from the wait's start, or 0 */
    u64 deadline;         /* or 0 */
    u64 timeout_read_time;
};

struct descriptor_memory {
    struct {
        i32 pid, fd;
    } key;
    struct link link;
    u64 time;
};

struct clue_finder {
    struct links links;
    TABLE(struct descriptor_memory) descriptors;
    i32_vec fds;
};

void clue_finder_init(struct clue_finder *finder, const struct machine *machine,
                      struct clock clock);
void clue_finder_deinit(struct clue_finder *finder);

struct wait_clues clue_finder_look(struct clue_finder *finder, i32 pid, i32 tid,
                                   const struct wait_cause *cause, const u64 *arguments);

/* Drops what was read too late for a wait that ended at `end`. */
void wait_clues_settle(struct wait_clues *clues, u64 end);
/* How a wait with these clues ended, given what its interval already says. */
struct ending wait_clues_ending(const struct wait_clues *clues, const struct interval *interval);
