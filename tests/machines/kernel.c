/* The rules of kernel/events/core.c, in its order. The real kernel applies those that it shares. */
#include <errno.h>
#include <string.h>

#include "stand_in.h"

#define TYPE_SHIFT 32

/* How many bits or bytes of each a release knows. The dates are those in perf_event_open(2). */
static const struct abi {
    int release;
    unsigned attr_size, flags, sample_types, read_formats, branch_types;
} abis[] = {
    {LINUX(4, 18), 112, 29, 20, 4, 17},
    {LINUX(6, 1), 128, 38, 25, 5, 19},
    {LINUX(6, 12), 136, 38, 25, 5, 20},
};

/* perf_copy_attr(): a longer attr must end in zeros, and no unknown bit may be set. */
static int check_abi(const struct perf_event_attr *attr)
{
    const struct abi *abi = abis;
    uint64_t flags;
    while (abi + 1 < abis + COUNT_OF(abis) && abi[1].release <= machine.release)
        abi++;
    for (size_t at = abi->attr_size; at < attr->size && at < sizeof(*attr); at++)
        if (((const char *)attr)[at])
            return E2BIG;
    memcpy(&flags, &attr->read_format + 1, sizeof(flags));
    if (flags >> abi->flags || attr->sample_type >> abi->sample_types ||
        attr->read_format >> abi->read_formats)
        return EINVAL;
    bool has_branches = attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
    return has_branches && attr->branch_sample_type >> abi->branch_types ? EINVAL : 0;
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static const struct pmu *pmu_of_type(uint32_t type)
{
    for (size_t i = 0; i < machine.pmu_count; i++)
        if (machine.pmus[i].type == type)
            return &machine.pmus[i];
    return NULL;
}

static int try_pmu(struct event *event, const struct pmu *pmu)
{
    event->pmu = pmu;
    return pmu->model->init(event);
}

/*
 * PERF_PMU_CAP_EXTENDED_HW_TYPE. Hybrid x86 has it (init_hw_perf_events() in
 * arch/x86/events/core.c). armpmu_alloc() in drivers/perf/arm_pmu.c sets it in 6.12, not in 6.1.
 */
static bool takes_extended_type(const struct pmu *pmu)
{
    return model_is_arm(pmu->model) ? machine.release >= LINUX(6, 6) : machine.is_hybrid;
}

/* perf_init_event(): by type; then by the type that a driver forwarded it to; else each in turn. */
static int find_pmu(struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    uint32_t asked = attr->type;
    uint32_t extended = is_generic(attr) && machine.release >= LINUX(5, 13)
                            ? (uint32_t)(attr->config >> TYPE_SHIFT)
                            : 0;
    const struct pmu *pmu = pmu_of_type(extended           ? extended
                                        : is_generic(attr) ? PERF_TYPE_RAW
                                                           : asked);
    if (extended)
        attr->config &= BIT(TYPE_SHIFT) - 1;
    if (pmu && extended && extended != PERF_TYPE_RAW && !takes_extended_type(pmu))
        return ENOENT;
    int cause = pmu ? try_pmu(event, pmu) : ENOENT;
    if (cause != ENOENT || (pmu && extended))
        return cause;
    if (attr->type != asked)
        return try_pmu(event, pmu_of_type(attr->type));
    for (size_t i = 0; i < machine.pmu_count && cause == ENOENT && (!pmu || is_generic(attr)); i++)
        cause = try_pmu(event, &machine.pmus[i]);
    return cause;
}

static bool is_imitated(const struct perf_event_attr *attr)
{
    return is_generic(attr) || attr->type == PERF_TYPE_RAW || pmu_of_type(attr->type);
}

/* The system call itself: a group cannot have events of two hardware PMUs. */
static bool mixes_pmus(const struct event *event)
{
    for (const struct event *member = event->leader; member; member = member->sibling)
        if (member->counters && event->counters && member->pmu != event->pmu)
            return true;
    return false;
}

int kernel_check(struct event *event, const struct rights *rights)
{
    const struct perf_event_attr *attr = &event->attr;
    int cause = check_abi(attr);
    if (cause)
        return cause;
    if (!attr->exclude_kernel && !rights->to_kernel) /* perf_allow_kernel() */
        return EACCES;
    if (attr->inherit && (attr->sample_type & PERF_SAMPLE_READ) && machine.release < LINUX(6, 12))
        return EINVAL; /* perf_event_alloc() */
    if (is_imitated(attr) && (cause = find_pmu(event)))
        return cause;
    if (event->pid == -1 && !rights->to_whole_cpus) /* find_get_context() */
        return EACCES;
    return mixes_pmus(event) ? EINVAL : 0;
}
