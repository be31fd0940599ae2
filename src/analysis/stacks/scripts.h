/* Which frames are the user's own, in a stack that has interpreted ones. */
#pragma once

#include "analysis/stacks/selection.h"

#define NATIVE_ADVICE "An interpreter's own functions are shown only with --native."

/* The highest in a stack is the user's. A program that is all in a package is then its own. */
enum script_rank {
    RANK_NONE, /* native code, a builtin or a mark */
    RANK_STANDARD,
    RANK_PACKAGE,
    RANK_OWN,
};

enum script_rank script_rank_of(const struct function *function);
/* The highest among the locations. */
enum script_rank script_rank_among(struct symbolizer *symbolizer, const u32_vec *locations);

/*
 * In a stack whose rank is not RANK_NONE. Native code is the user's if it has source lines, and
 * lies neither in the interpreter nor where libraries are installed.
 */
bool script_stack_owns(const struct symbolizer *symbolizer, u32 frame, enum script_rank rank);
/* The place of the first script frame of at least that rank from `from` on; or the count. */
size_t script_find(struct symbolizer *symbolizer, const u32_vec *locations, size_t from,
                   enum script_rank rank);

/* As profile_list_locations(), but the entry's own location is the first, stack or no stack. */
void script_list_stack(const struct profile *profile, const struct profile_entry *entry,
                       u32_vec *locations);
bool profile_has_scripts(const struct profile *profile);

bool module_is_installed(const struct module *module);

/* Time that is charged to the user's innermost frame of each stack. */
struct script_share {
    u32 key;   /* a location or a function */
    u32 frame; /* of its heaviest line */
    u64 period;
};

/* The heaviest first, and so not to be searched. */
typedef TABLE(struct script_share) script_shares;

#define EVERY_FUNCTION UINT32_MAX

/*
 * These fill an empty table from the stacks that have `function`, by line or by function. They
 * return the period of all those stacks, with a script or without.
 */
u64 script_shares_by_line(const struct selection *selection, u32 function, script_shares *shares);
u64 script_shares_by_function(const struct selection *selection, u32 function,
                              script_shares *shares);
u64 script_shares_sum(const script_shares *shares);
