/* Why a script's frames, or its interpreter's, are missing. Each appends only what applies. */
#pragma once

#include "event/tally.h"
#include "profile/profile.h"

/* Samples whose interpreted frames were not read, or were read late. */
void caveats_of_marks(string_vec *caveats, const struct tally *tally);
/* The language whose interpreter has much of the user code's samples; or LANGUAGE_NONE. */
enum language profile_busy_interpreter(const struct profile *profile);
/* For a profile for which no stack was walked. */
void caveats_of_bare_interpreter(string_vec *caveats, const struct profile *profile);
/* For a filter that asks for functions, in a profile whose interpreters are folded. */
void caveats_of_folding(string_vec *caveats, const struct sample_filter *filter,
                        const struct profile *profile, struct symbolizer *symbolizer);
