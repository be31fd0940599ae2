/* The calls of a recording that --in, --slowest and --over ask for. */
#pragma once

#include "base/error.h"
#include "formats/recording.h"
#include "profile/filter.h"

#define CALLS_ARE_DAMAGED "some of its calls are damaged, and are left out."

/* Fails if the recording has no calls, or none of a function that is named. */
struct error *call_choice_check(const struct call_choice *choice, const struct recording *recording,
                                const char *path) MUST_CHECK;
/* It was asked for, or none was. */
bool call_choice_has_function(const struct call_choice *choice, const struct call_log *log,
                              u32 function);
/* The least length of a chosen call, among those of one function; UINT64_MAX if it has none. */
u64 call_choice_least(const struct call_choice *choice, const call_list *calls, u32 function);
/* Leaves only the chosen ones. */
void call_choice_apply(const struct call_choice *choice, const struct call_log *log,
                       call_list *calls);
