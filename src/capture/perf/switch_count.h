/*
 * Context switches and migrations for a user who may not count in the kernel, where those events
 * happen. Switch records take no privilege, and are counted instead.
 */
#pragma once

#include "base/idmap.h"
#include "capture/perf/ring.h"

struct switch_note {
    u64 time;
    i32 tid, cpu;
    u32 place;
    bool is_out;
};

struct switch_totals {
    u64 switches, migrations;
};

struct switch_count {
    int ready; /* readable when the rings need emptying */
    VEC(struct ring) rings;
    i32_vec fds;
    struct idmap places, last_cpus; /* by event id and by thread; each holds its number plus one */
    VEC(struct switch_note) notes;
    buffer scratch;
    VEC(struct switch_totals) totals; /* by place */
    bool failed;                      /* the totals are not whole */
};

void switch_count_init(struct switch_count *count);
void switch_count_deinit(struct switch_count *count);

/* `like` says when it starts, and whether it follows new threads. */
void switch_count_attach(struct switch_count *count, const struct perf_event_attr *like, i32 tid,
                         u32 place);
void switch_count_enable(const struct switch_count *count, bool on);
/* Brings the totals up to date. */
void switch_count_pump(struct switch_count *count);
