/*
 * A table whose layout is known beforehand, so that each row is printed as it comes: as a line of
 * text, or as a JSON object. A `struct sheet` instead keeps its rows, to fit the columns to them.
 */
#pragma once

#include "view/json.h"

#define FIXED_HEADING_LINES 3

enum fixed_type {
    FIXED_TEXT,
    FIXED_INTEGER,
    FIXED_ZERO_PADDED,
    FIXED_DURATION,      /* nanoseconds, which text shows as milliseconds */
    FIXED_MEAN_DURATION, /* the same, from `mean` */
    FIXED_TIME,          /* nanoseconds, shown as seconds; text drops what is under a microsecond */
    FIXED_ROUNDED_TIME,  /* the same, but text rounds it */
};

/* A string that is NULL prints nothing. */
struct fixed_column {
    enum fixed_type type;
    const char *key; /* NULL for a column that only text has */
    bool is_json_only;
    int width; /* of the value; text is aligned left, and numbers right */
    const char *before, *after;
    const char *if_unknown, *if_absent; /* in place of the value and what surrounds it */
    const char *heading[FIXED_HEADING_LINES];
};

enum fixed_state {
    FIXED_ABSENT,  /* it does not apply to this row, and JSON leaves its key out */
    FIXED_UNKNOWN, /* null in JSON */
    FIXED_KNOWN,
};

struct fixed_cell {
    enum fixed_state state;
    union {
        const char *text;
        i64 integer;
        u64 ns;
        double mean;
    };
};

struct fixed_table {
    const struct fixed_column *columns;
    size_t column_count, heading_lines;
};

void fixed_table_print_heading(const struct fixed_table *table, struct out *out);
/* `cells` has one for each column. `json` is NULL for text. */
void fixed_table_print_row(const struct fixed_table *table, struct out *out, struct json *json,
                           const struct fixed_cell *cells);
