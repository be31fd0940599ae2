#include "capture/perf/counters.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/control/event_filter.h"
#include "capture/perf/uprobes.h"
#include "capture/process/proc.h"
#include "event/roles.h"

#define MAX_ATTACH_TRIES 4
#define ACCOUNTING_INTERVAL (100 * MILLISECOND)

/* A thread on any CPU, or everything on one CPU. */
struct site {
    i32 pid, cpu;
    unsigned flags;
    u32 place;
};

struct opening {
    struct counters *counters;
    const struct counters_setup *setup;
    u32 cgroup;       /* of the present site, as in struct event */
    VEC(int) leaders; /* by group, at the present site; each holds its descriptor plus one */
};

static struct perf_event_attr attr_at(const struct opening *opening, const struct event *event,
                                      struct site site)
{
    const struct counters_setup *setup = opening->setup;
    struct perf_event_attr attr = event->attr;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.sample_period = attr.freq = attr.precise_ip = 0;
    attr.sample_type |= uprobes_sample_type(opening->counters->events, false);
    attr.disabled = 1;
    attr.inherit = site.cpu < 0 && !setup->ignores_children;
    attr.enable_on_exec =
        site.cpu < 0 && target_is_command(setup->supervisor->target) && !setup->starts_late;
    return attr;
}

static int open_member(struct perf_event_attr attr, struct site site, int leader)
{
    attr.disabled = attr.enable_on_exec = attr.pinned = attr.exclusive = 0;
    return event_open(&attr, site.pid, site.cpu, leader, site.flags);
}

static bool is_missing_event(int cause)
{
    return cause == ENOENT || cause == EINVAL || cause == EOPNOTSUPP || cause == ENODEV ||
           cause == ENXIO || cause == ENOSPC;
}

static struct error *open_event_at(struct opening *opening, u32 index, struct site site)
{
    struct counters *counters = opening->counters;
    const struct event *event = &counters->events->events.items[index];
    struct count *count = counts_at(&counters->blank, index, site.place);
    struct perf_event_attr attr = attr_at(opening, event, site);
    int *leader = &opening->leaders.items[event->group];
    struct counter counter = {*leader ? open_member(attr, site, *leader - 1) : -1, index,
                              site.place, false, attr.enable_on_exec};
    if ((counter.leads = counter.fd < 0))
        counter.fd = event_open(&attr, site.pid, site.cpu, -1, site.flags);
    if (counter.fd < 0) {
        int cause = errno;
        bool is_passed_over =
            cause == ESRCH || ((cause == EACCES || cause == EPERM) && site.cpu < 0 &&
                               !target_insists_on(opening->setup->supervisor->target, site.pid));
        if (!is_passed_over && !is_missing_event(cause))
            return event_open_error(opening->setup->permits, event->name,
                                    site.cpu < 0 ? site.pid : -1, cause);
        count->state = is_passed_over ? MAX(count->state, COUNT_READ) : COUNT_UNSUPPORTED;
        return NULL;
    }
    bool left_group = counter.leads && *leader;
    if (left_group && !event->weak_group)
        diag_warn(opening->setup->diag, "%s does not fit in its group, and is counted apart",
                  event->name);
    count->group = left_group || (count->state && !count->group) ? 0 : event->group;
    count->state = MAX(count->state, COUNT_READ);
    if (event->group && !*leader)
        *leader = counter.fd + 1;
    vec_push(&counters->open, counter);
    return event_filter_apply(event, counter.fd);
}

static void follow_switches(struct opening *opening, const struct event *event, struct site site)
{
    struct counters *counters = opening->counters;
    struct perf_event_attr attr = attr_at(opening, event, site);
    if (!counters->switches)
        switch_count_init(counters->switches = xalloc(sizeof(*counters->switches)));
    counters->switches_start_at_exec = attr.enable_on_exec;
    switch_count_attach(counters->switches, &attr, site.pid, site.place);
}

