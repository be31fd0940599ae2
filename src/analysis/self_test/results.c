#include "analysis/self_test/results.h"

size_t self_test_count(const struct self_test_results *results, enum outcome outcome)
{
    size_t count = 0;
    vec_each (check, &results->checks)
        count += check->judgement.outcome == outcome;
    return count;
}

void self_test_results_deinit(struct self_test_results *results)
{
    vec_each (check, &results->checks)
        judgement_deinit(&check->judgement);
    vec_each (fact, &results->facts)
        free(fact->text);
    vec_deinit(&results->checks);
    vec_deinit(&results->facts);
    string_vec_deinit(&results->warnings);
}
