/*
 * Stands between any source and any sink. It keeps the machine current, walks stacks for the
 * source, and follows thread time. The sink gets each record after the machine has applied it.
 */
#pragma once

#include "event/tally.h"
#include "pipeline/live/bookkeeper.h"
#include "pipeline/live/live_machine.h"
#include "pipeline/live/waits.h"

struct observer_setup {
    const struct target *target;
    const struct sampling *sampling;
    u32 event_count; /* the user's; samples of waiting have this number */
    const struct arch *arch;
    const struct debug_search *search;
    const struct permits *permits;
    const struct diag *diag;
    struct record_sink sink;
};

struct observer {
    struct observer_setup setup;
    struct live_machine live;
    struct waits *waits;                /* NULL unless waiting is recorded */
    struct thread_totals thread_totals; /* once it has finished */
    struct tally tally;
    struct bookkeeper bookkeeper; /* for the session's owner to start and close */
    /* May be set, to correct a sample's registers before it is unwound. */
    void (*mend)(void *context, struct record *record, u64 register_mask);
    void *mend_context;
    bool has_recovered; /* from a loss of the side band, since the records last caught up */
};

/* It must stay where it is. */
void observer_init(struct observer *observer, const struct observer_setup *setup);
void observer_deinit(struct observer *observer);

/* What a source hands its records to. */
struct source_sink observer_sink(struct observer *observer);

/* Describes the target's processes that are already running. */
void observer_describe_target(struct observer *observer);
/* Sampling is on, or will be from the command's exec. */
void observer_start(struct observer *observer);
/* Sampling is about to be turned on again: what the source tells of that counts already. */
void observer_resume(struct observer *observer);
/* Sampling was turned off at `time`, and the source has handed over all. Sets `thread_totals`. */
void observer_pause(struct observer *observer, u64 time);
/* After each pump of the source. */
void observer_work(struct observer *observer);
/* For a live view; see waits_hand_over(). It does nothing unless waiting is recorded. */
void observer_hand_over_waits(struct observer *observer);
/* Sampling ended at `time`, and the source has handed over all. */
void observer_finish(struct observer *observer, u64 time);
/* Forgets all processes and files, and describes the running ones anew. Not with waiting. */
void observer_renew(struct observer *observer);
