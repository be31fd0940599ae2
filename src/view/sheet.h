/* A plain table, as aligned text or as a JSON array of objects. */
#pragma once

#include "base/arena.h"
#include "view/json.h"

enum sheet_type {
    SHEET_TEXT,
    SHEET_FIGURE, /* text that is aligned as a number */
    SHEET_COUNT,
    SHEET_TIME, /* nanoseconds */
    SHEET_BYTES,
    SHEET_PERCENT,
    SHEET_CHANGE, /* a percentage with its sign */
    SHEET_FLAG,
};

struct sheet_column {
    const char *heading; /* NULL for a column that only JSON has */
    const char *key;     /* "" for one that only text has; NULL ends the list */
    enum sheet_type type;
};

struct sheet_cell {
    const char *text; /* NULL if unknown */
    double number;    /* NAN if unknown */
};

struct sheet {
    const struct sheet_column *columns;
    VEC(struct sheet_cell) cells;
    struct arena texts;
};

/* `columns` must outlive it. sheet_finish() frees it. */
void sheet_init(struct sheet *sheet, const struct sheet_column *columns);

/* Each row's cells are added in order. */
void sheet_text(struct sheet *sheet, const char *text);
void sheet_number(struct sheet *sheet, double number);

/* Where it has rows, prints it under a title, as text; with `json`, always, under `key`. Frees it.
 */
void sheet_finish(struct sheet *sheet, struct out *out, struct json *json, const char *title,
                  const char *key);
