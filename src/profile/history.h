/*
 * What each thread did at each moment of a recording that has waiting: its life as segments in
 * order of time, and the samples that say where it was. Questions about causes are put to this.
 */
#pragma once

#include "base/table.h"
#include "event/record.h"
#include "event/waiting.h"
#include "machine/machine.h"

#define NO_SAMPLE UINT32_MAX
#define NO_LIFE UINT32_MAX
/* The address of a process's GIL, or its like. Each of its waiters may have a futex of its own. */
#define INTERPRETER_LOCK_ADDRESS 1

struct history_sample {
    u64 time;
    u64 worth;           /* in nanoseconds */
    u64 address;         /* of the lock or futex that it waits on, or 0 */
    u32 life;            /* NO_LIFE for a sample of an event that does not measure time */
    u32 code;            /* of its label; 0 for a sample of running */
    u32 stack, location; /* these two and the next are set where there is a profile */
    const char *command; /* its process's command line, or else its thread's name */
    u8 medium;
    bool is_interpreting; /* it ran in an interpreter; set where there is a profile */
};

/*
 * Segments with the same start are the parts of one stretch, and their order in it is unknown. So a
 * segment's `time` may be less than its span.
 */
struct life_segment {
    u64 start, end, time;
    u32 sample; /* of a wait */
    struct ending ending;
    u16 turns;        /* see `struct interval`; no more than fit */
    bool is_borrowed; /* its sample is that of a neighbour */
    u8 state;
    /* These are for whoever works out the wakers. */
    u8 waker_count;
    bool is_inferred;
    bool is_aside; /* its waker has only this wait to answer for */
    bool is_poll;  /* it stands for the sleeps before it too */
    u32 first_waker;
};

struct life {
    i32 key; /* its tid */
    i32 pid;
    const char *comm, *command; /* NULL where there is no profile; see history_finish() */
    u32 creator;                /* a life, or NO_LIFE */
    i32 parent_pid;             /* of its process; 0 if unknown */
    u64 birth, exit;            /* each 0 if it lies outside the recording */
    u64 ran;
    enum language language; /* of the scripts that it was seen to run */
    bool runs_scripts;      /* and was not only seen to collect or compile for them */
    VEC(struct life_segment) segments;
    u32_vec samples; /* those of running, in order */
};

struct history_variable {
    u64 key;          /* see history_object() */
    const char *name; /* as its symbol has it; NULL if it is no variable */
};

/* A zeroed one is empty. */
struct history {
    TABLE(struct life) lives;
    VEC(struct history_sample) samples;       /* one for each of the recording's, in their order */
    TABLE(struct history_variable) variables; /* that are waited on; where there is a profile */
    u64 start, end;
    u64 blur;           /* how far times may be off, where threads were only looked at */
    bool heard_wakes;   /* from the scheduler */
    bool is_of_regions; /* nothing is known of the rest of the run */
    u64 paused;         /* the time between those */
};

void history_deinit(struct history *history);

/* Takes forks, exits and RECORD_INTERVALS, and passes over the rest. */
void history_add_record(struct history *history, const struct record *record);
/* `events` are the recording's. The result is valid until the next one is added. */
struct history_sample *history_add_sample(struct history *history, const struct evlist *events,
                                          const struct record *record);
/* Gives its life the thread's present names. Returns the command. */
const char *history_name_life(struct history *history, const struct thread *thread);
/*
 * After the last record. `sampled_time` is what samples of cycles stand for together, or 0. A life
 * keeps the command under which it mostly ran, or else its last.
 */
void history_finish(struct history *history, u64 sampled_time, bool heard_wakes);

u32 history_find_life(const struct history *history, i32 tid);

/* What a wait is on, as a number that is the same for all who wait on it; 0 if unknown. */
u64 history_object(const struct history *history, const struct history_sample *sample);

/* How many of its samples of running were taken by `time`. */
size_t history_count_samples(const struct history *history, const struct life *life, u64 time);

/* How many of its segments start before `time`. */
static inline size_t life_count_before(const struct life *life, u64 time)
{
    return time ? vec_count_up_to(&life->segments, start, time - 1) : 0;
}

/* The nearest wait before (-1) or after (1) a place among its segments, or NULL. */
const struct life_segment *history_next_wait(const struct history *history, const struct life *life,
                                             size_t index, int step);

static inline struct wait_label history_label(const struct history *history,
                                              const struct life_segment *wait)
{
    return wait_label_of_code(history->samples.items[wait->sample].code);
}

/* Its time is taken to be spread evenly over its span. */
static inline double segment_time_within(const struct life_segment *segment, u64 from, u64 to)
{
    u64 start = MAX(segment->start, from), end = MIN(segment->end, to);
    return end > start ? (double)segment->time * (double)(end - start) /
                             (double)(segment->end - segment->start)
                       : 0;
}

/* No stack was caught in that very wait. */
static inline bool segment_is_unseen(const struct history *history, const struct life_segment *wait)
{
    return wait->is_borrowed || history_label(history, wait).kind == CAUSE_TOO_SHORT;
}
