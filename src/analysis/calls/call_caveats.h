/* What the figures of timed calls leave out, and why a name had no function. */
#pragma once

#include "analysis/calls/call_study.h"
#include "base/error.h"

void caveats_of_calls(string_vec *caveats, const struct call_study *study);

/* From the samples, which may know the name as inlined, interpreted or compiled as it ran. */
struct error *calls_explain_missing(const struct profile *profile, struct symbolizer *symbolizer,
                                    const char *name) MUST_CHECK;
