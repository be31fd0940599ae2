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
    CELL_TIME, /* nanoseconds; negative if unknown */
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
    struct cell (*value)(const struct subject *subject); /* NULL in a struct field_key */
};

struct cell sort_key_value(const struct sort_key *key, const struct subject *subject);

/* A key that is a tracepoint's field. It owns its name. */
struct field_key {
    struct sort_key key;
    size_t place; /* in a struct trace_text */
};

struct field_keys {
    struct field_key items[MAX_TRACE_FIELDS];
    size_t count;
};

void field_keys_deinit(struct field_keys *keys);

/* What a row adds up. */
enum figure {
    FIGURE_NONE,
    FIGURE_SELF,
    FIGURE_CHILDREN,
    FIGURE_KERNEL, /* these four divide the row's own period */
    FIGURE_USER,
    FIGURE_GUEST_KERNEL,
    FIGURE_GUEST_USER,
    FIGURE_SAMPLES,
    FIGURE_PERIOD,
    FIGURE_LATENCY,
    FIGURE_LATENCY_CHILDREN,
    FIGURE_MISPREDICTED,
    FIGURE_KINDS,
};

#define MAX_SORT_KEYS 8

/* A key or a figure. */
struct field {
    const struct sort_key *key;
    enum figure figure;
};

/* It has no repeats. A zeroed one is empty. */
struct field_list {
    struct field items[MAX_SORT_KEYS + FIGURE_KINDS];
    size_t count;
};

struct sort_order {
    const struct sort_key *keys[MAX_SORT_KEYS];
    size_t count;
    struct field_list named; /* those keys, and the figures that were named among them */
    bool adds_to_defaults;   /* it began with "+" */
    /* These keys make no rows, and only rank them. */
    bool has_latency, has_latency_children;
};

/* "comm,dso,symbol" */
struct error *sort_order_parse(struct sort_order *order, const char *text) MUST_CHECK;
/* The same, where any other name is taken for a field, and added to `fields`. It must not move. */
struct error *sort_order_parse_with(struct sort_order *order, const char *text,
                                    struct field_keys *fields) MUST_CHECK;
struct error *sort_key_unknown(const char *name) MUST_CHECK;
/* These append what it does not have yet. */
struct error *sort_order_add(struct sort_order *order, const char *name) MUST_CHECK;
struct error *sort_order_add_field(struct sort_order *order, struct field field) MUST_CHECK;
/* perf's "pid" is a thread, where ferv's is a process. */
void sort_order_take_perfs_pid(struct sort_order *order);
bool sort_order_has(const struct sort_order *order, const char *name);
bool sort_order_has_scope(const struct sort_order *order, enum key_scope scope);
bool sort_order_has_lines(const struct sort_order *order);

bool field_list_has(const struct field_list *list, struct field field);
/* Unless it has it. All its keys must be among those of one order. */
void field_list_add(struct field_list *list, struct field field);
void field_list_add_all(struct field_list *list, const struct field_list *more);

static inline bool field_list_has_figure(const struct field_list *list, enum figure figure)
{
    return field_list_has(list, (struct field){NULL, figure});
}

int cell_compare(struct cell a, struct cell b);
