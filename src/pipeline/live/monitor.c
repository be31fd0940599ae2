#include "pipeline/live/monitor.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/elf/debuginfod.h"
#include "capture/host.h"
#include "profile/decay.h"

#define KEPT_EACH_UPDATE 0.75
#define WATCH_INTERVAL (100 * MILLISECOND)

static void take_record(void *context, struct record *record)
{
    struct monitor *monitor = context;
    if (record->type == PERF_RECORD_SAMPLE && !monitor->is_frozen)
        profile_add(&monitor->fresh,
                    machine_thread(&monitor->stream.machine, record->pid, record->tid),
                    &monitor->request->events.events.items[record->event].attr, record);
}

/* Those that start later are followed if one of these starts them. */
static void settle_for_own_processes(struct monitor *monitor, const struct diag *diag)
{
    struct target *target = &monitor->request->target;
    if (!target_is_cpu_wide(target) || target->system_wide || target->cpus.count ||
        target->cgroup || permits_whole_cpus())
        return;
    i32_vec all = {0};
    struct proc_status status;
    proc_list_processes(&all);
    vec_each (pid, &all)
        if (*pid != getpid() && proc_read_status(*pid, &status) && status.uid == getuid())
            vec_push(&target->pids, *pid);
    if (!target->pids.count)
        vec_push(&target->pids, getpid());
    vec_deinit(&all);
    target->takes_what_it_can = true;
    AUTO_FREE char *obstacle = permits_obstacle(&monitor->permits, PRIVILEGE_WHOLE_CPUS);
    diag_warn(diag, "showing only your own processes, as %s. %s", obstacle,
              permits_remedy(&monitor->permits, PRIVILEGE_WHOLE_CPUS));
}

struct error *monitor_open(struct monitor *monitor, struct record_request *request,
                           bool merges_threads, const struct diag *diag)
{

    *monitor = (struct monitor){.arch = host_arch(),
                                .request = request,
                                .permits = permits_read(),
                                .search = {.debuginfod = debuginfod_create(diag), .diag = diag},
                                .ready = epoll_create1(EPOLL_CLOEXEC),
                                .watched_fd = -1};
    monitor->shown = monitor->fresh =
        (struct profile){.locations.machine = &monitor->stream.machine,
                         .keeps_stacks = request->sampling.stacks,
                         .keeps_cpus = !merges_threads,
                         .merges_threads = merges_threads};
    supervisor_init(&monitor->supervisor, &monitor->watched);
    monitor->supervisor.check_interval = WATCH_INTERVAL;
    TRY(target_check(&request->target));
    TRY(record_request_settle(request, monitor->arch, &monitor->permits, diag));
    monitor->watched = request->target;
    settle_for_own_processes(monitor, diag);
    TRY(live_stream_open(&monitor->stream,
                         &(struct live_stream_setup){.sampler = {.target = &request->target,
                                                                 .sampling = &request->sampling,
                                                                 .permits = &monitor->permits,
                                                                 .diag = diag},
                                                     .events = &request->events,
                                                     .arch = monitor->arch,
                                                     .search = &monitor->search,
                                                     .sink = {take_record, monitor},
                                                     .source = request->source,
                                                     .supervisor = &monitor->supervisor}));
    live_stream_snapshot(&monitor->stream);
    live_stream_start(&monitor->stream);
    epoll_ctl(monitor->ready, EPOLL_CTL_ADD, live_stream_fd(&monitor->stream),
              &(struct epoll_event){.events = EPOLLIN});
    return supervisor_start(&monitor->supervisor, request->duration);
}

void monitor_close(struct monitor *monitor)
{
    if (monitor->stream.source)
        live_stream_stop(&monitor->stream);
    profile_deinit(&monitor->shown);
    profile_deinit(&monitor->fresh);
    live_stream_close(&monitor->stream);
    debuginfod_destroy(monitor->search.debuginfod);
    supervisor_deinit(&monitor->supervisor);
    fd_close(&monitor->ready);
}

bool monitor_wait(struct monitor *monitor, int fd, u64 until)
{
    if (fd != monitor->watched_fd)
        epoll_ctl(monitor->ready, EPOLL_CTL_ADD, monitor->watched_fd = fd,
                  &(struct epoll_event){.events = EPOLLIN});
    until = MIN(until, live_stream_due(&monitor->stream));
    supervisor_wait(&monitor->supervisor, monitor->ready, MIN(until, monitor->next_watch));
    live_stream_pump(&monitor->stream);
    if (clock_now() >= monitor->next_watch) {
        live_modules_watch(&monitor->stream.modules);
        monitor->next_watch = clock_now() + WATCH_INTERVAL;
    }
    return !monitor->supervisor.reason;
}

void monitor_update(struct monitor *monitor, bool zeroes)
{
    struct profile old = monitor->shown;
    profile_forget_samples(&monitor->shown);
    if (!zeroes) {
        profile_merge(&monitor->shown, &old, KEPT_EACH_UPDATE, &monitor->seed);
        profile_merge(&monitor->shown, &monitor->fresh, 1, &monitor->seed);
    }
    profile_deinit(&old);
    old = monitor->fresh;
    old.locations = (struct locations){0};
    profile_forget_samples(&monitor->fresh);
    profile_deinit(&old);
    live_modules_reload_jit(&monitor->stream.modules);
}
