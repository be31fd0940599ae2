/*
 * What the kernel tells of a command and its descendants, with no privilege and whatever they link:
 * forks, execs, exits and mappings, and a sample of the page faults with their stacks.
 */
#pragma once

#include "capture/perf/ring.h"
#include "event/record.h"

/* One fault in so many is sampled. It is prime, so as not to keep step with a program. */
#define FAULTS_A_SAMPLE 127

enum feed_event {
    FEED_SIDE_BAND,
    FEED_FAULTS,
    FEED_EVENTS,
};

/* A zeroed one is closed, and gives nothing. */
struct kernel_feed {
    struct evlist events[FEED_EVENTS]; /* of one event each */
    VEC(struct ring) rings;
    i32_vec fds;
    buffer scratch;
};

struct feed_sink {
    /* The record points into `bytes`, which the sink frees. */
    void (*add)(void *context, const struct record *record, void *bytes);
    void *context;
};

/* For a process that is held before its exec. Its rings join the epoll set `ready`. */
bool kernel_feed_open(struct kernel_feed *feed, i32 pid, u64 register_mask, int ready);
/* In no order. Returns false if some record other than a sample has been lost by now. */
bool kernel_feed_read(struct kernel_feed *feed, const struct feed_sink *sink);
void kernel_feed_close(struct kernel_feed *feed);
