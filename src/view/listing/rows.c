#include "view/listing/rows.h"

#include <inttypes.h>

#include "base/file.h"

void listing_add(struct listing *listing, struct listing_row row, const struct weight *weights)
{
    row.has_cost = weights != NULL;
    vec_push(&listing->rows, row);
    for (size_t i = 0; i < listing->annotation->columns.count; i++)
        vec_push(&listing->weights, weights ? weights[i] : (struct weight){0});
}

const struct source_file *listing_source_file(struct listing *listing, const char *file)
{
    const struct source_file *source =
        source_files_get(listing->sources, file, listing->annotation->site.module);
    if (source->problem && !string_vec_contains(&listing->problems, source->problem))
        vec_push(&listing->problems, xstrdup(source->problem));
    return source;
}

const char *listing_source_line(struct listing *listing, const char *file, u32 line)
{
    return source_file_line(listing_source_file(listing, file), line);
}

double listing_share(const struct listing *listing, struct weight weight, size_t column)
{
    const struct event_column *of = &listing->annotation->columns.items[column];
    struct weight whole =
        listing->style->is_global ? of->whole : annotation_local(listing->annotation, column);
    return listing->style->counts_hits ? percent_of(weight.samples, whole.samples)
                                       : percent_of(weight.period, whole.period);
}

double listing_percent(const struct listing *listing, size_t row, size_t column)
{
    return listing_share(listing, listing_weight(listing, row, column), column);
}

double listing_heat(const struct listing *listing, size_t row)
{
    double heat = 0;
    for (size_t column = 0; column < listing->annotation->columns.count; column++)
        heat = MAX(heat, listing_percent(listing, row, column));
    return heat;
}

const char *listing_cost_heading(const struct listing_style *style)
{
    return style->shows_period ? "Period" : style->shows_samples ? "Samples" : "Percent";
}

int listing_cost_width(const struct listing_style *style)
{
    return style->shows_period ? 12 : 8;
}

void listing_put_weight(buffer *line, const struct listing *listing, struct weight weight,
                        size_t column, int width)
{
    const struct listing_style *style = listing->style;
    if (style->shows_period || style->shows_samples)
        buffer_printf(line, "%*" PRIu64, width,
                      style->shows_period ? weight.period : weight.samples);
    else
        buffer_printf(line, "%*.2f", width, listing_share(listing, weight, column));
}

void listing_put_cost(buffer *line, const struct listing *listing, size_t row, size_t column)
{
    int width = listing_cost_width(listing->style);
    if (!listing->rows.items[row].has_cost) {
        buffer_fill(line, ' ', (size_t)width);
        return;
    }
    buffer_text(line, listing->style->shows_period ? " " : ""); /* a period may fill its cell */
    listing_put_weight(line, listing, listing_weight(listing, row, column), column,
                       width - listing->style->shows_period);
}

const char *listing_file_label(const struct listing_style *style, const char *path)
{
    return style->shows_full_paths ? path : path_base(path);
}
