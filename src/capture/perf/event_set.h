/*
 * The descriptors of a sampler's events. There is one for each event, thread and CPU, which can be
 * more than a process may have open. So they can be handed to holders: children of ferv that do
 * nothing but keep them open and follow its orders, and that end with it.
 */
#pragma once

#include <stdatomic.h>

#include "base/vec.h"
#include "event/abi.h"

enum event_duty {
    DUTY_SAMPLES,
    DUTY_WAIT_STACKS, /* samples, which are rationed */
    DUTY_SIDE_BAND,   /* it always runs */
};

#define READ_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define NO_REFERENCE UINT32_MAX

struct open_event {
    int fd;
    u32 event;
    enum event_duty duty;
    u64 read_format;
    u64 period; /* in time, if it is accounted: if it measures CPU time */
    bool needs_counter;
    /*
     * If it does, the place in `open` of an event that needs none, and whose time is the time that
     * this one should have run. Else that is its own enabled time, shared among so many copies.
     */
    u32 reference, copies;
    u64 reference_start;  /* its reading when this one was last turned on */
    u64 reference_before; /* how much it had gained in the earlier turns */
    atomic_bool is_on;
};

/* Of one event, over all threads and CPUs. */
struct event_figures {
    u64 lost;                /* to full rings, where the kernel counts that (6.0 on) */
    u64 ran, due;            /* times, of an event that needs a counter */
    u64 count, counted_time; /* of one that is accounted */
    u64 unripe_time;         /* the part of that in descriptors that have not run for a period */
};

struct event_holder {
    i32 pid;
    int link;
};

struct event_set {
    u32 events; /* above the number of any */
    VEC(struct open_event) open;
    VEC(struct event_holder) holders;
};

void event_set_init(struct event_set *set, u32 events);
void event_set_deinit(struct event_set *set);

/* Gives all of `open` to a new holder. Returns an errno. ferv must have no other thread yet. */
int event_set_hand_over(struct event_set *set);

/* Turns the events from `first` up to `end` on or off, but never the side band. */
void event_set_turn(struct event_set *set, u32 first, u32 end, bool is_on);
/* Turns the samples at switches on or off. Any thread may. */
void event_set_ration(const struct event_set *set, bool allows);
/* Adds to `figures`, which has a place for each event. Lost records are read only if asked for. */
void event_set_read(const struct event_set *set, bool with_lost, struct event_figures *figures);
