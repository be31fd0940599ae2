/* From what the user wrote to the events, sites and values that the kernel is to be given. */
#pragma once

#include "capture/probes/named/points.h"
#include "capture/probes/site.h"

struct plan_setup {
    const char *binary; /* NULL for the kernel */
    const char *module; /* of the kernel; may be NULL */
    const struct debug_search *search;
    bool with_inlined;
    u64 most_sites;
};

/* Fills `events`, which starts empty. The caller deinits it, also after a failure. */
struct error *probe_plan(const struct plan_setup *setup, const struct probe_spec *spec,
                         probe_events *events) MUST_CHECK;

/* Appends the names of a module's functions, or with NULL of the kernel's own. */
struct error *kernel_list_functions(const char *module, string_vec *names) MUST_CHECK;
/* The name that a value gets, or NULL if that is left to the kernel. The caller frees. */
char *probe_value_name(const char *text);
