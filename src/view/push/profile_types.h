/*
 * What Pyroscope calls each event. It selects a profile by the id NAME:TYPE:UNIT:PERIOD:UNIT, and
 * derives NAME from the type. So a type may hold only letters, digits and _.
 */
#pragma once

#include "view/export/pprof_encoder.h"

struct profile_types {
    VEC(struct pprof_style) styles; /* by event; no two give the same id */
    struct strpool names;
};

void profile_types_init(struct profile_types *types, const struct evlist *events);
void profile_types_deinit(struct profile_types *types);
