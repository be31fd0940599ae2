/*
 * Context switches and migrations for a user who may not count in the kernel, where those events
 * happen. Switch records take no privilege, and are counted instead.
 */
#pragma once

#include "capture/perf/batch.h"
#include "machine/thread_tracker.h"

struct switch_totals {
    u64 switches, migrations;
};

struct switch_count {
    int ready; /* readable when the rings need emptying */
    VEC(struct ring) rings;
    i32_vec fds;
    struct evlist events; /* just one, by which the records are read */
    struct batch batch;
    struct thread_tracker tracker;
    struct idmap places;              /* by event id; each holds its number plus one */
    u32 place;                        /* of the record that the tracker has been given */
    VEC(struct switch_totals) totals; /* by place */
    bool failed;                      /* the totals are not whole */
};

/* It must stay where it is. */
void switch_count_init(struct switch_count *count);
void switch_count_deinit(struct switch_count *count);

/* `like` says when it starts, and whether it follows new threads. */
void switch_count_attach(struct switch_count *count, const struct perf_event_attr *like, i32 tid,
                         u32 place);
void switch_count_enable(const struct switch_count *count, bool on);
/* Brings the totals up to date. */
void switch_count_pump(struct switch_count *count);
