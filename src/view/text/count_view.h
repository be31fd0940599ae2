/* Counts in the three layouts of `perf stat`: text, -x and -j. */
#pragma once

#include "analysis/counts/comparison.h"
#include "view/counts/count_style.h"

/* `title` is what was measured, such as "'ls -l'". */
void counts_print(struct out *out, const struct count_style *style, const struct count_table *table,
                  const char *title);
/* `number` counts the intervals from 0. */
void counts_print_interval(struct out *out, const struct count_style *style,
                           const struct count_table *table, u64 number, u64 elapsed);

void changes_print(struct out *out, const struct count_style *style, const change_list *changes,
                   char *const commands[2], u64 runs);
