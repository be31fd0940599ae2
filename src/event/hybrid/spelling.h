/*
 * An event's name taken apart. Recorders spell one event in several ways: cpu_atom/cycles:P/,
 * cpu_atom/cycles/P, or cycles:P with the PMU only in its config.
 */
#pragma once

#include "base/vec.h"

struct spelling {
    char *pmu;        /* NULL unless it names the PMU of one kind of core */
    string_vec terms; /* the event and what qualifies it; not those that say how to sample it */
    char *letters;    /* the modifiers */
};

void spelling_init(struct spelling *spelling, const char *name);
void spelling_deinit(struct spelling *spelling);

/* Whether it names what it counts. A raw code means something else on each kind of core. */
bool spelling_is_symbolic(const struct spelling *spelling);
/* Whether the first `count` terms agree, and both have that many. */
bool spellings_agree(const struct spelling *a, const struct spelling *b, size_t count);
/* "cycles:P", or with a `pmu`, "cpu_atom/cycles/P". It must have a term. The caller frees. */
char *spelling_join(const struct spelling *spelling, const char *pmu);

bool pmu_name_is_of_cores(const char *name);
