/*
 * A probe as the user writes it:
 *
 *   [[GROUP:]EVENT=]FUNCTION[@FILE][+OFFSET|%return|:LINE] [[NAME=]VALUE[:TYPE]]...
 *   [[GROUP:]EVENT=]FILE:LINE ...
 *   [[GROUP:]EVENT=]%[sdt_PROVIDER:]MARKER
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Any text may be NULL. */
struct probe_spec {
    char *group, *event;
    char *point;    /* all that says where, as it was typed */
    char *function; /* a name, a glob or an address */
    char *file;
    char *marker; /* a glob of "sdt_PROVIDER:NAME" */
    u64 offset;
    u64 line; /* in the file, or from the function's first */
    bool at_return;
    string_vec values;
};

/* Deinit it also after a failure. */
struct error *probe_spec_parse(struct probe_spec *spec, const char *text) MUST_CHECK;
void probe_spec_deinit(struct probe_spec *spec);

/* Whether a value, without its name, is in the kernel's own syntax and names no variable. */
bool probe_value_is_raw(const char *value);
/* Cuts it at its first dot or @, and puts _ for what else an event's name may not hold. */
char *probe_name_from(const char *function);

static inline bool text_is_glob(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}

/* Globs joined by &, | and !, with brackets. Sets `*is_valid`, which may be NULL. */
bool name_filter_accepts(const char *filter, const char *name, bool *is_valid);
