#include "event/vendor.h"

#include <ctype.h>
#include <perfmon/pfmlib_perf_event.h>

#include "base/alloc.h"
#include "base/library.h"

static void *load(void)
{
    void *library = library_load("libpfm.so.4");
    return library && LIBRARY_FUNCTION(library, pfm_initialize)() == PFM_SUCCESS ? library : NULL;
}

static bool next_core_pmu(void *library, int *id, pfm_pmu_info_t *pmu)
{
    /* The installed library may know more PMUs than its header did. */
    while (library && *id < 4 * PFM_PMU_MAX) {
        *pmu = (pfm_pmu_info_t){.size = sizeof(*pmu)};
        if (LIBRARY_FUNCTION(library, pfm_get_pmu_info)((pfm_pmu_t)(*id)++, pmu) == PFM_SUCCESS &&
            pmu->is_present && pmu->type == PFM_PMU_TYPE_CORE)
            return true;
    }
    return false;
}

static void add_encoding(void *library, const char *name, attr_list *attrs)
{
    struct perf_event_attr found = {.size = sizeof(found)};
    pfm_perf_encode_arg_t request = {.attr = &found, .size = sizeof(request)};
    if (LIBRARY_FUNCTION(library, pfm_get_os_event_encoding)(
            name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &request) != PFM_SUCCESS ||
        found.type == PERF_TYPE_TRACEPOINT)
        return;
    vec_each (earlier, attrs)
        if (earlier->type == found.type)
            return;
    vec_push(attrs, found);
}

void vendor_event_lookup(const char *name, attr_list *attrs)
{
    void *library = load();
    pfm_pmu_info_t pmu;
    if (library)
        add_encoding(library, name, attrs);
    for (int id = 0; attrs->count && next_core_pmu(library, &id, &pmu);) {
        AUTO_FREE char *on_pmu = xasprintf("%s::%s", pmu.name, name);
        add_encoding(library, on_pmu, attrs);
    }
}

void vendor_event_apply(const struct perf_event_attr *found, struct perf_event_attr *attr)
{
    attr->config = found->config;
    attr->config1 = found->config1;
    attr->config2 = found->config2;
    attr->precise_ip = found->precise_ip;
    attr->pinned = found->pinned;
    attr->exclude_user = found->exclude_user;
    attr->exclude_kernel = found->exclude_kernel;
}

/* In lower case, as perf lists them. */
static void add_name(string_vec *names, char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)tolower((u8)*at);
    vec_push(names, name);
}

static void list_event(void *library, int index, string_vec *names, string_vec *descriptions)
{
    pfm_event_info_t event = {.size = sizeof(event)};
    size_t before = names->count;
    if (LIBRARY_FUNCTION(library, pfm_get_event_info)(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};
        if (LIBRARY_FUNCTION(library, pfm_get_event_attr_info)(index, i, PFM_OS_NONE, &mask) !=
                PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        add_name(names, xasprintf("%s.%s", event.name, mask.name));
        vec_push(descriptions, xstrdup(mask.desc));
    }
    if (names->count > before)
        return;
    add_name(names, xstrdup(event.name));
    vec_push(descriptions, xstrdup(event.desc));
}

void vendor_events_list(string_vec *names, string_vec *descriptions)
{
    void *library = load();
    pfm_pmu_info_t pmu;
    for (int id = 0; next_core_pmu(library, &id, &pmu);)
        for (int index = pmu.first_event; index >= 0;
             index = LIBRARY_FUNCTION(library, pfm_get_event_next)(index))
            list_event(library, index, names, descriptions);
}
