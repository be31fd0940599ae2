#include <errno.h>
#include <string.h>

#include "stand_in.h"

#define FIXED(n) BIT(32 + (n))
#define METRIC(n) BIT(48 + (n))
#define CODE_MASK 0xffff

#define INTEL_CYCLES 0x3c
#define INTEL_INSTRUCTIONS 0xc0
#define INTEL_REFERENCE_CYCLES 0x300
#define INTEL_SLOTS 0x400
#define INTEL_LOADS 0x1cd
#define INTEL_LOADS_AUX 0x8203
#define AMD_CYCLES 0x76
#define AMD_OPERATIONS 0xc1
#define IBS_SOFTWARE_FILTER 1
#define ARM_CYCLES 0x11

static bool is_sampling(const struct event *event)
{
    return event->attr.sample_period != 0;
}

static bool wants_branches(const struct event *event)
{
    return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
}

/* event_has_any_exclude_flag(), which perf_try_init_event() holds against PERF_PMU_CAP_NO_EXCLUDE.
 */
static bool excludes_any(const struct perf_event_attr *attr)
{
    return attr->exclude_idle || attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
           attr->exclude_guest || attr->exclude_host;
}

/* How x86_pmu_event_init() and armpmu_event_init() begin: another PMU's event, or another's CPU. */
static bool is_for_another(const struct event *event)
{
    uint32_t type = event->attr.type;
    bool takes_raw = type == PERF_TYPE_RAW && model_is_arm(event->pmu->model);
    return (type != event->pmu->type && type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE &&
            !takes_raw) ||
           (event->cpu >= 0 && !pmu_has_cpu(event->pmu, event->cpu));
}

/* x86_setup_perfctr() and armpmu_map_event(). Of the cache events, only reads are imitated. */
static int find_code(struct event *event)
{
    const struct model *model = event->pmu->model;
    uint64_t config = event->attr.config, cache = config & 0xff, result = config >> 16;
    if (event->attr.type == PERF_TYPE_HARDWARE) {
        if (config >= PERF_COUNT_HW_MAX)
            return EINVAL;
        return (event->code = model->generic[config]) ? 0 : ENOENT;
    }
    if (event->attr.type == PERF_TYPE_HW_CACHE) {
        if (cache >= PERF_COUNT_HW_CACHE_MAX || result > 1)
            return EINVAL;
        return !(config & 0xff00) && (event->code = model->reads[cache][result]) ? 0 : ENOENT;
    }
    event->code = config & CODE_MASK;
    return 0;
}

/* validate_event() and validate_group(), which both x86 and ARM have. */
static int validate(const struct event *event)
{
    return event->counters && group_fits(event) ? 0 : EINVAL;
}

/* x86_pmu_hw_config() in arch/x86/events/core.c, and intel_pmu_setup_lbr_filter(). */
static int x86_init(struct event *event, unsigned most_precise)
{
    const struct model *model = event->pmu->model;
    if (is_for_another(event))
        return ENOENT;
    if (event->attr.precise_ip > most_precise)
        return EOPNOTSUPP;
    if (event->attr.precise_ip && !is_sampling(event))
        return EINVAL;
    int cause = find_code(event);
    event->counters = model->general;
    return cause ? cause : wants_branches(event) && !model->has_branch_records ? EOPNOTSUPP : 0;
}

/* The FIXED_EVENT_CONSTRAINT rows in arch/x86/events/intel/core.c. */
static int intel_init(struct event *event, unsigned most_precise)
{
    int cause = x86_init(event, most_precise);
    uint64_t fixed = event->pmu->model->fixed;
    if (event->code == INTEL_INSTRUCTIONS)
        event->counters |= fixed & FIXED(0);
    if (event->code == INTEL_CYCLES)
        event->counters |= fixed & FIXED(1);
    if (event->code == INTEL_REFERENCE_CYCLES)
        event->counters = fixed & FIXED(2);
    return cause;
}

