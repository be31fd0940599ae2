/* One event's samples as ranked rows. */
#pragma once

#include "analysis/sort_keys.h"

struct report_options {
    struct sort_order order;
    const struct sample_filter *filter;
    bool with_children, ranks_by_children;
    bool of_branches;
    bool is_relative; /* shares are of what passes the filter, not of all */
    double percent_limit;
};

struct report_row {
    struct {
        u32 context_group, frame_group;
    } key;
    struct subject subject; /* one of those that it stands for */
    struct weight self, children;
    u64 mispredicted;
    u32 last_entry; /* plus one: so that a recursion counts once */
};

struct group {
    struct {
        u64 identities[MAX_SORT_KEYS][2];
    } key;
};

struct report {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct report_options *options;
    u32 event;
    struct weight total;
    VEC(const struct report_row *) ranked; /* those to show */

    TABLE(struct report_row) rows;
    TABLE(struct group) groups;
    u32_vec context_groups, frame_groups; /* plus one; 0 until known */
};

/* The arguments must outlive the report. */
void report_build(struct report *report, const struct profile *profile,
                  struct symbolizer *symbolizer, const struct report_options *options, u32 event);
void report_deinit(struct report *report);

/* Whether the entry is of this event and passes the filter on threads. */
bool report_includes(struct report *report, const struct profile_entry *entry);
/* The row that one of such an entry's frames counts toward, or NULL. */
const struct report_row *report_row_of(struct report *report, const struct profile_entry *entry,
                                       u32 frame);

static inline struct weight report_rank_of(const struct report *report,
                                           const struct report_row *row)
{
    return report->options->ranks_by_children ? row->children : row->self;
}

static inline double report_percent(const struct report *report, struct weight weight)
{
    return percent_of(weight.period, report->total.period);
}
