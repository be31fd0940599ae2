/* Turns a table's options into its keys, its ranking, its columns and its graphs. */
#pragma once

#include "cli/table/table_options.h"

/* What the command knows of its samples. */
struct table_subject {
    const char *usual_keys;
    bool has_stacks; /* that the table may use */
    bool as_json;
};

/* Once, with `report.filter` set. */
struct error *table_plan(struct table_settings *settings,
                         const struct table_subject *subject) MUST_CHECK;

/* Before or after that: whether --sort or --fields has this key. */
bool table_has_key(const struct table_settings *settings, const char *name);
/* The same: it asks for what only stacks can give. */
bool table_needs_stacks(const struct table_settings *settings);
/* The same: it asks for a layout that the browser has not. */
bool table_needs_text(const struct table_settings *settings);
