#include "event/roles.h"

#include "base/text.h"
#include "event/names.h"

#define LARGEST_GROUP 4

const struct role_traits role_traits[ROLE_COUNT] = {
    [ROLE_CLOCK] = {"task-clock", 0, NULL},
    [ROLE_SWITCHES] = {"context-switches", 0, NULL},
    [ROLE_MIGRATIONS] = {"cpu-migrations", 0, NULL},
    [ROLE_FAULTS] = {"page-faults", 0, NULL},
    [ROLE_CYCLES] = {"cycles", 0, NULL},
    [ROLE_INSTRUCTIONS] = {"instructions", ROLE_CYCLES, "insn per cycle"},
    [ROLE_FRONTEND_STALLS] = {"stalled-cycles-frontend", ROLE_CYCLES, "%frontend cycles idle"},
    [ROLE_BACKEND_STALLS] = {"stalled-cycles-backend", ROLE_CYCLES, "%backend cycles idle"},
    [ROLE_BRANCHES] = {"branches", 0, NULL},
    [ROLE_BRANCH_MISSES] = {"branch-misses", ROLE_BRANCHES, "%of all branches"},
    [ROLE_CACHE_REFERENCES] = {"cache-references", 0, NULL},
    [ROLE_CACHE_MISSES] = {"cache-misses", ROLE_CACHE_REFERENCES, "%of all cache refs"},
    [ROLE_L1D_LOADS] = {"L1-dcache-loads", 0, NULL},
    [ROLE_L1D_MISSES] = {"L1-dcache-load-misses", ROLE_L1D_LOADS, "%of all L1-dcache accesses"},
    [ROLE_L1I_LOADS] = {"L1-icache-loads", 0, NULL},
    [ROLE_L1I_MISSES] = {"L1-icache-load-misses", ROLE_L1I_LOADS, "%of all L1-icache accesses"},
    [ROLE_LLC_LOADS] = {"LLC-loads", 0, NULL},
    [ROLE_LLC_MISSES] = {"LLC-load-misses", ROLE_LLC_LOADS, "%of all LL-cache accesses"},
    [ROLE_DTLB_LOADS] = {"dTLB-loads", 0, NULL},
    [ROLE_DTLB_MISSES] = {"dTLB-load-misses", ROLE_DTLB_LOADS, "%of all dTLB cache accesses"},
    [ROLE_ITLB_LOADS] = {"iTLB-loads", 0, NULL},
    [ROLE_ITLB_MISSES] = {"iTLB-load-misses", ROLE_ITLB_LOADS, "%of all iTLB cache accesses"},
    [ROLE_TOTAL_SLOTS] = {"topdown-total-slots", 0, NULL},
    [ROLE_SLOTS_RETIRED] = {"topdown-slots-retired", 0, NULL},
    [ROLE_RECOVERY_BUBBLES] = {"topdown-recovery-bubbles", 0, NULL},
    [ROLE_FETCH_BUBBLES] = {"topdown-fetch-bubbles", 0, NULL},
    [ROLE_SLOTS_ISSUED] = {"topdown-slots-issued", 0, NULL},
    [ROLE_RETIRING] = {"topdown-retiring", 0, "%retiring"},
    [ROLE_BAD_SPECULATION] = {"topdown-bad-spec", 0, "%bad speculation"},
    [ROLE_FRONTEND_BOUND] = {"topdown-fe-bound", 0, "%frontend bound"},
    [ROLE_BACKEND_BOUND] = {"topdown-be-bound", 0, "%backend bound"},
};

enum role event_role(const struct event *event)
{
    struct perf_event_attr own = event->attr, known;
    if (event_counts_time(&own))
        return ROLE_CLOCK;
    if (event->whole)
        event_name_lookup(event->whole, &own);
    for (enum role role = ROLE_CLOCK; role < ROLE_COUNT; role++) {
        const char *name = role_traits[role].event;
        if (event_name_lookup(name, &known)
                ? known.type == own.type && known.config == (own.config & CONFIG_EVENT_MASK)
                : strstr(event->name, name) != NULL)
            return role;
    }
    return ROLE_OTHER;
}

bool events_are_comparable(const struct event *a, const struct event *b)
{
    const struct perf_event_attr *x = &a->attr, *y = &b->attr;
    bool same_cores = !a->cpus.count || !b->cpus.count || a->cpus.items[0] == b->cpus.items[0];
    if (a->is_on_some_cores && b->is_on_some_cores) /* those of a file have no CPUs */
        same_cores &= event_pmu_type(x) == event_pmu_type(y);
    return same_cores && x->exclude_user == y->exclude_user &&
           x->exclude_kernel == y->exclude_kernel && x->exclude_host == y->exclude_host &&
           x->exclude_idle == y->exclude_idle;
}

static bool can_join(const struct evlist *list, const struct event *event, const struct event *base,
                     u32 first_own_group)
{
    size_t size = 0;
    if ((base->group && base->group < first_own_group) || base->attr.pinned ||
        event_role(base) != role_traits[event_role(event)].base ||
        !events_are_comparable(event, base))
        return false;
    vec_each (member, &list->events) {
        if (!base->group || member->group != base->group)
            continue;
        if (event_role(member) == event_role(event) || ++size == LARGEST_GROUP)
            return false;
    }
    return true;
}

void evlist_group_ratios(struct evlist *list)
{
    u32 first_own_group = list->groups + 1;
    vec_each (event, &list->events) {
        if (!role_traits[event_role(event)].base || event->attr.pinned)
            continue;
        vec_each (base, &list->events) {
            if (event->group || !can_join(list, event, base, first_own_group))
                continue;
            event->group = base->group = base->group ? base->group : ++list->groups;
            event->weak_group = base->weak_group = true;
        }
    }
}
