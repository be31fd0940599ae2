/* From the name of an event, without its modifiers, to the events that it opens on this machine. */
#pragma once

#include "event/pmu.h"

/* What is looked up once for a whole list. */
struct resolver {
    struct evlist *list;
    pmu_list pmus;
    int tracefs, tracefs_failure;
};

void resolver_init(struct resolver *resolver, struct evlist *list);
void resolver_deinit(struct resolver *resolver);

/* Appends one event, or several for a wildcard or for a name that several PMUs have. */
struct error *resolver_add(struct resolver *resolver, const char *name) MUST_CHECK;
