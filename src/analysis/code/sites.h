/* Where a function's samples lie: in its own code, and in each function that it was inlined into.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define NOT_INLINED UINT32_MAX

/* One function's code. */
struct site {
    struct module *module;
    u64 offset, time; /* of a place in it */
    u32 function;
    u32 inlined; /* the function within it that is of interest, or NOT_INLINED */
};

typedef VEC(struct site) site_list;

/* What sites are sought in. The symbolizer must look up inline frames to find those. */
struct site_search {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct sample_filter *filter;
    u32 event; /* the one that ranks them */
};

/* These append sites, the hottest first. */
void sites_of_function(const struct site_search *search, u32 function, site_list *sites);
void sites_hottest(const struct site_search *search, size_t count, site_list *sites);
/* By the best kind of match that there is: whole, unqualified, or any part of a name. */
struct error *sites_named(const struct site_search *search, const char *name,
                          site_list *sites) MUST_CHECK;
/* The compiled code that has run a virtual machine's function, in a profile with native frames. */
void sites_of_compiled(const struct site_search *search, u32 function, site_list *sites);
