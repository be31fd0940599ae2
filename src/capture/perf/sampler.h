/*
 * The kernel's side of a recording: the events on every thread or CPU of the target, and rings for
 * each CPU. One takes samples. Another takes mmap and task records, the side band, which is thus
 * never crowded out. Switch records, if they are wanted, have a third.
 *
 * A short process must be asked for its files at once. But waking the reader costs the target an
 * interrupt, several times what an mmap costs, and a ring's threshold for that cannot be changed.
 * So a second copy of the side band goes to a doorbell, which is muted during a flood.
 */
#pragma once

#include "capture/bpf/kernel_walker.h"
#include "capture/live_source.h"
#include "capture/perf/event_set.h"
#include "capture/perf/ring_set.h"
#include "capture/perf/task_filter.h"
#include "capture/wakers/wakes.h"

struct sampler {
    struct evlist *events; /* the user's, and then ferv's own, whose numbers follow */
    u32 wait_stacks, switches, side_band; /* each of the first two is 0 if there is none */
    u32 doorbell, wakes, probes;          /* the same */
    u32 walk_outputs; /* the first of the last events, which carry the kernel's walks; or 0 */
    struct kernel_walker *walker; /* NULL if all stacks are copied */
    struct wake_fields wake_fields;
    bool has_all_wakes; /* the event could be opened on every thread */
    u32 wait_stacks_a_second;
    u32 time_events; /* so many of the first are accounted */
    bool copies_stacks, is_agent, may_coarsen;
    bool follows_tasks; /* else its events cover whole CPUs */
    struct ring_set rings;
    struct event_set open;
    struct task_filter filter;
};

/* On return the side band runs, or will from the command's exec. The sink is not used. */
struct error *sampler_open(struct sampler *sampler, const struct source_setup *setup) MUST_CHECK;
/* Also after a failed open. */
void sampler_close(struct sampler *sampler);

/* Gives the sink what event_set_read() has found of the events that measure CPU time. */
void sampler_give_account(const struct sampler *sampler, const struct event_figures *figures,
                          const struct source_sink *sink);

/* The kind of ring that an event writes to. */
enum ring_kind sampler_ring_of(const struct sampler *sampler, u32 event);
