/* What counters read, before any scaling. */
#pragma once

#include "event/evlist.h"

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

enum count_split {
    SPLIT_NONE,
    SPLIT_CPUS,
    SPLIT_THREADS,
    SPLIT_CORES, /* these four are sums of CPUs */
    SPLIT_DIES,
    SPLIT_SOCKETS,
    SPLIT_NODES,
};

/* A zeroed one is empty. */
struct counts {
    VEC(struct count) values; /* for each event, and then for each cgroup, one for each place */
    enum count_split split;
    string_vec places;   /* their names; empty for one place that is all */
    i32_vec ids;         /* of places that are CPUs or threads */
    string_vec cgroups;  /* empty unless each of several was counted */
    u32_vec cpus_summed; /* in each value; empty unless they are sums of CPUs */
    u64_vec times_on;    /* for which each event was not turned off; may be empty */
    bool is_cpu_wide;
    u64 wall;
    bool has_cpu_time;
    u64 user, kernel;
};

static inline bool split_is_sum(enum count_split split)
{
    return split >= SPLIT_CORES;
}

/* Adds its value and times. */
static inline void count_add(struct count *sum, const struct count *count)
{
    sum->value += count->value;
    sum->enabled += count->enabled;
    sum->running += count->running;
}

static inline size_t counts_width(const struct counts *counts)
{
    return MAX(counts->places.count, 1) * MAX(counts->cgroups.count, 1);
}

static inline struct count *counts_at(const struct counts *counts, size_t event, size_t place)
{
    return &counts->values.items[event * counts_width(counts) + place];
}

struct count counts_of_tool(const struct counts *counts, enum tool_event tool);
/* Turns `later` into what happened since `earlier`, which may be empty. */
void counts_subtract(struct counts *later, const struct counts *earlier);
/* Marks the events that were off all the time as not counted. */
void counts_void_unused(struct counts *counts);
/* Replaces `to`. */
void counts_copy(struct counts *to, const struct counts *from);
void counts_deinit(struct counts *counts);