/* A hypervisor that passes on counters, but neither PEBS nor LBR: x86_pmu_max_precise() is 0. */
static int guest_init(struct event *event)
{
    int cause = intel_init(event, 0);
    return cause ? cause : validate(event);
}

/* intel_pebs_aliases_skl(), and intel_skl_pebs_event_constraints in arch/x86/events/intel/ds.c. */
static int skylake_init(struct event *event)
{
    int cause = intel_init(event, 3);
    if (event->attr.precise_ip)
        event->counters = event->code == INTEL_CYCLES && event->attr.precise_ip == 3 ? 0x2 : 0xf;
    return cause ? cause : validate(event);
}

static bool group_has_code(const struct event *event, uint64_t code)
{
    for (const struct event *member = event->leader; member; member = member->sibling)
        if (member->pmu && member->code == code)
            return true;
    return false;
}

/* intel_glc_event_constraints, intel_glc_pebs_event_constraints and glc_get_event_constraints(). */
static uint64_t golden_cove_counters(const struct event *event)
{
    uint64_t select = event->code & 0xff, counters = event->counters;
    if (event->code == INTEL_SLOTS)
        return FIXED(3);
    if (select && ((select < 0x90 && select != 0x2e && select != 0x3c) || select >> 4 == 0xd))
        counters = 0xf;
    if (event->code == 0x2cd)
        counters = 0x1;
    if (event->attr.precise_ip && (event->code == INTEL_LOADS || select == INTEL_INSTRUCTIONS))
        counters = 0xfe;
    if (event->attr.precise_ip == 3)
        counters = event->code == INTEL_INSTRUCTIONS ? FIXED(0) : counters & 0x1;
    return counters;
}

/* The end of intel_pmu_hw_config(): top-down metrics and loads are valid only in their groups. */
static int golden_cove_init(struct event *event)
{
    int cause = intel_init(event, 3);
    const struct event *leader = event->leader;
    bool is_raw = event->attr.type == event->pmu->type;
    if (cause)
        return cause;
    event->counters = golden_cove_counters(event);
    if (is_raw && !(event->code & 0xff) && event->code >> 11 == 0x10) {
        if (is_sampling(event) || !leader->pmu || leader->code != INTEL_SLOTS ||
            is_sampling(leader))
            return EINVAL;
        event->counters = METRIC(event->code >> 8 & 7);
    }
    if (is_raw && event->code == INTEL_LOADS && (event->attr.sample_type & PERF_SAMPLE_DATA_SRC) &&
        !group_has_code(event, INTEL_LOADS_AUX))
        return ENODATA;
    return validate(event);
}

/* intel_grt_pebs_event_constraints and tnt_get_event_constraints(). */
static int gracemont_init(struct event *event)
{
    int cause = intel_init(event, 3);
    if (event->attr.precise_ip && event->code == 0x5d0)
        event->counters = 0x3;
    if (event->attr.precise_ip == 3)
        event->counters = 0x1 | (event->counters & FIXED(0));
    return cause ? cause : validate(event);
}

/* forward_event_to_ibs() in arch/x86/events/amd/ibs.c. ENOENT sends it on, if its type changed. */
static int forward_to_ibs(struct perf_event_attr *attr)
{
    if (attr->precise_ip > 2)
        return EOPNOTSUPP;
    bool is_taken = attr->type == PERF_TYPE_HARDWARE
                        ? attr->config == PERF_COUNT_HW_CPU_CYCLES
                        : attr->type == PERF_TYPE_RAW &&
                              (attr->config == AMD_CYCLES || attr->config == AMD_OPERATIONS);
    for (size_t i = 0; i < machine.pmu_count && is_taken; i++) {
        if (machine.pmus[i].model != model_named("ibs"))
            continue;
        attr->type = machine.pmus[i].type;
        attr->config = 0;
    }
    return ENOENT;
}

