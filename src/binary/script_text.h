/* The source of a script, all of it or some lines, and which lines go with a function. */
#pragma once

#include "base/buffer.h"
#include "base/strpool.h"

#define JAVASCRIPT_TOP_LEVEL "(top level)"

struct text_line {
    u64 key; /* its number */
    const char *text;
};

/* In order. Some may be missing. */
typedef VEC(struct text_line) text_lines;

/* Appends the lines of a whole file, with tabs as spaces. */
void text_lines_split(text_lines *lines, struct strpool *strings, const buffer *bytes);
/* NULL if it is missing. */
const char *text_line(const text_lines *lines, u32 number);

/* Whether a function of this name is a script's code outside any function. */
bool script_is_top_level(const char *name);

/*
 * Appends, in order, the numbers of the lines to show for a function: all of a short one, or else
 * those near `sampled`, which are in order. `first_line` is 0 if it is unknown.
 */
void script_choose_lines(const text_lines *lines, const char *name, u32 first_line,
                         const u32_vec *sampled, u32_vec *chosen);