static struct error *open_at(struct opening *opening, struct site site, bool for_uncore)
{
    const struct evlist *events = opening->counters->events;
    const struct event *from_switches = NULL;
    opening->leaders.count = 0;
    vec_extend_to(&opening->leaders, (size_t)events->groups + 1);
    for (u32 i = 0; i < events->events.count; i++) {
        const struct event *event = &events->events.items[i];
        if (event->is_uncore != for_uncore || (site.cpu >= 0 && !event_runs_on(event, site.cpu)) ||
            (event->cgroup && event->cgroup != opening->cgroup))
            continue;
        if (event->source == SOURCE_KERNEL && !event->tool)
            TRY(open_event_at(opening, i, site));
        else if (!event->tool)
            counts_at(&opening->counters->blank, i, site.place)->state =
                event->source == SOURCE_NONE ? COUNT_UNSUPPORTED : COUNT_READ;
        if (event->source == SOURCE_SWITCH_RECORDS)
            from_switches = event;
        if (event->source == SOURCE_ACCOUNTING)
            accounting_init(&opening->counters->accounting, opening->setup->supervisor);
    }
    if (from_switches)
        follow_switches(opening, from_switches, site);
    return NULL;
}

static void size_counts(struct counters *counters)
{
    vec_extend_to(&counters->blank.values,
                  counters->events->events.count * counts_width(&counters->blank));
}

/* `cgroup` is NULL or empty for all that runs there. */
static struct error *open_in_cgroup(struct opening *opening, const i32_vec *cpus,
                                    const char *cgroup, u32 first_place, bool only_uncore)
{
    AUTO_CLOSE int folder = -1;
    if (cgroup && *cgroup)
        TRY(target_open_cgroup(&(struct target){.cgroup = cgroup}, &folder));
    for (u32 i = 0; i < cpus->count; i++) {
        struct site site = {-1, cpus->items[i], 0,
                            first_place + (opening->setup->split == SPLIT_CPUS ? i : 0)};
        TRY(open_at(opening, site, true));
        site.pid = folder;
        site.flags = folder >= 0 ? PERF_FLAG_PID_CGROUP : 0;
        if (!only_uncore)
            TRY(open_at(opening, site, false));
    }
    return NULL;
}

static struct error *open_on_cpus(struct opening *opening, bool only_uncore)
{
    const struct counters_setup *setup = opening->setup;
    const struct target *target = setup->supervisor->target;
    struct counts *blank = &opening->counters->blank;
    i32_vec online = {0};
    cpus_list_online(&online);
    const i32_vec *cpus = target->cpus.count && !only_uncore ? &target->cpus : &online;
    for (size_t i = 0; setup->split == SPLIT_CPUS && i < cpus->count; i++) {
        vec_push(&blank->places, xasprintf("CPU%d", cpus->items[i]));
        vec_push(&blank->ids, cpus->items[i]);
    }
    for (size_t i = 0; setup->cgroups && i < setup->cgroups->count; i++)
        vec_push(&blank->cgroups, xstrdup(setup->cgroups->items[i]));
    size_counts(opening->counters);
    struct error *error = NULL;
    for (size_t i = 0; i < MAX(blank->cgroups.count, 1) && !error; i++) {
        opening->cgroup = (u32)i + 1;
        error = open_in_cgroup(opening, cpus,
                               blank->cgroups.count ? blank->cgroups.items[i] : target->cgroup,
                               (u32)(i * MAX(blank->places.count, 1)), only_uncore);
    }
    vec_deinit(&online);
    return error;
}

static void list_threads(const struct target *target, i32_vec *tids)
{
    tids->count = 0;
    vec_each (pid, &target->pids)
        proc_list_threads(*pid, tids);
    vec_each (tid, &target->tids)
        if (!i32_vec_contains(tids, *tid))
            vec_push(tids, *tid);
}

