/*
 * For a table of wall time. By its label alone, all of a server's waiting is a row or two. This
 * gives each wait a label that also names the function that waits: "lookup [blocked on a mutex]".
 */
#pragma once

#include "profile/profile.h"

/* Makes the call that waits the place of each wait, for a listing. It cannot be added to then. */
void wait_sites_move_to_calls(struct profile *profile, struct symbolizer *symbolizer);

/*
 * Relabels the waits that have not been yet. `locations` are the symbolizer's, and `machine` is
 * theirs. Afterwards the profile can be read and merged into another, but not added to.
 */
void wait_sites_relabel(struct profile *profile, struct symbolizer *symbolizer,
                        struct locations *locations, struct machine *machine);
