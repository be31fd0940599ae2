/* Sampled loads, stores or page faults, added up by any of what is known about each. */
#pragma once

#include "base/error.h"
#include "profile/core_shares.h"

enum access_key {
    ACCESS_LEVEL,
    ACCESS_LATENCY,
    ACCESS_FUNCTION,
    ACCESS_DSO,
    ACCESS_VARIABLE,
    ACCESS_REGION,
    ACCESS_COMM,
    ACCESS_SNOOP,
    ACCESS_TLB,
    ACCESS_LOCK,
    ACCESS_PMU,
    ACCESS_KEY_COUNT,
};

struct access_key_names {
    const char *name, *heading;
};

extern const struct access_key_names access_keys[ACCESS_KEY_COUNT];

struct access_row {
    struct {
        const char *texts[ACCESS_KEY_COUNT]; /* equal texts are equal pointers; NULL if unknown */
        u64 event;
    } key;
    u64 samples, cost; /* in latency where the event has one, else in events */
    u64 latency;
};

typedef TABLE(struct access_row) access_rows;

struct accesses {
    const struct evlist *events;
    const struct sample_filter *filter;
    struct locations *locations;
    struct symbolizer *symbolizer;
    access_rows rows;
    buffer text;
};

/* All that it is given must outlive it. */
void accesses_init(struct accesses *accesses, const struct evlist *events,
                   const struct sample_filter *filter, struct locations *locations,
                   struct symbolizer *symbolizer);
void accesses_deinit(struct accesses *accesses);

void accesses_add(struct accesses *accesses, const struct thread *thread,
                  const struct record *record);
/* Of one event, by the keys whose bits are in `keys`, the costliest first. Returns their sum. */
struct access_row accesses_rank(const struct accesses *accesses, u32 event, u32 keys,
                                access_rows *ranked);
/* Of one event; a share's period is its cost. */
void accesses_divide(const struct accesses *accesses, u32 event, core_shares *cores);
/* "mem,sym" to bits. */
struct error *access_keys_parse(u32 *keys, const char *text) MUST_CHECK;
