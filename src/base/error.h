/* A function that can fail returns NULL or an error, which the caller then owns. */
#pragma once

#include "base/util.h"

enum error_kind {
    ERROR_FAILURE,
    ERROR_USAGE,
    ERROR_COMMAND_NOT_FOUND,
    ERROR_COMMAND_NOT_RUNNABLE,
};

struct error {
    enum error_kind kind;
    char *message; /* what failed and why */
    char *remedy;  /* what to do about it, or NULL */
};

struct error *error_create(enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(2, 3) MUST_CHECK __attribute__((returns_nonnull));
#define error_new(...) error_create(ERROR_FAILURE, __VA_ARGS__)
#define error_usage(...) error_create(ERROR_USAGE, __VA_ARGS__)

/* Sets the remedy and returns the same error. */
struct error *error_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

void error_destroy(struct error *error);

/* Returns `first` if there is one, else `second`, and destroys the one not returned. */
struct error *error_first(struct error *first, struct error *second) MUST_CHECK;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
