#include "analysis/stacks/difference.h"

#include <math.h>

#include "analysis/counts/spread.h"

/* That no function at all is marked by chance. */
#define CONFIDENCE 0.99
#define ENOUGH_TO_TEST 10
/* What a machine does by itself between two runs, as a part of a function's cost. */
#define DRIFT 0.08
#define SHARE_ERRORS 2.0
/* A function that is most of the profile cannot change its share by much. */
#define DOMINANT_SHARE 67.0
#define DOMINANT_DRIFT 0.12

static size_t length_without_marks(const char *name)
{
    static const char *const marks[] = {" [clone ", ".isra.",     ".constprop.", ".part.",
                                        ".cold",    ".lto_priv.", ".llvm."};
    size_t length = strlen(name);
    array_each (mark, marks) {
        const char *at = strstr(name, *mark);
        length = at ? MIN(length, (size_t)(at - name)) : length;
    }
    return length;
}

void difference_add(struct difference *difference, const struct selection *selection, int side)
{
    vec_each (entry, &selection->profile->entries) {
        if (!selection_has(selection, entry))
            continue;
        u32 frame = names_own_frame(symbolizer_name(selection->symbolizer, entry->key.location));
        const struct function *function = symbolizer_function(selection->symbolizer, frame);
        struct function_change wanted = {
            .key = {strpool_add_n(&difference->strings, function->name,
                                  length_without_marks(function->name)),
                    function_is_kernel(function)}};
        struct function_change *change = table_get(&difference->functions, wanted.key);
        change->dso = strpool_add(&difference->strings, function->key.dso);
        weight_add(&change->costs[side], entry->weight);
        weight_add(&difference->totals[side], entry->weight);
    }
}

/* Of a sum of samples that arrive by chance. */
static double variance_of(struct weight cost)
{
    return cost.samples ? (double)cost.period * (double)cost.period / (double)cost.samples : 0;
}

static double share_variance(const struct difference *difference,
                             const struct function_change *function, int side)
{
    double share = difference_share(difference, function, side);
    return share * (100 - share) / (double)MAX(difference->totals[side].samples, 1);
}

static bool is_real(const struct difference *difference, const struct function_change *function,
                    double errors)
{
    const struct weight *costs = function->costs;
    double change = change_of(costs), before = (double)costs[BEFORE].period;
    double share_change = difference_share(difference, function, AFTER) -
                          difference_share(difference, function, BEFORE);
    double share_error = sqrt(share_variance(difference, function, BEFORE) +
                              share_variance(difference, function, AFTER));
    if (fabs(change) <=
        MAX(errors * sqrt(variance_of(costs[BEFORE]) + variance_of(costs[AFTER])), DRIFT * before))
        return false;
    return (change > 0 ? share_change : -share_change) > SHARE_ERRORS * share_error ||
           (difference_share(difference, function, BEFORE) > DOMINANT_SHARE &&
            fabs(change) > DOMINANT_DRIFT * before);
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    int order = a->is_real != b->is_real
                    ? COMPARE(b->is_real, a->is_real)
                    : COMPARE(fabs(change_of(b->costs)), fabs(change_of(a->costs)));
    return order ? order : strcmp(a->key.name, b->key.name);
}

void difference_judge(struct difference *difference)
{
    size_t tests = 0;
    vec_each (function, &difference->functions)
        tests += function->costs[BEFORE].samples + function->costs[AFTER].samples >= ENOUGH_TO_TEST;
    double errors = student_quantile(1 - (1 - CONFIDENCE) / (double)MAX(tests, 1), 1000);
    vec_each (function, &difference->functions)
        function->is_real = is_real(difference, function, errors);
    vec_sort(&difference->functions, compare_changes);
}

void difference_deinit(struct difference *difference)
{
    table_deinit(&difference->functions);
    strpool_deinit(&difference->strings);
}
