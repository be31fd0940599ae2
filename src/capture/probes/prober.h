/*
 * Probes that are set while a measurement runs: uprobes with privilege, else hardware breakpoints.
 * Either is an event on each thread and CPU, which new threads and children inherit.
 *
 * A *trigger* is what such an event is opened with: a tracepoint's id, which holds in every process
 * and for many places, or a breakpoint's address.
 */
#pragma once

#include "base/task.h"
#include "capture/live_source.h"
#include "capture/probes/uprobe_store.h"
#include "event/calls.h"

/* The events up to an id count from a time, by which all that belong together were open. */
struct probe_round {
    u64 last_id, since;
};

struct open_probe {
    int fd;
    u64 lease;
};

typedef VEC(struct open_probe) open_probes;

struct last_hit {
    u64 id, ip, time;
    i32 tid;
};

struct prober {
    enum probe_method method;
    size_t slots; /* the places that can be probed at once */
    /* Of a hit, in nanoseconds, as measured on ferv itself. See `is_emulated` in arch.h. */
    u64 hit_cost, emulated_cost;
    bool may_miss; /* calls, once a thread that is no child of an attached one has ended */

    struct perf_event_attr attr;
    struct uprobe_store store;
    struct live_source *source;
    i32_vec cpus;
    open_probes open, closing, anchors;
    size_t sweep_at;
    struct task closer;
    u64 last_id;
    VEC(struct probe_round) rounds;
    VEC(struct last_hit) last_hits; /* by CPU */
};

/*
 * `source` is of perf events, and its sampling is `with_probes`. The prober must stay where it is.
 * Deinit it also after a failure.
 */
struct error *prober_init(struct prober *prober, const struct arch *arch,
                          struct live_source *source) MUST_CHECK;
void prober_deinit(struct prober *prober);

/* For uprobes: appends the triggers of these spots. Returns an errno, as does the next. */
int prober_define(struct prober *prober, const struct uprobe_spot *spots, size_t count,
                  u64_vec *triggers);
/* To all threads of a process and what they start; or with `tid` not 0, to that thread alone.
 * `lease` is the caller's name for that, and not 0. */
int prober_attach(struct prober *prober, u64 trigger, i32 pid, i32 tid, u64 lease);
/* Undoes one attachment, also in all that have inherited it. */
void prober_detach(struct prober *prober, u64 lease);
/* What has been attached counts from now on. Returns that time. */
u64 prober_commit(struct prober *prober);
/* Takes all probes out, on another thread: the kernel needs tens of milliseconds for each uprobe.
 */
void prober_clear(struct prober *prober);

/*
 * Whether a RECORD_PROBE_HIT counts. A thread that starts while a trigger is attached may both
 * inherit it and be given it, and then has each hit twice.
 */
bool prober_admit(struct prober *prober, const struct record *hit);
