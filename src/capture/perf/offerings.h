/* The events that this machine really offers, for `ferv list`. */
#pragma once

#include "base/diag.h"
#include "base/vec.h"

struct event_kind {
    const char *word, *long_word; /* either selects the kind */
    const char *label;
    const char *perf_key; /* of a name, in perf's JSON */
};

struct offering {
    char *name, *alias, *description; /* the last two may be NULL */
    const struct event_kind *kind;
};

typedef VEC(struct offering) offering_list;

struct offering_setup {
    /* With either, only the markers of that program or those processes, and of their libraries. */
    const char *program;
    i32_vec pids;
    const char *unit; /* NULL, or only the events of the PMUs that this pattern fits */
    bool is_as_perf;  /* tool events count as software, and any list has the cache's markers */
};

/* A pattern is a kind's word, a glob or a part of a name. With none, all are listed. */
void offerings_find(offering_list *list, char *const *patterns, const struct offering_setup *setup,
                    const struct diag *diag);
void offerings_deinit(offering_list *list);
