#include "event/names.h"

#include "base/text.h"

#define MAX_SPELLINGS 5

struct generic_event {
    u32 type;
    u64 config;
    const char *name, *alias;
};

#define HARDWARE(what) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##what
#define SOFTWARE(what) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##what

static const struct generic_event generic_events[] = {
    {HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles"},
    {HARDWARE(INSTRUCTIONS), "instructions", NULL},
    {HARDWARE(CACHE_REFERENCES), "cache-references", NULL},
    {HARDWARE(CACHE_MISSES), "cache-misses", NULL},
    {HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions"},
    {HARDWARE(BRANCH_MISSES), "branch-misses", NULL},
    {HARDWARE(BUS_CYCLES), "bus-cycles", NULL},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend"},
    {HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL},
    {SOFTWARE(CPU_CLOCK), "cpu-clock", NULL},
    {SOFTWARE(TASK_CLOCK), "task-clock", NULL},
    {SOFTWARE(PAGE_FAULTS), "page-faults", "faults"},
    {SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs"},
    {SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations"},
    {SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL},
    {SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL},
    {SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL},
    {SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL},
    {SOFTWARE(DUMMY), "dummy", NULL},
    {PERF_TYPE_SOFTWARE, 11, "cgroup-switches", NULL},
};

/* A cache event is CACHE-OPERATION-RESULT. Each row's number is its part of the config. */
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[] = {
    {"L1-dcache", "l1-d", "l1d", "L1-data"},
    {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    {"LLC", "L2"},
    {"dTLB", "d-tlb", "Data-TLB"},
    {"iTLB", "i-tlb", "Instruction-TLB"},
    {"branch", "bpu", "btb", "bpc"},
    {"node"},
};
static spellings operations[] = {
    {"loads", "load", "read"},
    {"stores", "store", "write"},
    {"prefetches", "prefetch", "speculative-read", "speculative-load"},
};
static spellings results[] = {
    {"refs", "Reference", "ops", "access"},
    {"misses", "miss"},
};

static bool cache_has_operation(u64 cache, u64 operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* Consumes one part of a cache event's name and returns its number, or -1. */
static int take_part(const char **name, spellings *rows, size_t row_count)
{
    for (size_t row = 0; row < row_count; row++) {
        for (const char *const *word = rows[row]; *word; word++) {
            size_t length = strlen(*word);
            if (strncasecmp(*name, *word, length) != 0 ||
                ((*name)[length] && (*name)[length] != '-'))
                continue;
            *name += length + ((*name)[length] == '-');
            return (int)row;
        }
    }
    return -1;
}

static bool cache_lookup(const char *name, struct perf_event_attr *attr)
{
    int cache = take_part(&name, caches, ARRAY_SIZE(caches));
    int operation = take_part(&name, operations, ARRAY_SIZE(operations));
    int result = take_part(&name, results, ARRAY_SIZE(results));
    if (cache < 0 || *name || !cache_has_operation((u64)cache, (u64)MAX(operation, 0)))
        return false;
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = (u64)(cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16);
    return true;
}

static char *cache_name(u64 cache, u64 operation, u64 result)
{
    if (cache >= ARRAY_SIZE(caches) || operation >= ARRAY_SIZE(operations))
        return xstrdup("unknown-cache-event");
    return xasprintf("%s-%s%s", caches[cache][0], operations[operation][result ? 1 : 0],
                     result ? "-misses" : "");
}

bool event_name_lookup(const char *name, struct perf_event_attr *attr)
{
    array_each (event, generic_events) {
        if (text_equal(name, event->name) || (event->alias && text_equal(name, event->alias))) {
            attr->type = event->type;
            attr->config = event->config;
            return true;
        }
    }
    return cache_lookup(name, attr);
}

static const char *const tool_names[] = {"", "duration_time", "user_time", "system_time"};

enum tool_event tool_event_lookup(const char *name)
{
    array_each (known, tool_names)
        if (text_equal(*known, name))
            return (enum tool_event)(known - tool_names);
    return TOOL_NONE;
}

const char *tool_event_name(enum tool_event tool)
{
    return tool_names[tool];
}

const char *event_name_alias(const char *name)
{
    array_each (event, generic_events)
        if (text_equal(name, event->name))
            return event->alias;
    return NULL;
}

void event_names_list(string_vec *names, bool aliases)
{
    array_each (event, generic_events) {
        vec_push(names, xstrdup(event->name));
        if (aliases && event->alias)
            vec_push(names, xstrdup(event->alias));
    }
    for (u64 cache = 0; cache < ARRAY_SIZE(caches); cache++)
        for (u64 operation = 0; operation < ARRAY_SIZE(operations); operation++)
            for (u64 result = 0; result < 2 && cache_has_operation(cache, operation); result++)
                vec_push(names, cache_name(cache, operation, result));
}

static char *bare_name(const struct perf_event_attr *attr)
{
    u64 config = attr->config;
    array_each (event, generic_events)
        if (event->type == attr->type && event->config == (config & CONFIG_EVENT_MASK))
            return xstrdup(event->name);
    if (attr->type == PERF_TYPE_HW_CACHE)
        return cache_name(config & 0xff, config >> 8 & 0xff, config >> 16 & 0xff);
    if (attr->type == PERF_TYPE_RAW)
        return xasprintf("raw 0x%llx", attr->config);
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return xasprintf("mem:0x%llx", attr->bp_addr);
    return xasprintf("type %u config 0x%llx", attr->type, attr->config);
}

char *event_name_of(const struct perf_event_attr *attr)
{
    AUTO_FREE char *name = bare_name(attr);
    AUTO_BUFFER modifiers = {0};
    bool restricted = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (restricted)
        buffer_printf(&modifiers, "%s%s%s", attr->exclude_kernel ? "" : "k",
                      attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
    buffer_fill(&modifiers, 'p', attr->precise_ip);
    if (attr->exclude_host || attr->exclude_guest == (restricted || attr->precise_ip))
        buffer_printf(&modifiers, "%s%s", attr->exclude_host ? "" : "H",
                      attr->exclude_guest ? "" : "G");
    return xasprintf("%s%s%s", name, modifiers.count ? ":" : "", buffer_as_text(&modifiers));
}
