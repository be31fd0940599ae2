/* Gives the functions that were found their probes, as far as there are slots for them. */
#pragma once

#include "pipeline/calls/function_search.h"
#include "pipeline/calls/probe_layout.h"

struct probed_function {
    struct found_function code;
    size_t name; /* the wanted one that it answers to */
    struct function_traits traits;
    bool learns_sites;
    bool is_placed, is_dropped;
    u64 calls;                /* so far */
    u64 site_hits, site_cost; /* which calls of other functions from those sites have too */
    u64 cost, entry_cost;     /* of all other hits, and of those that began them */
};

typedef VEC(struct probed_function) probed_functions;

/*
 * Places those that are not yet placed, which `process` has loaded. It leaves room for so many
 * `others`. One that cannot be probed is dropped, and the first such is the error.
 */
struct error *probed_functions_place(probed_functions *functions, struct probe_layout *layout,
                                     const struct process *process, size_t others,
                                     const struct diag *diag) MUST_CHECK;
void probed_functions_deinit(probed_functions *functions);

/* Whether the offset lies in a part where calls of the function begin. */
bool probed_function_has_head_at(const struct probed_function *function,
                                 const struct module *module, u64 offset);
/* What the kernel's refusal of a probe means. */
struct error *probes_refusal(const struct prober *prober, int cause) MUST_CHECK;
