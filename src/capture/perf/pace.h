/*
 * When the rings are emptied, and when switches are sampled. It only decides: each call is told the
 * time.
 *
 * A wake-up for each sample would double its cost to the target, and only a stack that must be
 * completed is in a hurry. So the drain comes by the clock, and pauses for a fraction of the time
 * since the start or the last such stack. That also bounds the share of stacks that a pause can
 * make late.
 *
 * The doorbell is muted when it rings too often for anything but new programs. While it is, or
 * where there is none, the drain glances at the side band between its visits.
 */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"

/* The ring of switch records is emptied this often while threads switch. */
#define SWITCH_TICK (2 * MILLISECOND)

/*
 * A target that switches very often pays for each visit and each stack of a wait, and has waits
 * enough to do with fewer of them. So the tick grows by a factor, and the ration shrinks by it. A
 * zeroed one is ready for use.
 */
struct coarseness {
    u8 doublings;
    u64 switches, since;
};

/* Takes a count of switch records. */
void coarseness_update(struct coarseness *coarseness, u64 switches, u64 now);

static inline u64 coarseness_tick(const struct coarseness *coarseness)
{
    return SWITCH_TICK << coarseness->doublings;
}

struct pace_setup {
    bool copies_stacks, has_switches, has_doorbell, is_agent;
    bool may_coarsen;
    u32 wait_stacks_a_second; /* the ration of samples at switches */
    u64 span;                 /* how long a ring of samples lasts; 0 for very long */
    u64 most_samples;         /* a second; 0 for any number */
};

/* What one visit to the rings has found. */
struct pace_finds {
    u64 samples; /* that could be thinned */
    u64 walked;  /* those of them that the kernel has walked */
    u64 copies;  /* of stacks, by any event */
    u64 wait_stacks, side_band, execs, switches;
};

struct pace {
    struct pace_setup setup;
    _Atomic u64 last_hurry, calm_per_pause, last_visit;
    _Atomic u64 walking_time; /* since a stack was last copied */
    double ration;            /* the samples at switches that may yet be taken */
    u64 ration_time;
    bool is_out_of_ration;
    struct coarseness coarseness;
    double rings_left; /* the records for which the doorbell may yet ring */
    bool is_muted, saw_side_band;
    u64 work, work_since; /* in samples that the kernel has walked */
    u16 thinning;         /* one sample in so many is to be kept */
};

void pace_init(struct pace *pace, const struct pace_setup *setup, u64 now);

/* Any thread may call these two. A stack had to be completed from the live process. */
void pace_hurry(struct pace *pace, u64 now);
/* When the reader should empty the rings itself, as the drain has been kept away. */
u64 pace_due(const struct pace *pace);

void pace_note_visit(struct pace *pace, const struct pace_finds *finds, u64 now);
u64 pace_next_pause(const struct pace *pace, bool saw_switches, u64 now);
/* Returns whether `is_out_of_ration` has changed. */
bool pace_update_ration(struct pace *pace, u64 now);
/* The same for `is_muted`. */
bool pace_update_doorbell(struct pace *pace);
/* The longest time between glances at the side band; UINT64_MAX if none is needed. */
u64 pace_next_glance(const struct pace *pace);