static struct error *open_on_threads(struct opening *opening, const i32_vec *tids)
{
    bool is_split = opening->setup->split == SPLIT_THREADS;
    for (size_t i = 0; is_split && i < tids->count; i++) {
        AUTO_FREE char *name = file_read_text("/proc/%d/comm", tids->items[i]);
        vec_push(&opening->counters->blank.places,
                 xasprintf("%s-%d", name ? name : "", tids->items[i]));
        vec_push(&opening->counters->blank.ids, tids->items[i]);
    }
    size_counts(opening->counters);
    for (u32 i = 0; i < tids->count; i++)
        TRY(open_at(opening, (struct site){tids->items[i], -1, 0, is_split ? i : 0}, false));
    return NULL;
}

/* A thread that starts meanwhile may have inherited the events or not, so ferv starts again. */
static struct error *attach(struct opening *opening)
{
    i32_vec tids = {0}, later = {0};
    struct error *error = NULL;
    bool has_new = true;
    for (int tries = 0; tries < MAX_ATTACH_TRIES && has_new && !error; tries++) {
        counters_close(opening->counters);
        list_threads(opening->setup->supervisor->target, &tids);
        error = open_on_threads(opening, &tids);
        list_threads(opening->setup->supervisor->target, &later);
        has_new = false;
        vec_each (tid, &later)
            has_new |= !i32_vec_contains(&tids, *tid);
    }
    if (has_new && !error)
        diag_warn(opening->setup->diag,
                  "threads kept starting while ferv attached, and some of those may be missed");
    vec_deinit(&tids);
    vec_deinit(&later);
    return error;
}

static struct error *open_all(struct opening *opening)
{
    const struct counters_setup *setup = opening->setup;
    const struct event *uncore = NULL;
    vec_each (event, &opening->counters->events->events)
        uncore = event->is_uncore ? event : uncore;
    if (target_is_cpu_wide(setup->supervisor->target))
        return open_on_cpus(opening, false);
    if (uncore && setup->split)
        return error_usage("%s belongs to no thread, so it cannot be split by thread",
                           uncore->name);
    i32 child = setup->supervisor->child;
    TRY(target_is_attached(setup->supervisor->target)
            ? attach(opening)
            : open_on_threads(opening, &(i32_vec){&child, 1, 1}));
    if (!uncore)
        return NULL;
    diag_note(setup->diag, "%s belongs to no task, and counts for the whole machine", uncore->name);
    return open_on_cpus(opening, true);
}

struct error *counters_open(struct counters *counters, const struct evlist *events,
                            const struct counters_setup *setup)
{
    *counters = (struct counters){
        .events = events,
        .accounts_from_exec = target_is_command(setup->supervisor->target) && !setup->starts_late};
    struct opening opening = {.counters = counters, .setup = setup};
    struct error *error = open_all(&opening);
    counters->blank.is_cpu_wide = target_is_cpu_wide(setup->supervisor->target);
    counters->blank.split = setup->split;
    vec_deinit(&opening.leaders);
    return error;
}

void counters_close(struct counters *counters)
{
    vec_each (counter, &counters->open)
        close(counter->fd);
    vec_deinit(&counters->open);
    counts_deinit(&counters->blank);
    accounting_deinit(&counters->accounting);
    if (counters->switches)
        switch_count_deinit(counters->switches);
    free(TAKE(counters->switches));
}

void counters_enable(struct counters *counters)
{
    vec_each (counter, &counters->open)
        if (counter->leads && !counter->starts_at_exec)
            ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
    if (counters->switches && !counters->switches_start_at_exec)
        switch_count_enable(counters->switches, true);
    if (counters->accounting.supervisor && !counters->accounts_from_exec)
        accounting_start(&counters->accounting);
}

void counters_disable(struct counters *counters)
{
    vec_each (counter, &counters->open)
        if (counter->leads)
            ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
    if (counters->switches)
        switch_count_enable(counters->switches, false);
    if (counters->accounting.supervisor)
        accounting_update(&counters->accounting);
    counters->accounting.supervisor = NULL;
}

