/* Finds what each hit of a probe means, and hands that to the pairing. It learns return sites. */
#pragma once

#include "pipeline/calls/call_store.h"

struct hit_reader {
    const struct arch *arch;
    struct call_targets *targets;
    struct call_store *store;
    struct pairing pairing;
    TABLE(struct { u64 key; }) tried; /* sites, by caller and function */
    u32 rounds;                       /* in which sites have been set */
    u64 next_round;
};

/* All must outlive it. */
void hit_reader_init(struct hit_reader *reader, const struct arch *arch,
                     struct call_targets *targets, struct call_store *store);
void hit_reader_deinit(struct hit_reader *reader);

/* A RECORD_PROBE_HIT, while the machine is as it was then. Returns what it has cost. */
u64 hit_reader_add(struct hit_reader *reader, const struct record *record);
/* When hit_reader_set_sites() is due, or UINT64_MAX. */
u64 hit_reader_due(const struct hit_reader *reader);
void hit_reader_set_sites(struct hit_reader *reader, u64 now);
/* The layout has forgotten its places. */
void hit_reader_forget_sites(struct hit_reader *reader);
