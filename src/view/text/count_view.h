/* Counts in the three layouts of `perf stat`: text, -x and -j. */
#pragma once

#include "analysis/counts/comparison.h"
#include "base/out.h"

struct count_style {
    const char *separator; /* NULL unless -x */
    bool as_json;
    bool groups_digits;
    bool is_repeated;
    bool hides_parts;   /* those that have a sum */
    const char *cgroup; /* may be NULL */
};

/* `title` is what was measured, such as "'ls -l'". */
void counts_print(struct out *out, const struct count_style *style, const struct count_table *table,
                  const char *title);
/* `number` counts the intervals from 0. */
void counts_print_interval(struct out *out, const struct count_style *style,
                           const struct count_table *table, u64 number, u64 elapsed);

void changes_print(struct out *out, const struct count_style *style, const change_list *changes,
                   char *const commands[2], u64 runs);

/* Whole numbers stay whole; others get two decimals. */
void count_put(buffer *line, const struct count_style *style, double value, bool is_whole,
               int width);
