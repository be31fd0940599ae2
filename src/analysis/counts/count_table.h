/* Counts as rows: scaled, summed over PMUs, averaged over runs, and with their derived figures. */
#pragma once

#include "analysis/counts/spread.h"
#include "event/counts.h"
#include "event/roles.h"

enum row_kind {
    ROW_PLAIN,
    ROW_SUM,  /* of one name on several PMUs */
    ROW_PART, /* one kind of core's share of that */
};

struct count_row {
    const struct event *event; /* of a sum, the first part's */
    char *name;
    enum role role;
    enum row_kind kind;
    size_t place;
    size_t parts; /* on how many PMUs its name opened an event */
    u32 group;
    u32 cpus;    /* how many it is the sum of, where places are such sums */
    u64 time_on; /* in all runs; rows that differ in it were not on together. 0 if unknown */

    bool is_unsupported;
    bool is_estimate;    /* it shared its counter with other events */
    struct spread value; /* in the event's unit; has no values if it was never counted */
    struct spread running, running_percent;

    double metric;
    const char *metric_unit; /* NULL for no metric */
    bool metric_is_percent;
};

/* A zeroed one is empty. */
struct count_table {
    VEC(struct count_row) rows;
    enum count_split split;
    string_vec places, cgroups; /* a row's place runs through the places of each cgroup in turn */
    bool is_cpu_wide;
    struct spread wall, user, kernel; /* in seconds */
    u64_vec walls;                    /* of each run */
};

struct count_rules {
    bool leaves_unscaled;       /* an event that took turns shows only what it saw */
    bool leaves_unmerged;       /* each PMU's part has a row, and there are no sums */
    bool leaves_cores_unmerged; /* the same, for kinds of core alone */
};

/* Each call adds one run of the same events, which must outlive the table. */
void count_table_add(struct count_table *table, const struct evlist *events,
                     const struct counts *counts);
void count_table_add_by(struct count_table *table, const struct evlist *events,
                        const struct counts *counts, struct count_rules rules);
void count_table_deinit(struct count_table *table);

/* The first row of this role that has a value and is not a part, or NULL. */
const struct count_row *count_table_find(const struct count_table *table, enum role role);