/* amd_pmu_hw_config(), and lbr_select_map in arch/x86/events/amd/lbr.c. */
static int zen_init(struct event *event)
{
    const uint64_t lacking = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_FLAGS |
                             PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_ABORT_TX |
                             PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX;
    if (event->attr.precise_ip && !is_for_another(event))
        return forward_to_ibs(&event->attr);
    int cause = x86_init(event, 0);
    if (!cause && wants_branches(event) && (event->attr.branch_sample_type & lacking))
        return EOPNOTSUPP;
    return cause ? cause : validate(event);
}

/*
 * perf_ibs_init(). In 6.1 the PMU has perf_invalid_context, so find_get_context() refuses a task.
 * Nor does it refuse branch records there, of which it has none. The filter in software is from the
 * later commit "perf/x86: Relax privilege filter restriction on AMD IBS".
 */
static int ibs_init(struct event *event)
{
    if (event->attr.type != event->pmu->type)
        return ENOENT;
    struct perf_event_attr unfiltered = event->attr;
    if (machine.release >= LINUX(6, 14) && (event->attr.config2 & IBS_SOFTWARE_FILTER))
        unfiltered.exclude_user = unfiltered.exclude_kernel = unfiltered.exclude_hv = 0;
    if (wants_branches(event) && machine.release >= LINUX(6, 12))
        return EOPNOTSUPP;
    if (!is_sampling(event) || excludes_any(&unfiltered) ||
        (event->pid != -1 && machine.release < LINUX(6, 2)))
        return EINVAL;
    event->code = AMD_CYCLES;
    event->counters = 0x1;
    return validate(event);
}

/*
 * armpmu_event_init() in drivers/perf/arm_pmu.c, with armv8pmu_set_event_filter() and
 * armv8pmu_get_event_idx(). Nothing there looks at precise_ip.
 */
static int arm_init(struct event *event)
{
    if (is_for_another(event))
        return ENOENT;
    if (wants_branches(event))
        return EOPNOTSUPP;
    int cause = find_code(event);
    event->counters = event->pmu->model->general | (event->code == ARM_CYCLES ? FIXED(0) : 0);
    return cause ? cause : event->attr.exclude_idle ? EOPNOTSUPP : validate(event);
}

/* uncore_pmu_event_init() in arch/x86/events/intel/uncore.c. */
static int uncore_init(struct event *event)
{
    if (event->attr.type != event->pmu->type)
        return ENOENT;
    if (is_sampling(event) || event->cpu < 0 || event->pid != -1 || excludes_any(&event->attr))
        return EINVAL;
    event->code = event->attr.config & CODE_MASK;
    event->counters = event->pmu->model->general;
    return validate(event);
}

/* msr_event_init() in arch/x86/events/msr.c. It takes no counter, and may join any group. */
static int msr_init(struct event *event)
{
    if (event->attr.type != event->pmu->type)
        return ENOENT;
    return is_sampling(event) || excludes_any(&event->attr) ? EINVAL : 0;
}

/* intel_perfmon_event_map, amd_zen2_perfmon_event_map and armv8_pmuv3_perf_map. */
static const uint16_t intel_codes[PERF_COUNT_HW_MAX] = {0x3c, 0xc0,  0x4f2e, 0x412e, 0xc4,
                                                        0xc5, 0x13c, 0,      0,      0x300};
static const uint16_t zen_codes[PERF_COUNT_HW_MAX] = {0x76, 0xc0, 0xff60, 0x964,
                                                      0xc2, 0xc3, 0,      0xa9};
static const uint16_t arm_codes[PERF_COUNT_HW_MAX] = {0x11, 0x8,  0x4,  0x3, 0x21,
                                                      0x10, 0x1d, 0x23, 0x24};

/* L1D, L1I, LL, DTLB, ITLB: from the hw_cache_event_ids tables and armv8_pmuv3_perf_cache_map. */
#define SKYLAKE_READS                                                                              \
    {0x81d0, 0x151}, {0, 0x283}, {0x1b7, 0x1bb}, {0x81d0, 0xe08},                                  \
    {                                                                                              \
        0x2085, 0xe85                                                                              \
    }
#define GOLDEN_COVE_READS                                                                          \
    {0x81d0, 0xe124}, {0, 0xe424}, {0x12a, 0x12b}, {0x81d0, 0xe12},                                \
    {                                                                                              \
        0, 0xe11                                                                                   \
    }
