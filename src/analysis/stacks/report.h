/* One event's samples as ranked rows. */
#pragma once

#include "analysis/stacks/call_tree.h"
#include "analysis/stacks/sort_keys.h"
#include "profile/core_shares.h"

struct report_options {
    struct sort_order order;
    const struct sample_filter *filter;
    bool with_children, ranks_by_children;
    bool of_branches;
    bool with_latency, latency_leads; /* the second is the profile's `weighs_latency` */
    bool is_relative;                 /* shares are of what passes the filter, not of all */
    double percent_limit;
    u64 least_samples;
    struct field_list criteria; /* what ranks the rows; if it is empty, see report_rank_of() */
    bool puts_callers_first;    /* of rows that have the same Children */
    u64 ranking_member;         /* of a group: 0 for its leader */
};

/* Both measures, whichever of them the profile weighs by. */
struct cost {
    u64 period, latency;
};

struct report_row {
    struct {
        u32 context_group, frame_group;
    } key;
    struct subject subject;       /* one of those that it stands for */
    struct weight self, children; /* see profile_weigh() */
    struct cost own_cost, children_cost;
    u64 mode_periods[4]; /* from FIGURE_KERNEL on */
    u64 mispredicted;
    u32 counted_to;    /* the end of the last subtree in `children`: a recursion counts once */
    u32 last_nodes[2]; /* plus one: see `earlier_nodes` */
};

struct last_row {
    u32 context; /* plus one */
    u32 row;
};

struct group {
    struct {
        u64 identities[MAX_SORT_KEYS][2];
    } key;
};

/* All that it points to must outlive the report. */
struct report_setup {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct call_tree *tree; /* NULL if neither Children nor a graph is wanted */
    const struct report_options *options;
    u32 event;
    const u32_vec *members; /* the other events of a group that it leads; may be NULL */
};

struct report {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct call_tree *tree; /* may be NULL */
    const struct report_options *options;
    u32 event;

    VEC(struct report) members;
    VEC(const struct report_row *) peers; /* for each row, its row in each member or NULL */

    struct weight total;
    struct cost total_cost;
    core_shares cores;                     /* of that */
    VEC(const struct report_row *) ranked; /* those to show */

    TABLE(struct report_row) rows;
    TABLE(struct group) groups;
    u32_vec context_groups, frame_groups; /* plus one; 0 until known */
    /* Chains the tree's nodes that count toward a row, and those whose own samples do. */
    u32_vec earlier_nodes[2];
    VEC(struct last_row) last_rows; /* by frame group */
};

/* Adds up the rows and ranks them. */
void report_init(struct report *report, struct report_setup setup);
void report_deinit(struct report *report);

/* The row that a subject of any report on the same profile belongs in, or NULL. */
const struct report_row *report_find_row(const struct report *report,
                                         const struct subject *subject);

/* A report is the member 0 of its own group. */
static inline const struct report *report_member(const struct report *report, size_t member)
{
    return member ? &report->members.items[member - 1] : report;
}

/* NULL if that member has nothing there. */
static inline const struct report_row *report_peer(const struct report *report,
                                                   const struct report_row *row, size_t member)
{
    size_t first = table_id(&report->rows, row) * report->members.count;
    return member ? report->peers.items[first + member - 1] : row;
}

/* Replaces `nodes` with those that are frames of the row, or with `own` its leaves, in order. */
void report_nodes_of(struct report *report, const struct report_row *row, bool own, u32_vec *nodes);

static inline struct weight report_rank_of(const struct report *report,
                                           const struct report_row *row)
{
    return report->options->ranks_by_children ? row->children : row->self;
}

static inline double report_percent(const struct report *report, struct weight weight)
{
    return percent_of(weight.period, report->total.period);
}
