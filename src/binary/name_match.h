/* How well a function's name fits what a user has typed. */
#pragma once

#include "base/util.h"

enum name_match {
    MATCH_NONE,
    MATCH_PART,
    MATCH_UNQUALIFIED,
    MATCH_WHOLE,
};

/* `name` is `raw` made readable. A closure fits as well as the function that it lies in. */
enum name_match name_match_with_inner(const char *raw, const char *name, const char *wanted);
/* The same, but then the closure fits only in part. */
enum name_match name_match(const char *raw, const char *name, const char *wanted);
/* For a script's function, whose scopes end in other marks. */
enum name_match name_match_interpreted(const char *name, const char *wanted);

/* The length of a symbol without the marks of a compiler's copies and parts, as in f.isra.0. */
size_t name_stem(const char *raw);
/* Without those marks, and demangled. The caller frees. */
char *name_in_source(const char *raw);

/* FUNCTION, or FILE:FUNCTION with the start of the file's name. */
struct wanted_name {
    const char *text;
    const char *function;
    size_t file_length;
};

struct wanted_name wanted_name_of(const char *text);
