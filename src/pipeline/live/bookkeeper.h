/*
 * Keeps the books of a live session. Whole CPUs have none: their events never start anew, and the
 * kernel has no other figure to set them against. Nor has the ptrace sampler, whose periods are the
 * kernel's figures. A zeroed one does nothing.
 */
#pragma once

#include "capture/process/exec_watch.h"
#include "capture/process/spawners.h"
#include "machine/books/ledger.h"
#include "pipeline/live/request.h"

struct bookkeeper {
    struct ledger *ledger;
    struct exec_watch watch;
    struct spawners spawners;
    const struct supervisor *supervisor;
    bool covers_command; /* from its exec, on all cores */
    bool is_paused;
    /* May be set, where the books are of a part of the run: the target's CPU time in that part. */
    const struct target_time *time_of_part;
};

/* Once the request's source is open, and before its command is let go. */
void bookkeeper_start(struct bookkeeper *keeper, const struct record_request *request,
                      const struct supervisor *supervisor, const struct machine *machine);
void bookkeeper_deinit(struct bookkeeper *keeper);

/* Before the machine applies it. */
void bookkeeper_add(struct bookkeeper *keeper, const struct record *record);
/* Fills empty `books` with what has happened since the last call, if the events have been read. */
bool bookkeeper_close(struct bookkeeper *keeper, struct books *books);
