/*
 * The kernel's side of a recording: the events on every thread or CPU of the target, and up to
 * three rings for each CPU. One takes samples. Another takes mmap and task records and wakes its
 * reader at once, so that short processes can still be asked for their files, and is never crowded
 * out. Switch records, if they are wanted, have the third that wakes nobody.
 */
#pragma once

#include "base/idmap.h"
#include "capture/live_source.h"
#include "capture/perf/ring.h"

struct open_event {
    int fd;
    u32 event;
};

struct sampler {
    struct evlist *events;     /* the user's, and then ferv's own, whose numbers follow */
    u32 wait_stacks, switches; /* each is 0 if there is none */
    u32 side_band;             /* the last */
    u32 wait_stacks_a_second;
    VEC(struct ring) rings;
    VEC(struct open_event) open;
    bool copies_stacks, is_agent;
    bool may_repeat;            /* a thread may have been attached to twice */
    struct idmap first_sources; /* for each thread, the id that each event and CPU first gave */
    u32 cpu_limit;
};

/* On return the side band runs, or will from the command's exec. The sink is not used. */
struct error *sampler_open(struct sampler *sampler, const struct source_setup *setup) MUST_CHECK;
/* Also after a failed open. */
void sampler_close(struct sampler *sampler);

void sampler_enable(const struct sampler *sampler);
void sampler_disable(const struct sampler *sampler);
/* Turns the samples at switches on or off, to keep them within their ration. Any thread may. */
void sampler_ration(const struct sampler *sampler, bool allows);

/* Whether the record is a second copy. Show it every record, in time order. */
bool sampler_is_repeat(struct sampler *sampler, const struct record *record);
/* Samples lost to full rings, where the kernel counts them (6.0 on); else 0. */
u64 sampler_count_lost(const struct sampler *sampler);
