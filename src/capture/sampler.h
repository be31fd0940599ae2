/*
 * The kernel's side of a recording: the events on every thread or CPU of the target, and two rings
 * for each CPU. One takes samples. The other takes mmap and task records and wakes its reader at
 * once, so that short processes can still be asked for their files, and is never crowded out.
 */
#pragma once

#include "base/diag.h"
#include "base/idmap.h"
#include "capture/permits.h"
#include "capture/ring.h"
#include "capture/sampling.h"
#include "capture/target.h"
#include "event/record.h"

struct open_event {
    int fd;
    u32 event;
};

struct sampler {
    struct evlist *events; /* the user's, then one that carries the side band */
    u32 side_band;         /* that one's number */
    VEC(struct ring) rings;
    VEC(struct open_event) open;
    bool wakes_per_sample;
    bool may_repeat;            /* a thread may have been attached to twice */
    struct idmap first_sources; /* for each thread, the id that each event and CPU first gave */
    u32 cpu_limit;
};

struct sampler_setup {
    const struct target *target;
    i32 child; /* the command, held before exec */
    const struct sampling *sampling;
    const struct permits *permits;
    const struct diag *diag;
    bool starts_late; /* sampler_enable() will start it, and not the command's exec */
};

/* `events` must outlive it. On return the side band runs, or will from the command's exec. */
struct error *sampler_open(struct sampler *sampler, struct evlist *events,
                           const struct sampler_setup *setup) MUST_CHECK;
/* Also after a failed open. */
void sampler_close(struct sampler *sampler);

void sampler_enable(const struct sampler *sampler);
void sampler_disable(const struct sampler *sampler);

/* Whether the record is a second copy. Show it every record, in time order. */
bool sampler_is_repeat(struct sampler *sampler, const struct record *record);
/* Samples lost in all, where the kernel counts them (6.0 on); else 0. */
u64 sampler_count_lost(const struct sampler *sampler);
