#include "pipeline/control/regions.h"

#define ENOUGH_SAMPLES 20

static u64 growth(u64 before, u64 now)
{
    return now - MIN(now, before);
}

/* A process that has been waited for is gone from /proc, and its parent's figures have its time. */
static void sum_processes(const struct machine *machine, struct target_time *time)
{
    size_t position = 0;
    struct proc_times times;
    for (const struct process *each; (each = idmap_next(&machine->processes, &position));) {
        if (each->pid > 0 && proc_read_times(each->pid, false, &times)) {
            time->user += times.user;
            time->kernel += times.kernel;
        }
    }
}

static bool read_cpu_time(struct live_session *session, struct target_time *time)
{
    struct supervisor *supervisor = &session->supervisor;
    *time = (struct target_time){0};
    if (target_is_command(supervisor->target) && !supervisor->has_status) {
        sum_processes(&session->observer.live.machine, time);
        return true;
    }
    if (supervisor->watch.tasks.count && !supervisor->reason) {
        task_watch_look(&supervisor->watch);
        task_watch_add_newcomers(&supervisor->watch);
    }
    return supervisor_cpu_time(supervisor, &time->user, &time->kernel);
}

static void catch_up(struct live_session *session)
{
    struct live_source *source = session->request->source;
    source->ops->pump(source, true);
    observer_work(&session->observer);
}

static void turn_source(const struct regions *regions, u32 first, u32 end, bool is_on)
{
    struct live_source *source = regions->setup.session->request->source;
    source->ops->turn(source, first, end, is_on);
}

static void turn_chosen_events(const struct regions *regions)
{
    for (u32 event = 0; event < regions->is_on.count; event++)
        turn_source(regions, event, event + 1, regions->is_on.items[event]);
}

static void begin(struct regions *regions)
{
    regions->since = clock_now();
    regions->is_open = true;
    observer_start(&regions->setup.session->observer);
}

/* The observer has its totals by now. Returns the target's CPU time so far. */
static struct target_time add_to_totals(struct regions *regions, u64 end)
{
    struct region_totals *totals = &regions->totals;
    const struct thread_totals *threads = &regions->setup.session->observer.thread_totals;
    struct target_time cpu;
    totals->start = totals->start ? totals->start : regions->since;
    totals->end = MAX(end, regions->since);
    totals->wall += totals->end - regions->since;
    totals->knows_cpu = read_cpu_time(regions->setup.session, &cpu);
    totals->cpu.user += growth(regions->cpu_before.user, cpu.user);
    totals->cpu.kernel += growth(regions->cpu_before.kernel, cpu.kernel);
    totals->threads.running += threads->running;
    totals->threads.runnable += threads->runnable;
    totals->threads.all_blocked += threads->all_blocked;
    totals->threads.heard_wakes |= threads->heard_wakes;
    regions->is_open = false;
    return cpu;
}

/* In these two, all that is slow is done outside the region. */
static void open_region(struct regions *regions)
{
    struct live_session *session = regions->setup.session;
    catch_up(session);
    read_cpu_time(session, &regions->cpu_before);
    regions->setup.on_turn(regions->setup.context, true);
    observer_resume(&session->observer);
    turn_source(regions, (u32)regions->is_on.count, ALL_EVENTS, true);
    turn_chosen_events(regions);
    begin(regions);
}

static void close_region(struct regions *regions)
{
    struct live_session *session = regions->setup.session;
    turn_source(regions, 0, ALL_EVENTS, false);
    u64 end = clock_now();
    regions->setup.on_turn(regions->setup.context, false);
    catch_up(session);
    observer_pause(&session->observer, end);
    add_to_totals(regions, end);
}

bool regions_turn(struct regions *regions, const char *name, bool is_on)
{
    struct live_session *session = regions->setup.session;
    bool is_found = false, has_any = false;
    for (size_t i = 0; i < regions->is_on.count; i++) {
        if (!name || event_is_called(&session->request->events.events.items[i], name)) {
            regions->is_on.items[i] = is_on;
            is_found = true;
        }
        has_any |= regions->is_on.items[i];
    }
    session->observer.bookkeeper.covers_command &= is_on || !is_found;
    if (has_any != regions->is_open)
        (has_any ? open_region : close_region)(regions);
    else if (has_any)
        turn_chosen_events(regions);
    return is_found;
}

void regions_add_sample(struct regions *regions, const struct record *sample)
{
    if (sample->event >= regions->time_events)
        return;
    regions->samples++;
    regions->periods += sample->sample.period;
    if (record_cpu_mode(sample) == PERF_RECORD_MISC_KERNEL)
        regions->kernel_periods += sample->sample.period;
}

/* /proc counts in ticks, and lets one part of a run colour the next. So samples come first. */
static u64 kernel_part_of(const struct regions *regions, u64 ran)
{
    const struct record_request *request = regions->setup.session->request;
    const struct perf_event_attr *attr = &request->events.events.items[0].attr;
    const struct target_time *cpu = &regions->totals.cpu;
    u64 by_ticks = part_of(ran, cpu->kernel, cpu->user + cpu->kernel);
    if (regions->samples < ENOUGH_SAMPLES || request->sampler == SAMPLER_PTRACE)
        return by_ticks;
    if (!attr->exclude_kernel)
        return part_of(ran, regions->kernel_periods, regions->periods);
    return event_counts_time(attr) ? MIN(by_ticks, growth(regions->periods, ran)) : by_ticks;
}

static struct region_totals take_totals(struct regions *regions)
{
    struct region_totals totals = regions->totals;
    if (totals.threads.running) {
        totals.cpu.kernel = kernel_part_of(regions, totals.threads.running);
        totals.cpu.user = totals.threads.running - totals.cpu.kernel;
    }
    regions->totals = (struct region_totals){0};
    regions->samples = regions->periods = regions->kernel_periods = 0;
    return totals;
}

/* The ptrace sampler charges time late, and must settle. The kernel's events need not stop. */
struct region_totals regions_cut(struct regions *regions)
{
    struct live_session *session = regions->setup.session;
    bool must_settle = session->request->sampler == SAMPLER_PTRACE;
    u64 end = clock_now();
    catch_up(session);
    if (!regions->is_open)
        return take_totals(regions);
    if (must_settle)
        turn_source(regions, 0, ALL_EVENTS, false);
    observer_pause(&session->observer, end);
    regions->cpu_before = add_to_totals(regions, end);
    observer_resume(&session->observer);
    if (must_settle)
        turn_source(regions, 0, ALL_EVENTS, true);
    begin(regions);
    regions->since = end;
    return take_totals(regions);
}

struct region_totals regions_finish(struct regions *regions)
{
    if (regions->is_open)
        add_to_totals(regions, regions->setup.session->supervisor.stop_time);
    return take_totals(regions);
}

void regions_init(struct regions *regions, const struct regions_setup *setup)
{
    const struct live_session *session = setup->session;
    *regions =
        (struct regions){.setup = *setup,
                         .time_events = sampling_count_time_events(&session->request->events),
                         .is_open = !session->request->delay,
                         .since = session->supervisor.start_time};
    for (u32 event = 0; event < session->observer.setup.event_count; event++)
        vec_push(&regions->is_on, regions->is_open);
}

void regions_deinit(struct regions *regions)
{
    vec_deinit(&regions->is_on);
}
