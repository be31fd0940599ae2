#include "capture/perf/drain.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "capture/perf/pace.h"

struct drain {
    struct sampler *sampler;
    pthread_t thread;
    bool is_running;
    int ready, stop;
    struct batch taken;

    pthread_mutex_t lock; /* over the rings, and all below */
    struct batch filling;
    struct pace pace;
};

void thread_prefer_low_latency(void)
{
    /* A short slice lets a waking thread preempt (Linux 6.12), and takes no privilege. */
    struct {
        u32 size, policy;
        u64 flags;
        i32 nice;
        u32 priority;
        u64 runtime, deadline, period;
    } request = {sizeof(request),   SCHED_OTHER, 0, getpriority(PRIO_PROCESS, 0), 0,
                 100 * MICROSECOND, 0,           0};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &request, 0);
}

/* Returns whether there were switch records. */
static bool empty_rings(struct drain *drain, u64 horizon)
{
    const struct sampler *sampler = drain->sampler;
    struct batch *batch = &drain->filling;
    size_t first = batch->entries.count;
    u64 wait_stacks = 0, switches = 0;
    vec_each (ring, &sampler->rings)
        batch_take_ring(batch, sampler->events, ring, horizon, &SYSTEM_CLOCK);
    for (size_t i = first; sampler->switches && i < batch->entries.count; i++) {
        wait_stacks +=
            sampler->wait_stacks && batch->entries.items[i].event == sampler->wait_stacks;
        switches += batch->entries.items[i].event == sampler->switches;
    }
    pace_note_visit(&drain->pace, wait_stacks, clock_now());
    return switches != 0;
}

/* Returns how long to pause. */
static u64 visit(struct drain *drain, u64 horizon)
{
    pthread_mutex_lock(&drain->lock);
    bool was_empty = !drain->filling.entries.count;
    bool saw_switches = empty_rings(drain, horizon);
    bool is_news = was_empty && drain->filling.entries.count;
    u64 now = clock_now();
    if (pace_update_ration(&drain->pace, now))
        sampler_ration(drain->sampler, !drain->pace.is_out_of_ration);
    u64 pause = pace_next_pause(&drain->pace, saw_switches, now);
    pthread_mutex_unlock(&drain->lock);
    if (is_news) /* outside the lock, which is the first thing that the reader wants */
        eventfd_write(drain->ready, 1);
    return pause;
}

static void *drain_main(void *argument)
{
    struct drain *drain = argument;
    size_t count = drain->sampler->rings.count + 1;
    AUTO_FREE struct pollfd *fds = xzalloc(count, sizeof(*fds));
    for (size_t i = 0; i + 1 < count; i++)
        fds[i] = (struct pollfd){drain->sampler->rings.items[i].fd, POLLIN, 0};
    fds[count - 1] = (struct pollfd){drain->stop, POLLIN, 0};
    thread_prefer_low_latency();
    for (u64 pause = 0; !fds[count - 1].revents;) {
        struct timespec timeout = ns_to_timespec(pause);
        ppoll(fds, count, &timeout, NULL);
        pause = visit(drain, fds[count - 1].revents ? UINT64_MAX : clock_now());
    }
    return NULL;
}

struct error *drain_create(struct sampler *sampler, struct drain **result)
{
    struct drain *drain = *result = xzalloc(1, sizeof(*drain));
    drain->sampler = sampler;
    pace_init(&drain->pace,
              &(struct pace_setup){.copies_stacks = sampler->copies_stacks,
                                   .has_switches = sampler->switches,
                                   .is_agent = sampler->is_agent,
                                   .wait_stacks_a_second = sampler->wait_stacks_a_second},
              clock_now());
    drain->ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain->stop = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&drain->lock, NULL);
    int cause = drain->ready < 0 || drain->stop < 0
                    ? errno
                    : pthread_create(&drain->thread, NULL, drain_main, drain);
    drain->is_running = !cause;
    return cause ? error_new("cannot start a thread: %s", strerror(cause)) : NULL;
}

void drain_stop(struct drain *drain)
{
    if (!drain->is_running)
        return;
    eventfd_write(drain->stop, 1);
    pthread_join(drain->thread, NULL);
    drain->is_running = false;
}

void drain_destroy(struct drain *drain)
{
    if (!drain)
        return;
    drain_stop(drain);
    fd_close(&drain->ready);
    fd_close(&drain->stop);
    pthread_mutex_destroy(&drain->lock);
    batch_deinit(&drain->filling);
    batch_deinit(&drain->taken);
    free(drain);
}

int drain_fd(const struct drain *drain)
{
    return drain->ready;
}

u64 drain_due(const struct drain *drain)
{
    return drain->is_running ? pace_due(&drain->pace) : UINT64_MAX;
}

const struct batch *drain_take(struct drain *drain, bool wants_all)
{
    struct batch empty = drain->taken;
    eventfd_t ignored;
    batch_clear(&empty);
    eventfd_read(drain->ready, &ignored);
    pthread_mutex_lock(&drain->lock);
    if (wants_all || clock_now() >= drain_due(drain))
        empty_rings(drain, clock_now());
    drain->taken = drain->filling;
    drain->filling = empty;
    pthread_mutex_unlock(&drain->lock);
    batch_sort(&drain->taken);
    return &drain->taken;
}

void drain_hurry(struct drain *drain)
{
    pace_hurry(&drain->pace, clock_now());
}
