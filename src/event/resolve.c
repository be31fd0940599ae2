#include "event/resolve.h"

#include <ctype.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "event/modifiers.h"
#include "event/names.h"
#include "event/tracefs.h"
#include "event/vendor.h"

#define NEW_ATTR                                                                                   \
    ((struct perf_event_attr){.size = sizeof(struct perf_event_attr), .exclude_guest = 1})

void resolver_init(struct resolver *resolver, struct evlist *list)
{
    *resolver = (struct resolver){.list = list, .tracefs = -1};
    pmus_read(&resolver->pmus);
}

void resolver_deinit(struct resolver *resolver)
{
    pmus_deinit(&resolver->pmus);
    fd_close(&resolver->tracefs);
}

static bool has_tracefs(struct resolver *resolver)
{
    if (resolver->tracefs < 0 && !resolver->tracefs_failure &&
        (resolver->tracefs = tracefs_open()) < 0)
        resolver->tracefs_failure = errno;
    return resolver->tracefs >= 0;
}

static struct error *unknown_event(struct resolver *resolver, const char *name)
{
    string_vec names = {0}, descriptions = {0};
    struct nearest nearest;
    nearest_init(&nearest, name);
    event_names_list(&names, true);
    vec_each (pmu, &resolver->pmus)
        pmu_list_aliases(pmu, &names);
    if (has_tracefs(resolver))
        tracefs_list(resolver->tracefs, "*", &names);
    if (pmus_count_cores(&resolver->pmus))
        vendor_events_list(&names, &descriptions);
    vec_each (candidate, &names)
        nearest_offer(&nearest, *candidate);
    string_vec_deinit(&names);
    string_vec_deinit(&descriptions);
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return error_remedy(error_usage("unknown event '%s'", name),
                        "%s'ferv list' shows the events of this machine.", suggestion);
}

static struct event *add_on_pmu(struct resolver *resolver, const struct pmu *pmu, const char *terms)
{
    struct perf_event_attr attr = NEW_ATTR;
    AUTO_FREE char *name = xasprintf("%s/%s/", pmu->name, terms);
    attr.type = pmu->type;
    attr.exclude_guest = pmu->is_core;
    struct event *event = evlist_add(resolver->list, &attr, name);
    event->is_uncore = pmu->is_uncore;
    event->is_on_some_cores = pmu->is_core && pmus_count_cores(&resolver->pmus) > 1;
    if (event->is_on_some_cores)
        evlist_name_pmu(resolver->list, pmu->type, pmu->name);
    vec_each (cpu, &pmu->cpus)
        vec_push(&event->cpus, *cpu);
    /* With this, from Linux 6.14 on, AMD's IBS can leave out the kernel. It is harmless otherwise.
     */
    if (pmu_has_term(pmu, "swfilt"))
        error_destroy(pmu_apply_term(pmu, "swfilt", event));
    return event;
}

/* Before Linux 6.6, an ARM kernel takes a generic event only for its first kind of core. */
static const char *arm_alias(const struct pmu *pmu, const struct perf_event_attr *generic)
{
    static const char *const aliases[][2] = {
        {"cycles", "cpu_cycles"},
        {"instructions", "inst_retired"},
        {"cache-references", "l1d_cache"},
        {"cache-misses", "l1d_cache_refill"},
        {"branches", "br_retired"},
        {"branch-misses", "br_mis_pred"},
        {"bus-cycles", "bus_cycles"},
        {"stalled-cycles-frontend", "stall_frontend"},
        {"stalled-cycles-backend", "stall_backend"},
        {"L1-dcache-loads", "l1d_cache"},
        {"L1-dcache-load-misses", "l1d_cache_refill"},
        {"L1-icache-loads", "l1i_cache"},
        {"L1-icache-load-misses", "l1i_cache_refill"},
        {"LLC-loads", "ll_cache_rd"},
        {"LLC-load-misses", "ll_cache_miss_rd"},
        {"dTLB-loads", "l1d_tlb"},
        {"dTLB-load-misses", "l1d_tlb_refill"},
        {"iTLB-loads", "l1i_tlb"},
        {"iTLB-load-misses", "l1i_tlb_refill"},
        {"branch-loads", "br_pred"},
        {"branch-load-misses", "br_mis_pred"},
    };
    struct perf_event_attr known;
    array_each (row, aliases) {
        if (!text_starts(pmu->name, "armv") || !event_name_lookup((*row)[0], &known) ||
            known.type != generic->type || known.config != generic->config)
            continue;
        AUTO_FREE char *terms = pmu_alias_terms(pmu, (*row)[1]);
        return terms ? (*row)[1] : NULL;
    }
    return NULL;
}

