#include "capture/counting/event_cgroups.h"

#include "base/text.h"

/* From 1. */
static u32 number_of(string_vec *cgroups, const char *name)
{
    for (u32 i = 0; i < cgroups->count; i++)
        if (text_equal(cgroups->items[i], name))
            return i + 1;
    vec_push(cgroups, xstrdup(name));
    return (u32)cgroups->count;
}

struct error *event_cgroups_assign(struct evlist *events, const string_vec *names,
                                   string_vec *cgroups)
{
    size_t used = 0;
    for (size_t next = 0; next < events->events.count; used++) {
        u32 cgroup = number_of(cgroups, used < names->count ? names->items[used] : "");
        for (size_t end = evlist_family_end(events, next); next < end; next++)
            events->events.items[next].cgroup = cgroup;
    }
    if (used >= names->count)
        return NULL;
    return error_remedy(error_usage("-G names more cgroups than -e names events"),
                        "To count every event in each, use --for-each-cgroup.");
}
