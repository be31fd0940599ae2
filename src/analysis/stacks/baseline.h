/* Rows of several recordings side by side, each set against the first. Nothing is judged. */
#pragma once

#include "base/error.h"
#include "base/strpool.h"
#include "base/table.h"

enum contrast_kind {
    CONTRAST_DELTA_ABS, /* of the shares; ranked by its size */
    CONTRAST_DELTA,     /* the same, ranked with its sign */
    CONTRAST_RATIO,     /* of the periods */
    CONTRAST_WEIGHTED,  /* the difference of the periods, each times its weight */
};

struct contrast_method {
    enum contrast_kind kind;
    u64 weights[2]; /* of the baseline, and of the other */
};

/* "ratio", "wdiff:1,2" and so on. */
bool contrast_method_parse(struct contrast_method *method, const char *text);

struct baseline_row {
    const char *key; /* its cells, with a newline after each */
    u64 *periods;    /* by file; 0 where that has no such row */
};

struct baseline {
    struct contrast_method method;
    size_t files;
    u64 *totals;
    TABLE(struct baseline_row) rows;
    struct strpool strings;
};

void baseline_init(struct baseline *baseline, size_t files, struct contrast_method method);
void baseline_deinit(struct baseline *baseline);

void baseline_add(struct baseline *baseline, size_t file, const char *cells, u64 period);
/* By this file's figure; or with 0, by the baseline's share. Nothing can be added afterwards. */
void baseline_sort(struct baseline *baseline, size_t file);

double baseline_share(const struct baseline *baseline, const struct baseline_row *row, size_t file);
/* NAN where the row lacks a side that the method needs. */
double baseline_contrast(const struct baseline *baseline, const struct baseline_row *row,
                         size_t file);
