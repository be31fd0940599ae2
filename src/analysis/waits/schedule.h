/*
 * Each thread's turns on a CPU, from the scheduler's tracepoints or from switch records. Where a
 * recording has both, the records give the times: the tracepoint misses a target's switches in.
 */
#pragma once

#include "event/trace_formats.h"
#include "formats/recording.h"
#include "machine/machine.h"
#include "machine/thread_tracker.h"

#define TASK_NAME_SIZE 32

struct task_times {
    i32 key; /* its tid */
    i32 pid; /* 0 if unknown */
    char name[TASK_NAME_SIZE];
    u64 run_time, switches;
    u64 delays, delay_total; /* from being ready to running; not every switch has a known one */
    u64 longest_delay, longest_delay_end;

    u64 last_turn_end; /* 0 during a turn, and before the first */
    u64 last_wait, last_delay;
    i32 waker; /* NO_THREAD if it was not woken */
};

/* A turn that has ended, or a wake-up. Each time is UINT64_MAX if it is unknown. */
struct turn {
    u64 time;
    i32 cpu;
    const struct task_times *task;
    const struct task_times *woken; /* for a wake-up; else NULL */
    const struct task_times *waker; /* of a turn that followed a wake-up; else NULL */
    u64 wait, delay, run;
};

struct schedule {
    void (*on_turn)(void *context, const struct turn *turn); /* may be NULL */
    void *context;

    struct thread_tracker tracker;
    bool is_waking; /* the tracker has been given a wake-up, on `waking_cpu` */
    i32 waking_cpu;
    TABLE(struct task_times) tasks;
    VEC(struct sched_event) kinds; /* by event */
    bool has_switch_records;
    bool has_run_times; /* the scheduler's own, which perf records */
    u64 unseen_wake_ups;
};

/* Returns whether the recording has anything to go by. It must stay where it is. */
bool schedule_init(struct schedule *schedule, const struct recording *recording,
                   void (*on_turn)(void *context, const struct turn *turn), void *context);
void schedule_deinit(struct schedule *schedule);

/* Samples, switch records, execs and exits. */
void schedule_add(struct schedule *schedule, const struct thread *thread,
                  const struct record *record);