void counters_choose(struct counters *counters, const bool *wanted)
{
    const struct evlist *events = counters->events;
    AUTO_FREE bool *groups = xzalloc((size_t)events->groups + 1, sizeof(bool));
    bool wants_switches = false;
    for (size_t i = 0; i < events->events.count; i++) {
        const struct event *event = &events->events.items[i];
        groups[event->group] |= event->group && wanted[i];
        wants_switches |= event->source == SOURCE_SWITCH_RECORDS && wanted[i];
    }
    /* These never stop again: after a gap, a thread's next switch could pass for a migration. */
    if (wants_switches && counters->switches)
        switch_count_enable(counters->switches, true);
    vec_each (counter, &counters->open) {
        bool on = wanted[counter->event] || groups[events->events.items[counter->event].group];
        if (counter->leads)
            ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

int counters_fd(const struct counters *counters)
{
    return counters->switches ? counters->switches->ready : -1;
}

void counters_pump(struct counters *counters)
{
    if (counters->switches)
        switch_count_pump(counters->switches);
    if (counters->accounting.supervisor &&
        clock_now() - counters->accounting.last_update > ACCOUNTING_INTERVAL)
        accounting_update(&counters->accounting);
}

static void read_switches(const struct counters *counters, u32 event, struct counts *counts)
{
    const struct switch_count *switches = counters->switches;
    bool of_switches = event_role(&counters->events->events.items[event]) == ROLE_SWITCHES;
    for (size_t place = 0; place < switches->totals.count; place++) {
        struct count *count = counts_at(counts, event, place);
        const struct switch_totals *totals = &switches->totals.items[place];
        count->value = of_switches ? totals->switches : totals->migrations;
        count->state = switches->failed ? COUNT_FAILED : COUNT_READ;
    }
}

/*
 * The kernel may leave the enabled time at 0 for an event that never had a counter, which would
 * pass for a target that never ran. Switch records have no times, but miss nothing.
 */
static void fill_in_times(const struct evlist *events, struct counts *counts, size_t place)
{
    u64 longest = 0;
    for (size_t i = 0; i < events->events.count; i++)
        if (!events->events.items[i].is_uncore)
            longest = MAX(longest, counts_at(counts, i, place)->enabled);
    for (size_t i = 0; i < events->events.count; i++) {
        struct count *count = counts_at(counts, i, place);
        if (!count->enabled && count->state == COUNT_READ)
            count->enabled = longest;
        if (events->events.items[i].source == SOURCE_SWITCH_RECORDS)
            count->running = longest;
    }
}

static void read_accounts(struct counters *counters, struct counts *counts)
{
    struct accounting *accounting = &counters->accounting;
    if (accounting->supervisor)
        accounting_update(accounting);
    u64 time =
        MAX(accounting->totals[ACCOUNT_CPU_TIME] - accounting->at_start[ACCOUNT_CPU_TIME], 1);
    for (u32 i = 0; i < counters->events->events.count; i++)
        if (counters->events->events.items[i].source == SOURCE_ACCOUNTING)
            *counts_at(counts, i, 0) =
                (struct count){accounting_value(accounting, &counters->events->events.items[i]),
                               time, time, COUNT_READ, 0};
}

void counters_read_bare(struct counters *counters, struct counts *counts)
{
    counts_copy(counts, &counters->blank);
    vec_each (counter, &counters->open) {
        struct count *count = counts_at(counts, counter->event, counter->place);
        u64 values[3];
        if (read(counter->fd, values, sizeof(values)) != sizeof(values)) {
            count->state = COUNT_FAILED; /* a pinned event that lost its counter */
            continue;
        }
        count->value += values[0];
        count->enabled += values[1];
        count->running += values[2];
    }
    read_accounts(counters, counts);
    counters_pump(counters);
    for (u32 i = 0; i < counters->events->events.count && counters->switches; i++)
        if (counters->events->events.items[i].source == SOURCE_SWITCH_RECORDS)
            read_switches(counters, i, counts);
}

void counts_fill_in_times(struct counts *counts, const struct evlist *events)
{
    for (size_t place = 0; place < counts_width(counts); place++)
        fill_in_times(events, counts, place);
}

void counters_read(struct counters *counters, struct counts *counts)
{
    counters_read_bare(counters, counts);
    counts_fill_in_times(counts, counters->events);
}
