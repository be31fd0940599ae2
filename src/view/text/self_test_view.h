/* The checks of `ferv doctor --self-test`, and the block to paste into a report. */
#pragma once

#include "analysis/self_test/results.h"
#include "base/out.h"

void self_test_print_text(struct out *out, const struct self_test_results *results);
void self_test_print_json(struct out *out, const struct self_test_results *results);
