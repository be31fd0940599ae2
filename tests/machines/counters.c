#include <stdlib.h>

#include "stand_in.h"

#define MOST_ON_A_PMU 32
#define MOST_GROUPS 256

/* For each event that is on the PMU, the counters that it may use. */
struct load {
    uint64_t wants[MOST_ON_A_PMU];
    size_t count;
};

static int by_choice(const void *a, const void *b)
{
    return __builtin_popcountll(*(const uint64_t *)a) - __builtin_popcountll(*(const uint64_t *)b);
}

/* perf_assign_events() in arch/x86/events/core.c: the least choice first, fixed counters first. */
static bool can_assign(struct load load)
{
    uint64_t used = 0;
    qsort(load.wants, load.count, sizeof(load.wants[0]), by_choice);
    for (size_t i = 0; i < load.count; i++) {
        uint64_t left = load.wants[i] & ~used, fixed = left >> 32 << 32;
        if (!left)
            return false;
        used |= BIT(__builtin_ctzll(fixed ? fixed : left));
    }
    return true;
}

static void add_event(struct load *load, const struct event *event)
{
    if (event->counters && load->count < MOST_ON_A_PMU)
        load->wants[load->count++] = event->counters;
}

/* group_sched_in() in kernel/events/core.c: all of it, or none. */
static bool add_group(struct load *load, const struct event *leader)
{
    struct load tried = *load;
    for (const struct event *member = leader; member; member = member->sibling)
        add_event(&tried, member);
    if (!can_assign(tried))
        return false;
    *load = tried;
    return true;
}

/* validate_group() uses an empty PMU, so it knows nothing of the watchdog. */
bool group_fits(const struct event *event)
{
    struct load load = {0};
    if (event->leader != event)
        add_event(&load, event);
    return add_group(&load, event->leader);
}

/* wd_hw_attr in kernel/watchdog_perf.c: cycles, pinned to each CPU, and so ahead of all others. */
static struct load load_at_rest(const struct pmu *pmu)
{
    struct event watchdog = {.cpu = -1, .pmu = pmu, .leader = &watchdog};
    struct load load = {0};
    if (machine.has_watchdog && pmu->model->init(&watchdog) == 0)
        add_event(&load, &watchdog);
    return load;
}

static void limit_share(struct event *leader, double share)
{
    for (struct event *member = leader; member; member = member->sibling)
        member->share = share < member->share ? share : member->share;
}

static bool uses_pmu(const struct event *leader, const struct pmu *pmu)
{
    return leader && (leader->pmu == pmu || uses_pmu(leader->sibling, pmu));
}

/*
 * merge_sched_in() in kernel/events/core.c. Pinned groups go first, and one that does not fit is in
 * error for good. The others go on until one does not fit, and rotate_ctx() changes which is first.
 */
static void share_on_cpu(struct event *all, const struct event *added, int cpu)
{
    struct load pinned = load_at_rest(added->pmu);
    struct event *flexible[MOST_GROUPS];
    size_t count = 0, turns[MOST_GROUPS] = {0};
    for (struct event *event = all; event; event = event->next) {
        if (event->leader != event || event->pid != added->pid ||
            (event->cpu >= 0 && event->cpu != cpu) || !uses_pmu(event, added->pmu))
            continue;
        if (count == MOST_GROUPS)
            give_up("too many groups");
        if (!event->attr.pinned)
            flexible[count++] = event;
        else if (!add_group(&pinned, event))
            limit_share(event, 0);
    }
    for (size_t first = 0; first < count; first++) {
        struct load load = pinned;
        for (size_t i = 0; i < count && add_group(&load, flexible[(first + i) % count]); i++)
            turns[(first + i) % count]++;
    }
    for (size_t i = 0; i < count; i++)
        limit_share(flexible[i], (double)turns[i] / (double)count);
}

void share_counters(struct event *all, const struct event *added)
{
    for (int cpu = added->pmu->first_cpu; cpu <= added->pmu->last_cpu; cpu++)
        if (added->cpu < 0 || added->cpu == cpu)
            share_on_cpu(all, added, cpu);
}
