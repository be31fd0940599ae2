/* From the source's variables to what a probe must fetch for them, by DWARF's locations and types.
 */
#pragma once

#include "capture/probes/named/points.h"
#include "capture/probes/site.h"

/* Moves an entry past the prologue, if that is what stores the parameters where DWARF has them. */
void variables_await(struct probe_point *point);

/*
 * Appends the value of a variable, which ->member, .member and [index] may follow. `type` is NULL
 * for its own. The value is left without a name.
 */
struct error *variables_fetch(const struct probed_file *file, struct probe_point *point,
                              const char *expression, const char *type,
                              struct probe_site *site) MUST_CHECK;

/* Appends the names of those that exist at the point. `types` may be NULL. */
void variables_list(const struct probed_file *file, struct probe_point *point, bool only_parameters,
                    string_vec *names, string_vec *types);
