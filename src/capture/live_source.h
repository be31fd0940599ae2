/*
 * A source of live records: the kernel's rings, ptrace or the heap library. It hands records to its
 * sink in time order, and knows nothing else of who takes them. All calls come from one thread.
 */
#pragma once

#include "base/diag.h"
#include "base/error.h"
#include "capture/permits.h"
#include "capture/process/supervisor.h"
#include "capture/process/thread_state.h"
#include "capture/sampling.h"
#include "event/tally.h"
#include "machine/books/balance.h"
#include "unwind/kernel/table_store.h"

/* What a walk may read where the sample's copy of the stack ends. */
enum stack_reach {
    REACH_NOTHING,
    REACH_WHILE_FRESH, /* the thread has run on, so its memory is good only for a moment */
    REACH_COPIED,      /* it has run on, but all its stack was copied while it held still */
    REACH_ALL,         /* it holds still */
};

/* A sample that is soon to be unwound with REACH_WHILE_FRESH. */
struct coming_sample {
    const struct record *record;
    u64 register_mask;
};

struct source_sink {
    struct record_sink records;
    /* As unwinder_apply(), by the maps handed over so far. Its context is that of `records`. */
    void (*unwind)(void *context, struct record *record, u64 register_mask, enum stack_reach reach);
    /*
     * Lets other threads walk these ahead of time. They must stay where they are until the next
     * call, and be unwound in this order or not at all. May be NULL.
     */
    void (*foresee)(void *context, const struct coming_sample *samples, size_t count);
    /*
     * The kernel is ready to walk stacks, by the tables that are put in this store until the source
     * stops. Samples may then have a `kernel_walk`. It is called once at most.
     */
    void (*serve_kernel)(void *context, const struct table_store *store);
    /* Takes the totals of the events that measure time, after the samples up to then. */
    void (*account)(void *context, const struct event_account *account);
    u64 *given_up; /* by `enum given_up`, for the source to add to */
};

/* What it points to outlives the source's stop. */
struct source_setup {
    const struct target *target;
    const struct sampling *sampling;
    struct evlist
        *events; /* a source may append events of its own, but hands over none of theirs */
    const struct arch *arch; /* may be NULL */
    const struct permits *permits;
    const struct diag *diag;
    struct supervisor *supervisor; /* it holds a command before its exec */
    bool starts_at_exec;           /* else sampling waits for `start` */
    struct source_sink sink;
};

struct live_source;

/* As an `end`: up to the last of the source's own events, which follow the user's. */
#define ALL_EVENTS UINT32_MAX

/* Those in the middle may be NULL. */
struct live_source_ops {
    struct error *(*open)(struct live_source *source, const struct source_setup *setup);
    /* Hands over what has arrived. With `wants_all`, also what it would have left for later. */
    void (*pump)(struct live_source *source, bool wants_all);

    /* The sink has an empty machine, so frames that it gave before are void. */
    void (*describe)(struct live_source *source);
    void (*start)(struct live_source *source);
    /* For as long as it is open: turns the events from `first` up to `end` on or off. */
    void (*turn)(struct live_source *source, u32 first, u32 end, bool is_on);
    /* The latest time for the next pump, even if `fd` has no news. */
    u64 (*due)(const struct live_source *source);

    /* Hands over the rest, also after a failed open. Returns when sampling ended. */
    u64 (*stop)(struct live_source *source);
    /* After the supervisor has finished. */
    void (*destroy)(struct live_source *source);
};

/* The first member of each kind of source. */
struct live_source {
    const struct live_source_ops *ops;
    int fd; /* once it is open, readable when there is something to pump */
};

/* Makes `record`, whose ids are set, a sample of a thread's registers and a copy of its stack. */
void source_unwind_copy(const struct source_sink *sink, const struct arch *arch,
                        const struct thread_state *state, const u8 *stack, size_t size,
                        enum stack_reach reach, struct record *record);
/* The same for a thread that holds still, whose stack is read now. */
void source_unwind_thread(const struct source_sink *sink, const struct arch *arch,
                          const struct thread_state *state, struct record *record);
