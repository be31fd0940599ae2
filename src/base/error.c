#include "base/error.h"

#include "base/alloc.h"

struct error *error_create(enum error_kind kind, const char *format, ...)
{
    struct error *error = xzalloc(1, sizeof(*error));
    va_list arguments;
    va_start(arguments, format);
    error->kind = kind;
    error->message = xvasprintf(format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(error->remedy);
    error->remedy = xvasprintf(format, arguments);
    va_end(arguments);
    return error;
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_destroy(second);
    return first;
}
