/* All that a self-test has found. */
#pragma once

#include "analysis/self_test/judge.h"

struct self_check {
    const char *id, *title;
    struct judgement judgement;
};

/* A line of the report, about the machine or about how ferv measured on it. */
struct self_fact {
    const char *key;
    char *text;
};

/* A zeroed one is empty. */
struct self_test_results {
    VEC(struct self_check) checks;
    VEC(struct self_fact) facts;
    string_vec warnings;
};

size_t self_test_count(const struct self_test_results *results, enum outcome outcome);
void self_test_results_deinit(struct self_test_results *results);
