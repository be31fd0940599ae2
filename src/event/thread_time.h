/*
 * The one model of thread time: a thread's life is intervals, each in a state, and a wait has a
 * typed cause. The values of the enums are part of the file format.
 */
#pragma once

#include "arch/syscalls.h"
#include "base/vec.h"

#define NO_THREAD (-1)

enum run_state {
    STATE_UNKNOWN,
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLOCKED,
};

/* Beside each, what its `object` is. */
enum cause_kind {
    CAUSE_UNKNOWN,
    CAUSE_TOO_SHORT, /* to be seen */
    CAUSE_PAGE_FAULT,
    CAUSE_CALL,       /* one that is none of the below */
    CAUSE_FUTEX,      /* its address */
    CAUSE_JOIN,       /* the address of the futex that the thread's exit clears */
    CAUSE_DESCRIPTOR, /* its number; none for several, a path or a queue */
    CAUSE_CHILD,      /* its pid; none for any */
    CAUSE_TIMER,
    CAUSE_FILE_LOCK, /* the descriptor; none for a lease */
    CAUSE_SEMAPHORE, /* of System V; the set's id */
    CAUSE_KIND_COUNT,
};

/* What a descriptor is. Of several that are waited on at once, the last here stands for all. */
enum medium {
    MEDIUM_UNKNOWN,
    MEDIUM_TIMER,
    MEDIUM_EVENT, /* an eventfd, a signalfd or the like */
    MEDIUM_DEVICE,
    MEDIUM_DISK,
    MEDIUM_PIPE,
    MEDIUM_SOCKET,
    MEDIUM_OUTBOUND_SOCKET,
    MEDIUM_SERVED_SOCKET, /* it listens, or was accepted */
    MEDIUM_COUNT,
};

/* What is known of who ended a wait. Beside each, what its `who` is. */
enum ending_kind {
    ENDING_UNKNOWN,
    ENDING_WOKEN, /* the thread, by the scheduler's word */
    ENDING_TIMEOUT,
    ENDING_OUTSIDE,   /* nothing in the target, unless by its exit */
    ENDING_INSIDE,    /* one of several processes of the target */
    ENDING_INTERRUPT, /* a soft one; the thread that it ran on */
    ENDING_HOLDER,    /* the thread that was seen to hold the lock, or that is joined */
    ENDING_PEER,      /* the process that has the other end, or the lock */
    ENDING_KIND_COUNT,
};

struct ending {
    enum ending_kind kind;
    i32 who; /* or NO_THREAD */
};

#define UNKNOWN_ENDING ((struct ending){ENDING_UNKNOWN, NO_THREAD})

static inline bool ending_is_inside(struct ending ending)
{
    return ending.kind == ENDING_INSIDE || ending.kind == ENDING_PEER;
}

/* What the arguments of a wait on a futex say of it. */
struct futex_traits {
    bool is_shared; /* other processes may use it */
    bool is_owned;  /* the kernel knows who holds it, as with priority inheritance */
};

/* A sample has a named lock by a made-up address, from here on. */
#define NAMED_LOCKS_START UINT64_C(0x7ff1000000000000)

/* A lock that is the same in every process: a file, a semaphore set, a place in shared memory. */
struct named_lock {
    u64 address;
    const char *name;
};

struct wait_cause {
    enum cause_kind kind;
    const struct syscall *call; /* NULL if unknown, or outside one */
    bool has_object;
    u64 object;
    enum medium medium;
    struct futex_traits futex;
    const struct named_lock *lock; /* known only to the recorder; may be NULL */
};

/*
 * From `start` to `end`, the thread was in the state for `time`. That is all of the span, unless
 * neighbours were merged or the thread was only looked at now and then. Such intervals overlap, and
 * their times add up to the span that they share:
 *
 *     as it was   |run|blocked|run|blocked|run|blocked|      blocked      |
 *     as stored   |<------ running, 3 turns --------->|<-- blocked, 1 --->|
 *                 |<------ blocked, 3 turns --------->|
 */
struct interval {
    u64 start, end, time;
    u32 turns;            /* how often the state was entered; 0 if unknown, or counted in another */
    i32 cpu;              /* where it last ran, or -1 */
    struct ending ending; /* of merged ones, the longest's */
    u8 state;
    bool is_inferred; /* it was not seen to wait for this cause, but a neighbour was */
};

typedef VEC(struct interval) interval_vec;

/* Some intervals of one thread, with the same state and cause. */
struct interval_list {
    struct wait_cause cause;
    const struct interval *items;
    size_t count;
};

/* The part that lies from `from` to `to`, with its time spread evenly and rounded down. */
struct interval interval_clip(struct interval interval, u64 from, u64 to);

/* The period of the sample that stands for them. */
static inline u64 interval_list_time(const struct interval_list *list)
{
    u64 sum = 0;
    vec_each (interval, list)
        sum += interval->time;
    return sum;
}

/* `call` may be NULL. `arguments` may be NULL where only the kind is wanted. */
struct wait_cause wait_cause_of_call(const struct syscall *call, const u64 *arguments);

/* For its sample: the lock or futex that it waits on, or 0. */
static inline u64 wait_cause_address(const struct wait_cause *cause)
{
    if (cause->lock)
        return cause->lock->address;
    return cause->kind == CAUSE_FUTEX || cause->kind == CAUSE_JOIN ? cause->object : 0;
}
