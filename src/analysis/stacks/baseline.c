#include "analysis/stacks/baseline.h"

#include <math.h>

#include "base/text.h"

static bool parse_weights(struct contrast_method *method, const char *text)
{
    string_vec words = {0};
    text_split(&words, text, ",");
    bool is_valid = words.count == 2;
    for (size_t i = 0; is_valid && i < 2; i++)
        is_valid = text_to_u64(words.items[i], &method->weights[i]) && method->weights[i];
    string_vec_deinit(&words);
    method->kind = CONTRAST_WEIGHTED;
    return is_valid;
}

bool contrast_method_parse(struct contrast_method *method, const char *text)
{
    static const char *const names[] = {
        [CONTRAST_DELTA_ABS] = "delta-abs", [CONTRAST_DELTA] = "delta", [CONTRAST_RATIO] = "ratio"};
    if (text_starts(text, "wdiff:"))
        return parse_weights(method, text + strlen("wdiff:"));
    array_each (name, names) {
        method->kind = (enum contrast_kind)(name - names);
        if (text_equal(text, *name))
            return true;
    }
    return false;
}

void baseline_init(struct baseline *baseline, size_t files, struct contrast_method method)
{
    *baseline =
        (struct baseline){.method = method, .files = files, .totals = xzalloc(files, sizeof(u64))};
}

void baseline_deinit(struct baseline *baseline)
{
    vec_each (row, &baseline->rows)
        free(row->periods);
    table_deinit(&baseline->rows);
    strpool_deinit(&baseline->strings);
    free(baseline->totals);
}

void baseline_add(struct baseline *baseline, size_t file, const char *cells, u64 period)
{
    struct baseline_row *row = table_get(&baseline->rows, strpool_add(&baseline->strings, cells));
    if (!row->periods)
        row->periods = xzalloc(baseline->files, sizeof(u64));
    row->periods[file] += period;
}

double baseline_share(const struct baseline *baseline, const struct baseline_row *row, size_t file)
{
    return 100 * (double)row->periods[file] / (double)MAX(baseline->totals[file], 1);
}

double baseline_contrast(const struct baseline *baseline, const struct baseline_row *row,
                         size_t file)
{
    const struct contrast_method *method = &baseline->method;
    double before = (double)row->periods[0], after = (double)row->periods[file];
    if (!row->periods[file])
        return NAN;
    if (method->kind <= CONTRAST_DELTA)
        return baseline_share(baseline, row, file) - baseline_share(baseline, row, 0);
    if (!row->periods[0])
        return NAN;
    return method->kind == CONTRAST_RATIO
               ? after / before
               : after * (double)method->weights[1] - before * (double)method->weights[0];
}

struct ranking {
    const struct baseline *baseline;
    size_t file;
};

/* The higher comes first. A row with no figure comes after all that have one. */
static double rank_of(const struct baseline *baseline, const struct baseline_row *row, size_t file)
{
    double figure = file ? baseline_contrast(baseline, row, file) : (double)row->periods[0];
    if (isnan(figure))
        return -INFINITY;
    return baseline->method.kind == CONTRAST_DELTA_ABS ? fabs(figure) : figure;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    const struct baseline *baseline = ranking->baseline;
    const struct baseline_row *a = left, *b = right;
    int order = COMPARE(rank_of(baseline, b, ranking->file), rank_of(baseline, a, ranking->file));
    order = order ? order : COMPARE(b->periods[ranking->file], a->periods[ranking->file]);
    for (size_t file = 0; !order && file < baseline->files; file++)
        order = COMPARE(b->periods[file], a->periods[file]);
    return order ? order : strcmp(a->key, b->key);
}

void baseline_sort(struct baseline *baseline, size_t file)
{
    if (baseline->rows.count)
        qsort_r(baseline->rows.items, baseline->rows.count, sizeof(struct baseline_row),
                compare_rows, &(struct ranking){baseline, file});
}
