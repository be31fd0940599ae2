#include "capture/perf/drain.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "capture/perf/pace.h"
#include "capture/perf/rationer.h"

#define PROMPT_NICE (-10)
#define WAKES_AT_ONCE 64
/* The doorbell may ring a moment before the record that it announces is there. */
#define ECHO (400 * MICROSECOND)

struct drain {
    struct sampler *sampler;
    pthread_t thread;
    bool is_running;
    struct rationer *rationer; /* NULL where the drain can do that itself */
    int ready, stop;
    int rings; /* an epoll descriptor: polling each ring would cost a wake-up as much as all CPUs */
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
    if (sched_getscheduler(0) != SCHED_OTHER)
        return;
    syscall(SYS_sched_setattr, 0, &request, 0);
    /* It has no more work for that, and is late for fewer stacks. A user's own choice stands. */
    if (!request.nice)
        setpriority(PRIO_PROCESS, 0, PROMPT_NICE);
}

/* Returns whether there were switch records. */
static bool empty_rings(struct drain *drain, u64 horizon)
{
    const struct sampler *sampler = drain->sampler;
    struct batch *batch = &drain->filling;
    struct batch_counts before = batch->counts;
    size_t first = batch->entries.count;
    batch->backlog = sampler->rings.sizing.backlog;
    batch->thinning = drain->pace.thinning;
    vec_each (ring, &sampler->rings.rings)
        if (ring->kind != RING_DOORBELL)
            batch_take_ring(batch, sampler->events, ring, horizon, &SYSTEM_CLOCK);

    struct pace_finds finds = {.samples = batch->counts.thinnable - before.thinnable,
                               .walked = batch->counts.thinnable_walks - before.thinnable_walks,
                               .copies = batch->counts.copies - before.copies,
                               .side_band = batch->counts.side_band - before.side_band,
                               .execs = batch->counts.execs - before.execs};
    for (size_t i = first; sampler->switches && i < batch->entries.count; i++) {
        finds.wait_stacks +=
            sampler->wait_stacks && batch->entries.items[i].event == sampler->wait_stacks;
        finds.switches += batch->entries.items[i].event == sampler->switches;
    }
    pace_note_visit(&drain->pace, &finds, clock_now());
    return finds.switches != 0;
}

static void set_ration(const struct drain *drain, bool allows)
{
    if (drain->rationer)
        rationer_wish(drain->rationer, allows);
    else
        event_set_ration(&drain->sampler->open, allows);
}

struct plan {
    u64 next_visit;
    u64 glance; /* the time between glances until then */
};

static struct plan visit(struct drain *drain, u64 horizon)
{
    pthread_mutex_lock(&drain->lock);
    bool was_empty = !drain->filling.entries.count;
    bool saw_switches = empty_rings(drain, horizon);
    bool is_news = was_empty && drain->filling.entries.count;
    u64 now = clock_now();
    if (pace_update_ration(&drain->pace, now))
        set_ration(drain, !drain->pace.is_out_of_ration);
    if (pace_update_doorbell(&drain->pace))
        ring_set_mute_doorbell(&drain->sampler->rings, drain->pace.is_muted);
    struct plan plan = {now + pace_next_pause(&drain->pace, saw_switches, now),
                        pace_next_glance(&drain->pace)};
    pthread_mutex_unlock(&drain->lock);
    if (is_news) /* outside the lock, which is the first thing that the reader wants */
        eventfd_write(drain->ready, 1);
    return plan;
}

static bool has_side_band(struct drain *drain)
{
    pthread_mutex_lock(&drain->lock);
    bool has_news = ring_set_has_news(&drain->sampler->rings, RING_SIDE_BAND);
    pthread_mutex_unlock(&drain->lock);
    return has_news;
}

static void *drain_main(void *argument)
{
    struct drain *drain = argument;
    struct pollfd fds[] = {{drain->rings, POLLIN, 0}, {drain->stop, POLLIN, 0}};
    struct epoll_event wakes[WAKES_AT_ONCE];
    struct plan plan = {0};
    thread_prefer_low_latency();
    for (bool is_woken = false; !fds[1].revents;) {
        u64 glance = is_woken && drain->sampler->doorbell ? MIN(plan.glance, ECHO) : plan.glance;
        u64 now = clock_now(), pause = plan.next_visit - MIN(plan.next_visit, now);
        struct timespec timeout = ns_to_timespec(MIN(pause, glance));
        is_woken = ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) > 0;
        if (fds[0].revents)
            epoll_wait(drain->rings, wakes, WAKES_AT_ONCE, 0);
        if (is_woken || pause <= glance || has_side_band(drain))
            plan = visit(drain, fds[1].revents ? UINT64_MAX : clock_now());
    }
    return NULL;
}

static bool watch_rings(struct drain *drain)
{
    bool works = (drain->rings = epoll_create1(EPOLL_CLOEXEC)) >= 0;
    vec_each (ring, &drain->sampler->rings.rings)
        works = works && epoll_ctl(drain->rings, EPOLL_CTL_ADD, ring->fd,
                                   &(struct epoll_event){.events = EPOLLIN}) == 0;
    return works;
}

struct error *drain_create(struct sampler *sampler, struct drain **result)
{
    struct drain *drain = *result = xzalloc(1, sizeof(*drain));
    drain->sampler = sampler;
    pace_init(&drain->pace,
              &(struct pace_setup){.copies_stacks = sampler->copies_stacks,
                                   .has_switches = sampler->switches,
                                   .has_doorbell = sampler->doorbell,
                                   .is_agent = sampler->is_agent,
                                   .may_coarsen = sampler->may_coarsen,
                                   .wait_stacks_a_second = sampler->wait_stacks_a_second,
                                   .span = sampler->rings.sizing.span,
                                   .most_samples = sampler->rings.sizing.most_samples},
              clock_now());
    if (sampler->wait_stacks && sampler->rings.sizing.has_many_events)
        drain->rationer = rationer_create(&sampler->open);
    drain->ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain->stop = eventfd(0, EFD_CLOEXEC);
    pthread_mutex_init(&drain->lock, NULL);
    int cause = !watch_rings(drain) || drain->ready < 0 || drain->stop < 0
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
    rationer_destroy(drain->rationer);
    fd_close(&drain->ready);
    fd_close(&drain->stop);
    fd_close(&drain->rings);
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

void drain_add_id(struct drain *drain, u32 event, u64 id)
{
    pthread_mutex_lock(&drain->lock);
    evlist_add_id(drain->sampler->events, event, id);
    pthread_mutex_unlock(&drain->lock);
}
