/* A listing's rows and their costs. listing.h makes one. */
#pragma once

#include "analysis/code/annotation.h"

struct listing_style {
    bool shows_source, shows_bytes;
    bool only_lines;                  /* the source with its cost, and no instructions */
    bool is_global;                   /* shares are of the whole profile, and not of the function */
    bool counts_hits;                 /* shares are of samples, and not of periods */
    bool shows_samples, shows_period; /* in place of shares */
    bool shows_full_paths;
};

enum listing_kind {
    LISTING_INSTRUCTION,
    LISTING_SOURCE,
    LISTING_LOOP,
    LISTING_REMARK, /* the function and file that the next lines are from, or a gap */
};

struct listing_row {
    enum listing_kind kind;
    u32 instruction;
    const char *text; /* not yet made printable */
    bool has_cost;
};

struct listing {
    const struct annotation *annotation;
    const struct listing_style *style;
    struct source_files *sources;

    VEC(struct listing_row) rows;
    VEC(struct weight) weights; /* for each row, one for each column */
    string_vec problems;        /* with its source files */
    struct arena texts;
};

static inline struct weight listing_weight(const struct listing *listing, size_t row, size_t column)
{
    return listing->weights.items[row * listing->annotation->columns.count + column];
}

double listing_share(const struct listing *listing, struct weight weight, size_t column);
double listing_percent(const struct listing *listing, size_t row, size_t column);
/* The highest in any column. */
double listing_heat(const struct listing *listing, size_t row);
/* What its costs are: "Percent", "Samples" or "Period". */
const char *listing_cost_heading(const struct listing_style *style);
int listing_cost_width(const struct listing_style *style);
void listing_put_weight(buffer *line, const struct listing *listing, struct weight weight,
                        size_t column, int width);
/* The cell of one column, of listing_cost_width(). */
void listing_put_cost(buffer *line, const struct listing *listing, size_t row, size_t column);

/* A file as the style shows it. */
const char *listing_file_label(const struct listing_style *style, const char *path);

/* For the ways of building one. */
void listing_add(struct listing *listing, struct listing_row row, const struct weight *weights);
/* These note a problem with the file. The second gives NULL for a line that is not at hand. */
const struct source_file *listing_source_file(struct listing *listing, const char *file);
const char *listing_source_line(struct listing *listing, const char *file, u32 line);
