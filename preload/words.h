/* Reading and writing short texts, with no help from libc. */
#pragma once

#include <string.h>

#include "base/util.h"

/* What follows the prefix, or NULL if the text does not start so. */
static inline const char *words_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* The length of what comes before the first `stop`, or of all. */
static inline size_t words_span(const char *text, char stop)
{
    size_t length = 0;
    while (text[length] && text[length] != stop)
        length++;
    return length;
}

/* Reads a decimal number, and passes the character after it. */
static inline u64 words_take_number(const char **text)
{
    u64 number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number * 10 + (u64)(**text - '0');
    *text += **text != 0;
    return number;
}

/* These return the new end, where they have put a NUL. */
static inline char *words_put(char *at, const char *text)
{
    while ((*at = *text++))
        at++;
    return at;
}

static inline char *words_put_number(char *at, u64 number)
{
    char digits[24] = "", *first = digits + sizeof(digits) - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return words_put(at, first);
}

/* The value of a variable, or NULL. The environment may be NULL. */
static inline const char *words_variable(char *const *environment, const char *name_and_sign)
{
    const char *value = NULL;
    for (; environment && *environment && !value; environment++)
        value = words_after(*environment, name_and_sign);
    return value;
}
