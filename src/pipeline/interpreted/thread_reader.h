/*
 * Reads threads' interpreted stacks from outside, where the kernel has not. A thread that holds
 * still gives an exact one. One that has run on since its sample gives a fair sample of where it
 * spends its CPU time, but only while it is still running: else the time would go to where it
 * waits.
 */
#pragma once

#include "capture/process/memory_cache.h"
#include "pipeline/interpreted/roster.h"
#include "pipeline/interpreted/steadiness.h"
#include "pipeline/interpreted/thread_naming.h"

#define WAITING_PLACES 8

/* What is kept of one thread. A zeroed one is ready. */
struct read_thread {
    u32 generation; /* of its process's setup */
    u64 found[2];   /* as `thread` in `struct read_stack` */
    memory_plan plan;
    struct recent_places recent;
    u64 waiting_places[WAITING_PLACES];

    /* The last reading that was late, which also serves other samples from before it. */
    u64 read_time, first_read_time;
    u64 read_gap;               /* since the one before */
    u64 blocked_sp, blocked_pc; /* 0 if it was running */
    bool is_running;            /* or runnable */
    bool is_waking;             /* it was runnable, at a place where it is known to wait */
    struct read_stack stack;
    script_frames frames;

    struct thread_naming naming;
};

struct thread_reader {
    const struct arch *arch;
    struct namer *namer;
    struct memory_cache cache;
    script_frames polled;
    struct thread_reading *reading; /* NULL until it is needed */
    place_records records;
};

struct read_request {
    const struct roster_entry *entry;
    struct interpreted_process process;
    i32 pid, tid;
    u64 time, sp, global_register;
};

/* It reads the process through the request's ids, so the request must stay where it is. */
void read_request_set_entry(struct read_request *request, const struct roster_entry *entry);
struct code_reader read_request_memory(struct read_request *request);

void thread_reader_init(struct thread_reader *reader, const struct arch *arch, struct namer *namer);
void thread_reader_deinit(struct thread_reader *reader);
void read_thread_deinit(struct read_thread *thread);

/* Both leave the thread's `stack` and `frames`. */
void thread_reader_read_still(struct thread_reader *reader, struct read_thread *thread,
                              const struct read_request *request);
void thread_reader_read_late(struct thread_reader *reader, struct read_thread *thread,
                             const struct read_request *request);
/* Replaces `frames` if the thread is running a script just now, and returns whether it is. */
bool thread_reader_poll(struct thread_reader *reader, struct read_thread *thread,
                        const struct read_request *request, script_frames *frames);
