/* Taking text apart, and finding what a misspelt word meant. Nothing here depends on the locale. */
#pragma once

#include "base/buffer.h"

static inline bool text_equal(const char *left, const char *right)
{
    return strcmp(left, right) == 0;
}

static inline bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix);

/* Appends the pieces that are not empty. */
void text_split(string_vec *pieces, const char *text, const char *separators);

/* Cuts off the next line in place and returns it, or NULL after the last. */
char *text_next_line(char **rest);

/* What follows "KEY:" and blanks at the start of a line, up to the end of the text; or NULL. */
const char *text_field(const char *text, const char *key);

/* A whole number, decimal or 0x, with nothing around it. */
bool text_to_u64(const char *text, u64 *number);
/* The same with an optional k, m or g (of 1024), and b. */
bool text_to_size(const char *text, u64 *bytes);
/* A number that is finite and not negative. */
bool text_to_double(const char *text, double *number);
/* "1.5", "200ms", "2m": a bare number counts `bare_unit` nanoseconds. */
bool text_to_duration(const char *text, u64 bare_unit, u64 *ns);
/* "0-3,8", without repeats. */
bool text_to_ranges(const char *text, i32_vec *numbers);

/* Appends the words as a shell would need them typed. */
void text_quote_command(buffer *line, char *const *words, size_t count);

#define BRIEF_LIST 4

/* "a, b, c, d and 2 more". The caller frees. */
char *text_list_briefly(const string_vec *names);

#define NEAREST_LIMIT 3

/* Collects the few candidates nearest to a word. */
struct nearest {
    const char *word;
    string_vec best;
    size_t distance;
};

/* `word` must last until nearest_finish(). */
void nearest_init(struct nearest *nearest, const char *word);
void nearest_offer(struct nearest *nearest, const char *candidate);
/* "Did you mean 'a' or 'b'? ", or "" if nothing is near. Frees the search. The caller frees. */
char *nearest_finish(struct nearest *nearest, const char *prefix);