/* libpfm gives an ARM core's events no PMU. Below this code they mean the same on every core. */
#define ARM_FIRST_OWN_CODE 0xc0

static bool is_encoding_for(const struct perf_event_attr *found, const struct pmu *pmu)
{
    return found->type == pmu->type ||
           (found->type == PERF_TYPE_RAW && text_starts(pmu->name, "armv") &&
            found->config < ARM_FIRST_OWN_CODE);
}

/* As in cpu_core/br_misp_retired.all_branches/. Returns whether the PMU has such an event. */
static bool apply_vendor_name(const struct pmu *pmu, const char *name, struct event *event)
{
    attr_list attrs = {0};
    bool has_it = false;
    vendor_event_lookup(name, &attrs);
    vec_each (found, &attrs)
        if (!has_it && (has_it = is_encoding_for(found, pmu)))
            vendor_event_apply(found, &event->attr);
    vec_deinit(&attrs);
    return has_it;
}

static struct error *set_generic(const struct pmu *pmu, const struct perf_event_attr *generic,
                                 bool is_hybrid, struct event *event)
{
    const char *alias = is_hybrid ? arm_alias(pmu, generic) : NULL;
    if (alias)
        return pmu_apply_term(pmu, alias, event);
    bool is_raw = generic->type == PERF_TYPE_RAW;
    event->attr.type = is_raw ? pmu->type : generic->type;
    event->attr.config = generic->config;
    if (is_hybrid && !is_raw)
        event->attr.config |= (u64)pmu->type << CONFIG_PMU_SHIFT;
    return NULL;
}

/* Returns whether it is one of the terms that any event takes. */
static bool apply_common_term(const char *term, struct event *event, struct error **error)
{
    bool is_frequency = text_starts(term, "freq=");
    u64 value;
    if (text_starts(term, "name=")) {
        const char *name = term + strlen("name=");
        size_t quotes = *name == '\'' && name[1] && text_ends(name, "'");
        event_name_set(event, xstrndup(name + quotes, strlen(name) - 2 * quotes), "");
    } else if (!is_frequency && !text_starts(term, "period=")) {
        return false;
    } else if (!text_to_u64(strchr(term, '=') + 1, &value) || !value || value > INT64_MAX) {
        *error = error_usage("the value of '%s' is not a number above 0", term);
    } else {
        event->attr.sample_period = value;
        event->attr.freq = is_frequency;
        event->has_own_rate = true;
    }
    return true;
}

/* "call-graph=fp", and the terms that ask for what every sample has. */
static bool apply_sample_term(const char *term, struct event *event)
{
    if (text_equal(term, "call-graph=no")) {
        event->own_stacks = OWN_STACKS_NONE;
    } else if (text_equal(term, "call-graph=fp") || text_equal(term, "call-graph=dwarf")) {
        event->own_stacks = text_ends(term, "fp") ? OWN_STACKS_FRAME_POINTER : OWN_STACKS_UNWOUND;
    } else {
        return text_equal(term, "time") || text_equal(term, "time=1") ||
               text_starts(term, "stack-size=");
    }
    return true;
}

/* "arg1=string" */
static bool apply_marker_term(const char *term, struct event *event)
{
    char *end;
    u64 number = text_starts(term, "arg") ? strtoull(term + strlen("arg"), &end, 10) : 0;
    if (event->on_demand != DEMAND_MARKER || !number ||
        number >= 8 * sizeof(event->string_arguments) || !text_equal(end, "=string"))
        return false;
    event->string_arguments |= (u32)BIT(number);
    return true;
}

/* `pmu` is NULL for a generic event, as in "cycles/period=1000/". */
static struct error *apply_terms(const struct resolver *resolver, const struct pmu *pmu,
                                 const char *text, struct event *event)
{
    string_vec terms = {0};
    struct error *error = NULL;
    text_split(&terms, text, ", ");
    for (size_t i = 0; i < terms.count && !error; i++) {
        const char *term = terms.items[i];
        struct perf_event_attr generic;
        if (apply_common_term(term, event, &error) || apply_sample_term(term, event) ||
            apply_marker_term(term, event))
            continue;
        if (!pmu)
            error = error_remedy(error_usage("'%s' cannot take the term '%s'", event->name, term),
                                 "It takes period, freq, name and call-graph=no, fp or dwarf.");
        else if (pmu->is_core && event_name_lookup(term, &generic) && event_is_hardware(&generic))
            error = set_generic(pmu, &generic, pmus_count_cores(&resolver->pmus) > 1, event);
        else if ((error = pmu_apply_term(pmu, term, event)) && apply_vendor_name(pmu, term, event))
            error_destroy(TAKE(error));
    }
    string_vec_deinit(&terms);
    return error;
}