#define GRACEMONT_READS                                                                            \
    {0x81d0, 0}, {0x380, 0x280}, {0x1b7, 0x2b7}, {0x81d0, 0xe08},                                  \
    {                                                                                              \
        0, 0x481                                                                                   \
    }
#define ZEN_READS                                                                                  \
    {0x40, 0xc860}, {0x80, 0x81}, {0, 0}, {0xff45, 0xf045},                                        \
    {                                                                                              \
        0x84, 0xff85                                                                               \
    }
#define ARM_READS                                                                                  \
    {0x4, 0x3}, {0x14, 0x1}, {0x36, 0x37}, {0x25, 0x5},                                            \
    {                                                                                              \
        0x26, 0x2                                                                                  \
    }

#define THREE_FIXED (FIXED(0) | FIXED(1) | FIXED(2))

/* clang-format off */
static const struct model models[] = {
    /* With hyper-threading, each thread has four of the core's eight. */
    {"skylake", skylake_init, 0xf, THREE_FIXED, intel_codes, {SKYLAKE_READS}, {0}, 2, true},
    {"golden-cove", golden_cove_init, 0xff, THREE_FIXED | FIXED(3), intel_codes,
     {GOLDEN_COVE_READS}, {0x8000, 0x8100, 0x8200, 0x8300}, 2, true},
    {"gracemont", gracemont_init, 0x3f, THREE_FIXED, intel_codes,
     {GRACEMONT_READS}, {0xc2, 0x73, 0x71, 0x74}, 1.25, true},
    {"guest", guest_init, 0x7, 0, intel_codes, {SKYLAKE_READS}, {0}, 2, false},
    {"poor-guest", guest_init, 0x1, 0, intel_codes, {SKYLAKE_READS}, {0}, 2, false},
    {"zen3", zen_init, 0x3f, 0, zen_codes, {ZEN_READS}, {0}, 2, false},
    {"zen4", zen_init, 0x3f, 0, zen_codes, {ZEN_READS}, {0}, 2, true},
    {"cortex-a76", arm_init, 0x3f, FIXED(0), arm_codes, {ARM_READS}, {0}, 2, false},
    {"cortex-a55", arm_init, 0x3f, FIXED(0), arm_codes, {ARM_READS}, {0}, 1.25, false},
    {.name = "ibs", .init = ibs_init, .general = 0x1},
    {.name = "uncore", .init = uncore_init, .general = 0xf},
    {.name = "msr", .init = msr_init},
};
/* clang-format on */

const struct model *model_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (strcmp(models[i].name, name) == 0)
            return &models[i];
    return NULL;
}

bool model_is_arm(const struct model *model)
{
    return model->init == arm_init;
}

/* One branch in 50 is mispredicted, and one access in 20 misses. */
double event_rate(const struct event *event)
{
    static const double top_down[] = {2.4, 0.6, 1.2, 1.8}; /* of six slots a cycle */
    const struct model *model = event->pmu->model;
    const double generic[PERF_COUNT_HW_MAX] = {
        1, model->instructions_a_cycle, 0.02, 0.001, 0.25, 0.005, 0.025, 0.1, 0.2, 1};
    if (!model->generic)
        return model->init == uncore_init ? 0.001 : 1;
    for (size_t i = 0; i < PERF_COUNT_HW_MAX; i++)
        if (event->code == model->generic[i])
            return generic[i];
    for (size_t i = 0; i < PERF_COUNT_HW_CACHE_MAX; i++)
        if (event->code == model->reads[i][0] || event->code == model->reads[i][1])
            return event->code == model->reads[i][0] ? 0.02 : 0.001;
    for (size_t i = 0; i < COUNT_OF(top_down); i++)
        if (event->code == model->top_down[i])
            return top_down[i];
    return event->code == INTEL_SLOTS ? 6 : event->code == INTEL_LOADS_AUX ? 0 : 0.001;
}
