/* The rings of all CPUs, as large as this machine's limits let them be. */
#pragma once

#include "base/error.h"
#include "capture/perf/sizing.h"
#include "capture/process/target.h"

struct ring_set {
    /* By kind: read in this order, no sample arrives before the mmap record that it needs. */
    VEC(struct ring) rings;
    struct sizing sizing;
    u32 cpu_limit; /* above the number of any CPU */
};

/*
 * `facts` tell of the events and threads, and get those of the machine here. Returns an errno,
 * which is EPERM or ENOMEM if there is too little memory that may be locked.
 */
int ring_set_open(struct ring_set *set, const struct target *target,
                  const struct sampling *sampling, struct sizing_facts *facts);
/* Also after a failed open. */
void ring_set_close(struct ring_set *set);

/* Whether any ring of this kind has a record that has not been taken. */
bool ring_set_has_news(const struct ring_set *set, enum ring_kind kind);
/* Whether one of them may ever have been full. */
bool ring_set_was_full(const struct ring_set *set, enum ring_kind kind);
void ring_set_mute_doorbell(const struct ring_set *set, bool is_muted);
