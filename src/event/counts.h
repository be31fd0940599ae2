/* What counters read, before any scaling. */
#pragma once

#include "base/vec.h"

enum count_state {
    COUNT_ABSENT, /* not opened at this place */
    COUNT_READ,
    COUNT_UNSUPPORTED,
    COUNT_FAILED,
};

struct count {
    u64 value;
    u64 enabled, running; /* nanoseconds for which it was wanted, and had a counter */
    enum count_state state;
    u32 group; /* as it was really opened; 0 for none */
};

/* A zeroed one is empty. */
struct counts {
    VEC(struct count) values; /* for each event, one for each place */
    string_vec places;        /* the names of CPUs or threads; empty for one place that is all */
    bool is_cpu_wide;
    u64 wall;
    bool has_cpu_time;
    u64 user, kernel;
};

static inline size_t counts_width(const struct counts *counts)
{
    return MAX(counts->places.count, 1);
}

static inline struct count *counts_at(const struct counts *counts, size_t event, size_t place)
{
    return &counts->values.items[event * counts_width(counts) + place];
}

/* Turns `later` into what happened since `earlier`, which may be empty. */
void counts_subtract(struct counts *later, const struct counts *earlier);
/* Replaces `to`. */
void counts_copy(struct counts *to, const struct counts *from);
void counts_deinit(struct counts *counts);
