#include "pipeline/live/bookkeeper.h"

#include "base/clock.h"

static enum kernel_sampling kernel_sampling_of(const struct event *event)
{
    return !event->attr.exclude_kernel ? KERNEL_SAMPLED
           : event->was_refused_kernel ? KERNEL_REFUSED
                                       : KERNEL_UNWANTED;
}

static bool is_made_up(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_BPF_OUTPUT;
}

static bool cover_all_cpus(const struct event *parts, u32 count, size_t cpus)
{
    size_t covered = 0;
    for (u32 i = 0; i < count; i++)
        covered += parts[i].cpus.count ? parts[i].cpus.count : cpus;
    return covered >= cpus;
}

void bookkeeper_start(struct bookkeeper *keeper, const struct record_request *request,
                      const struct supervisor *supervisor, const struct machine *machine)
{
    const struct event *first = request->events.events.items;
    u32 events = sampling_count_time_events(&request->events);
    i32_vec cpus = {0};
    u64 now = clock_now();
    if (target_is_cpu_wide(&request->target) || request->sampler == SAMPLER_PTRACE ||
        is_made_up(first) || request->sampling.takes_no_samples)
        return;
    cpus_list_online(&cpus);
    keeper->supervisor = supervisor;
    keeper->is_paused = request->delay == DELAY_UNTIL_ENABLED;
    keeper->covers_command = target_is_command(&request->target) && !request->delay &&
                             !request->sampling.ignores_children &&
                             cover_all_cpus(first, events, cpus.count);
    keeper->ledger =
        ledger_create(&(struct ledger_setup){.machine = machine,
                                             .events = events,
                                             .counts_time = event_counts_time(&first->attr),
                                             .kernel = kernel_sampling_of(first),
                                             .has_switches = request->sampling.with_waits,
                                             .period = sampling_longest_period(&first->attr),
                                             .cpus = (u32)cpus.count},
                      keeper->is_paused ? now : now + request->delay);
    if (target_is_command(&request->target))
        exec_watch_expect(&keeper->watch, supervisor->child, request->target.command[0], now);
    vec_deinit(&cpus);
}

void bookkeeper_deinit(struct bookkeeper *keeper)
{
    ledger_destroy(TAKE(keeper->ledger));
    exec_watch_deinit(&keeper->watch);
    spawners_deinit(&keeper->spawners);
}

void bookkeeper_add(struct bookkeeper *keeper, const struct record *record)
{
    if (!keeper->ledger)
        return;
    ledger_add(keeper->ledger, record);
    if (!keeper->is_paused || !record_is_exec(record) || record->pid == keeper->supervisor->child)
        exec_watch_add(&keeper->watch, record);
    spawners_add(&keeper->spawners, record);
}

/*
 * A process's clock takes in each child that it waits for, whole. So the clock of one that was
 * attached to can jump by the life of a child that was never followed, and gives only a ratio.
 */
bool bookkeeper_close(struct bookkeeper *keeper, struct books *books)
{
    const struct supervisor *supervisor = keeper->supervisor;
    struct target_time target;
    if (!keeper->ledger || !ledger_can_close(keeper->ledger))
        return false;
    u64 end = supervisor->reason ? supervisor->stop_time : clock_now();
    target.is_whole = supervisor_cpu_time(supervisor, &target.user, &target.kernel) &&
                      keeper->covers_command && supervisor->reason == STOP_COMMAND_ENDED;
    if (keeper->time_of_part && !target.is_whole)
        target = *keeper->time_of_part;
    keeper->covers_command = false;
    exec_watch_report(&keeper->watch, end, books);
    ledger_close(keeper->ledger, &target, end, books);
    return true;
}