/* Marks the events from `first` on as the parts of one name, or gives a lone one that name. */
static void name_parts(struct evlist *list, size_t first, const char *name, bool renames)
{
    if (list->events.count == first + 1 && renames)
        event_name_set(&list->events.items[first], xstrdup(name), "");
    for (size_t i = first; list->events.count > first + 1 && i < list->events.count; i++)
        list->events.items[i].whole = xstrdup(name);
}

static struct error *add_generic(struct resolver *resolver, const struct perf_event_attr *attr,
                                 const char *name)
{
    size_t first = resolver->list->events.count;
    if (!event_is_hardware(attr) || pmus_count_cores(&resolver->pmus) < 2) {
        struct event *event = evlist_add(resolver->list, attr, name);
        event->scale = event_counts_time(attr) ? 1e-6 : 1;
        snprintf(event->unit, sizeof(event->unit), "%s", event_counts_time(attr) ? "msec" : "");
        return NULL;
    }
    vec_each (pmu, &resolver->pmus)
        if (pmu->is_core)
            TRY(set_generic(pmu, attr, true, add_on_pmu(resolver, pmu, name)));
    name_parts(resolver->list, first, name, false);
    return NULL;
}

/* "mem:ADDRESS[/LENGTH][:ACCESS]" */
static struct error *add_breakpoint(struct resolver *resolver, const char *name)
{
    struct perf_event_attr attr = NEW_ATTR;
    char *at = (char *)name + strlen("mem:");
    bool is_valid = isdigit((u8)*at);
    attr.type = PERF_TYPE_BREAKPOINT;
    attr.bp_addr = strtoull(at, &at, 0);
    attr.bp_len = *at == '/' ? strtoull(at + 1, &at, 0) : 0;
    const char *access = *at == ':' ? at + 1 : *at ? "?" : "rw";
    attr.bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                   (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
                   (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
    if (!attr.bp_len)
        attr.bp_len = attr.bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    if (!is_valid || !attr.bp_type || access[strspn(access, "rwx")] || attr.bp_len > sizeof(u64))
        return error_remedy(error_usage("bad breakpoint '%s'", name),
                            "Write it as mem:ADDRESS[/LENGTH][:r|w|rw|x], as in mem:0x404040/8:w.");
    evlist_add(resolver->list, &attr, name);
    return NULL;
}

static bool add_tool_event(struct resolver *resolver, const char *name)
{
    enum tool_event tool = tool_event_lookup(name);
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    if (!tool)
        return false;
    struct event *event = evlist_add(resolver->list, &attr, name);
    event->tool = tool;
    strcpy(event->unit, "ns");
    return true;
}

static bool raw_lookup(const char *name, struct perf_event_attr *attr)
{
    char *end;
    if (*name != 'r' || !isxdigit((u8)name[1]) || strlen(name) > strlen("r0x") + 16)
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(name + 1, &end, 16);
    return !*end;
}

static void add_tracepoints(struct resolver *resolver, const char *pattern)
{
    struct perf_event_attr attr = NEW_ATTR;
    string_vec names = {0};
    u64 id;
    tracefs_list(resolver->tracefs, pattern, &names);
    attr.type = PERF_TYPE_TRACEPOINT;
    vec_each (name, &names) {
        if (!tracefs_find_id(resolver->tracefs, *name, &id))
            continue;
        attr.config = id;
        evlist_add(resolver->list, &attr, *name);
    }
    string_vec_deinit(&names);
}

/* On a hybrid machine, an encoding holds only for the kind of core that it was made for. */
static struct error *add_vendor_event(struct resolver *resolver, const char *name)
{
    size_t first = resolver->list->events.count;
    bool is_hybrid = pmus_count_cores(&resolver->pmus) > 1;
    struct perf_event_attr attr = NEW_ATTR;
    attr_list attrs = {0};
    vendor_event_lookup(name, &attrs);
    vec_each (pmu, &resolver->pmus)
        vec_each (found, &attrs)
            if ((pmu->is_core || pmu->is_uncore) && is_encoding_for(found, pmu))
                vendor_event_apply(found, &add_on_pmu(resolver, pmu, name)->attr);
    name_parts(resolver->list, first, name, !is_hybrid);
    bool has_no_pmu = attrs.count && resolver->list->events.count == first;
    if (has_no_pmu) {
        attr.type = attrs.items[0].type;
        vendor_event_apply(attrs.items, &attr);
    }
    vec_deinit(&attrs);
    if (has_no_pmu && is_hybrid && attr.type == PERF_TYPE_RAW)
        return error_remedy(error_usage("'%s' belongs to one kind of core", name),
                            "Name its PMU, as in PMU/r%llx/.", attr.config);
    return has_no_pmu ? add_generic(resolver, &attr, name) : NULL;
}

static void add_on_demand(struct resolver *resolver, const char *name)
{
    struct perf_event_attr attr = NEW_ATTR;
    name += *name == '%';
    enum on_demand kind = text_starts(name, "sdt_")         ? DEMAND_MARKER
                          : text_starts(name, "kprobe:")    ? DEMAND_KERNEL_ENTRY
                          : text_starts(name, "kretprobe:") ? DEMAND_KERNEL_RETURN
                                                            : DEMAND_NONE;
    attr.type = PERF_TYPE_TRACEPOINT;
    if (kind)
        evlist_add(resolver->list, &attr, name)->on_demand = kind;
}

static struct error *add_plain(struct resolver *resolver, const char *name)
{
    struct perf_event_attr attr = NEW_ATTR;
    struct evlist *list = resolver->list;
    size_t first = list->events.count;
    bool like_tracepoint = strchr(name, ':') && !strstr(name, "::");
    if (event_name_lookup(name, &attr) || raw_lookup(name, &attr))
        return add_generic(resolver, &attr, name);
    if (add_tool_event(resolver, name))
        return NULL;
    vec_each (pmu, &resolver->pmus) {
        AUTO_FREE char *terms = pmu_alias_terms(pmu, name);
        if (terms)
            TRY(pmu_apply_term(pmu, name, add_on_pmu(resolver, pmu, name)));
    }
    name_parts(list, first, name, true);
    if (list->events.count == first && like_tracepoint && has_tracefs(resolver))
        add_tracepoints(resolver, name);
    if (list->events.count == first && like_tracepoint)
        add_on_demand(resolver, name);
    if (list->events.count == first && *name)
        TRY(add_vendor_event(resolver, name));
    if (list->events.count > first)
        return NULL;
    if (like_tracepoint && resolver->tracefs_failure)
        return error_remedy(error_new("cannot look up the tracepoint '%s': %s", name,
                                      tracefs_obstacle(resolver->tracefs_failure)),
                            "%s", tracefs_remedy(resolver->tracefs_failure));
    return unknown_event(resolver, name);
}

/* "pmu/terms/" or "event/terms/" */
static struct error *add_with_terms(struct resolver *resolver, const char *name)
{
    struct evlist *list = resolver->list;
    size_t first = list->events.count, length = strcspn(name, "/");
    if (!text_ends(name + length + 1, "/"))
        return error_remedy(error_usage("the terms of event '%s' do not end in '/'", name),
                            "Write it as in cpu/event=0x3c,umask=0/.");
    AUTO_FREE char *owner = xstrndup(name, length);
    AUTO_FREE char *terms = xstrndup(name + length + 1, strlen(name) - length - 2);
    bool is_hybrid_cpu = text_equal(owner, "cpu") && pmus_count_cores(&resolver->pmus) > 1;
    vec_each (pmu, &resolver->pmus)
        if (pmu_matches(pmu, owner) || (is_hybrid_cpu && pmu->is_core))
            TRY(apply_terms(resolver, pmu, terms, add_on_pmu(resolver, pmu, terms)));
    if (list->events.count > first) {
        name_parts(list, first, name, !strstr(terms, "name="));
        return NULL;
    }
    struct error *error = add_plain(resolver, owner);
    if (error && error->kind == ERROR_USAGE) {
        free(error->message);
        error->message = xasprintf("this machine has no PMU or event '%s'", owner);
    }
    for (size_t i = first; i < list->events.count && !error; i++) {
        struct event *event = &list->events.items[i];
        bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT;
        if (!event->whole && !is_tracepoint)
            event_name_set(event, xstrdup(name), "");
        error = is_tracepoint && strstr(terms, "name=")
                    ? error_usage("the tracepoint '%s' cannot be renamed", event->name)
                    : apply_terms(resolver, NULL, terms, event);
    }
    return error;
}

struct error *resolver_add(struct resolver *resolver, const char *name)
{
    if (text_starts(name, "mem:"))
        return add_breakpoint(resolver, name);
    if (event_name_is_probe(name)) { /* see capture/perf/uprobes.h */
        struct perf_event_attr attr = NEW_ATTR;
        attr.type = PERF_TYPE_TRACEPOINT;
        evlist_add(resolver->list, &attr, name);
        return NULL;
    }
    return strchr(name, '/') ? add_with_terms(resolver, name) : add_plain(resolver, name);
}
