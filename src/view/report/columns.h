/* Which columns a report has, and the text of their cells. */
#pragma once

#include "analysis/stacks/ranking.h"
#include "view/report/graph_text.h"

#define MAX_COLUMNS (MAX_SORT_KEYS + FIGURE_KINDS)

struct report_style {
    bool shows_samples, shows_period, shows_modes;
    struct field_list fields; /* these columns follow the usual figures, or replace them */
    bool replaces_figures;
    struct field_list hidden;
    u32 widths[MAX_COLUMNS]; /* 0 for as wide as is needed */
    bool has_widths, is_nested;
    size_t most_rows;      /* 0 for all */
    bool is_bare;          /* rows only, with no comment lines */
    const char *separator; /* NULL for aligned columns */
    size_t name_width;
    bool shows_full_paths, shows_nanoseconds;
    bool is_verbose; /* modules have their paths, and functions their addresses */
    bool has_colour;
    bool as_perf;            /* its padding and its comment lines */
    const char *time_slices; /* for those, what --time said; may be NULL */
    struct graph_style graph;
};

struct figure_column {
    const char *heading, *json_name;
    enum figure figure;
    int width;
    bool is_percent;
};

/* It has either a figure or a key. */
struct report_column {
    const struct figure_column *figure;
    const struct sort_key *key;
};

struct report_columns {
    struct report_column items[MAX_COLUMNS];
    size_t count;
};

struct report_columns report_columns_of(const struct report_style *style,
                                        const struct report_options *options);

/* `row` may be NULL. */
double figure_percent(const struct figure_column *column, const struct report *report,
                      const struct report_row *row);

void report_cell_put(buffer *line, const struct report_style *style, const struct sort_key *key,
                     const struct subject *subject);
/* Writes over each separator in a cell, as perf does. `separator` may be NULL. */
void cell_mask_separator(char *text, const char *separator);
