/* What a report's rows can be told apart by. Each key is one row of a table, and one column. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* One sample, or one frame of its stack, or one branch. */
struct subject {
    const struct symbolizer *symbolizer;
    const struct context *context;
    u32 frame;
    u32 target_frame;                  /* of a branch */
    const struct branch_entry *branch; /* NULL for a sample */
};

enum cell_type {
    CELL_TEXT,
    CELL_NUMBER,
    CELL_COUNT,
    CELL_THREAD, /* a number and a name */
    CELL_FUNCTION,
    CELL_LINE, /* a path and a number */
};

/* A column's value. `identity` is equal for two subjects that belong in one row. */
struct cell {
    u64 identity[2];
    const char *text; /* NULL if unknown */
    i64 number;
    const struct function *function;
};

enum key_scope {
    KEY_OF_CONTEXT,
    KEY_OF_FRAME,
    KEY_OF_BRANCH,
};

struct sort_key {
    const char *name, *alias;
    const char *heading;
    enum key_scope scope;
    enum cell_type type;
    struct cell (*value)(const struct subject *subject);
};

#define MAX_SORT_KEYS 8

struct sort_order {
    const struct sort_key *keys[MAX_SORT_KEYS];
    size_t count;
    /* These keys make no rows, and only rank them. */
    bool has_latency, has_latency_children;
};

/* "comm,dso,symbol" */
struct error *sort_order_parse(struct sort_order *order, const char *text) MUST_CHECK;
bool sort_order_has(const struct sort_order *order, const char *name);
bool sort_order_has_scope(const struct sort_order *order, enum key_scope scope);
bool sort_order_has_lines(const struct sort_order *order);

int cell_compare(struct cell a, struct cell b);
