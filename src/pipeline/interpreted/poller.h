/*
 * A reading that follows a sample cannot find a thread at the very start of a burst of work, and
 * often finds that the burst is over. So a thread that is seen to block is also read at random
 * times. Those readings fall evenly on its running time, and so the last one before a sample is
 * fair. It also takes the glances that steadiness.h asks for, one at a time.
 */
#pragma once

#include "pipeline/interpreted/thread_reader.h"

#define POLLS_KEPT 16

struct polled_reading {
    u64 time;
    script_frames frames;
};

struct polled_thread {
    struct read_thread *thread;
    struct read_request request; /* of its last sample */
    u64 due, interval, until;
    struct polled_reading readings[POLLS_KEPT];
    size_t count; /* ever */
};

struct glance {
    struct read_thread *thread; /* NULL if none is wanted */
    struct read_request request;
    u64 due;
    script_frames frames;
};

/* A zeroed one has no threads. */
struct poller {
    struct idmap threads;
    size_t position;
    u64 seed, rests_until;
    struct glance glance;
};

void poller_deinit(struct poller *poller);

/* Has it read about as often as it is sampled, for a while. */
void poller_add(struct poller *poller, struct read_thread *thread,
                const struct read_request *request, u64 period);
/* Has it read once, at a random time before its next reading is likely. */
void poller_glance(struct poller *poller, struct read_thread *thread,
                   const struct read_request *request);
/* Before the thread is destroyed. */
void poller_remove(struct poller *poller, i32 tid);
/* Reads a few of those that are due. */
void poller_work(struct poller *poller, struct thread_reader *reader, const struct roster *roster,
                 u64 now);
/* UINT64_MAX if it has nothing to read. */
u64 poller_due(const struct poller *poller);
/* NULL unless the thread has been read running, not long before. */
const script_frames *poller_find(const struct poller *poller, i32 tid, u64 time);
