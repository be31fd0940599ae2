/*
 * The kernel's side of a recording: the events on every thread or CPU of the target, and two rings
 * for each CPU. One takes samples. The other takes mmap and task records and wakes its reader at
 * once, so that short processes can still be asked for their files, and is never crowded out.
 * Switch records, if they are wanted, have a third that wakes nobody.
 */
#pragma once

#include "base/clock.h"
#include "base/diag.h"
#include "base/idmap.h"
#include "capture/perf/ring.h"
#include "capture/permits.h"
#include "capture/process/target.h"
#include "capture/sampling.h"
#include "event/record.h"

/* The ring of switch records is emptied this often while threads switch. */
#define SWITCH_TICK (2 * MILLISECOND)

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
    bool copies_stacks, is_patient;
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
    u64 registers;    /* the architecture's mask, or 0 */
};

/* `events` must outlive it. On return the side band runs, or will from the command's exec. */
struct error *sampler_open(struct sampler *sampler, struct evlist *events,
                           const struct sampler_setup *setup) MUST_CHECK;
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
