#include "capture/perf/drain.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"

#define DROP_STACKS_ABOVE (16 * MIB)
#define DROP_SAMPLES_ABOVE (24 * MIB)
#define IDLE_INTERVAL (200 * MILLISECOND)
#define PATIENT_INTERVAL (500 * MILLISECOND)
/*
 * A wake-up for each sample would double its cost to the target, and only a stack that must be
 * completed is in a hurry. So the thread comes by the clock, and pauses for a fraction of the time
 * since the start or the last such stack. That also bounds the share of stacks that a pause can
 * make late.
 */
#define CALM_PER_PAUSE 100
#define CALM_PER_PAUSE_ONCE_HURRIED 5000
#define SHORTEST_PAUSE (400 * MICROSECOND)
#define LONGEST_PAUSE (32 * MILLISECOND)
/*
 * Beside tasks of the idle class, the scheduler can leave a woken thread waiting for 100 ms or
 * more. An ordinary user's ring of stacks fills in 64, so the reader stands in before that.
 */
#define LONGEST_ABSENCE (40 * MILLISECOND)
/* Seconds' worth of the ration that can be saved up, and that must be before sampling goes on. */
#define RATION_SAVED 2
#define RATION_TO_RESUME 0.02

struct drain {
    struct sampler *sampler;
    pthread_t thread;
    bool is_running;
    int ready, stop;

    _Atomic u64 last_hurry, calm_per_pause, last_visit;
    struct batch taken;

    pthread_mutex_t lock; /* over the rings, and all below */
    struct batch filling;
    buffer scratch;
    double ration; /* the samples at switches that may yet be taken */
    u64 ration_time;
    bool is_rationed, saw_switches;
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

/* The kernel reserves room for the largest stack copy. Only what it filled is kept. */
static void copy_sample(struct batch *batch, const u8 *bytes, const struct sample *sample)
{
    size_t start = batch->bytes.count;
    u64 kept = start > DROP_STACKS_ABOVE ? 0 : sample->stack_size / sizeof(u64) * sizeof(u64);
    const u8 *rest = sample->stack + sample->stack_reserved + sizeof(u64);
    buffer_put(&batch->bytes, bytes, (size_t)(sample->stack - bytes) - sizeof(u64));
    buffer_u64(&batch->bytes, kept);
    buffer_put(&batch->bytes, sample->stack, kept);
    if (kept)
        buffer_u64(&batch->bytes, kept);
    buffer_put(&batch->bytes, rest, (size_t)(bytes + record_size(bytes, false) - rest));
    record_end(&batch->bytes, start);
}

static void copy_record(struct batch *batch, const u8 *bytes, const struct record *record)
{
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (is_sample && batch->bytes.count > DROP_SAMPLES_ABOVE) {
        batch->dropped++;
        return;
    }
    vec_push(&batch->entries, (struct batch_entry){record->time, batch->bytes.count});
    if (is_sample && record->sample.stack_reserved)
        copy_sample(batch, bytes, &record->sample);
    else
        buffer_put(&batch->bytes, bytes, record_size(bytes, false));
}

/* Leaves records newer than `horizon`, as another ring may yet bring older ones. */
static void empty_ring(struct drain *drain, struct ring *ring, u64 horizon)
{
    ring_begin(ring);
    for (const u8 *bytes; (bytes = ring_peek(ring, &drain->scratch));) {
        struct record record;
        if (record_decode(drain->sampler->events, bytes, &record)) {
            if (record.time > horizon && record.time <= clock_now())
                break;
            copy_record(&drain->filling, bytes, &record);
            drain->ration -= record.event && record.event == drain->sampler->wait_stacks;
            drain->saw_switches |= ring->kind == RING_SWITCHES;
        }
        ring_skip(ring, record_size(bytes, false));
    }
    ring_end(ring);
}

/* Whether an empty batch has got its first records. */
static bool empty_rings(struct drain *drain, u64 horizon)
{
    size_t before = drain->filling.entries.count;
    vec_each (ring, &drain->sampler->rings)
        empty_ring(drain, ring, horizon);
    drain->last_visit = clock_now();
    return !before && drain->filling.entries.count;
}

/* The reader is woken outside the lock, which is the first thing that it wants. */
static void unlock(struct drain *drain, bool is_news)
{
    pthread_mutex_unlock(&drain->lock);
    if (is_news)
        eventfd_write(drain->ready, 1);
}

/* All switches are sampled or none, in turns of time, so that no call site is favoured. */
static void keep_to_ration(struct drain *drain)
{
    double rate = drain->sampler->wait_stacks_a_second;
    u64 now = clock_now();
    drain->ration =
        MIN(drain->ration + rate * ns_to_seconds(now - drain->ration_time), RATION_SAVED * rate);
    drain->ration_time = now;
    if (drain->is_rationed ? drain->ration > RATION_TO_RESUME * rate : drain->ration < 0)
        sampler_ration(drain->sampler, !(drain->is_rationed = !drain->is_rationed));
}

static u64 next_pause(const struct drain *drain)
{
    u64 last_hurry = drain->last_hurry, calm = clock_now() - last_hurry;
    u64 tick = !drain->sampler->switches ? IDLE_INTERVAL
               : drain->saw_switches     ? SWITCH_TICK
                                         : 2 * SWITCH_TICK;
    if (drain->sampler->is_patient)
        return PATIENT_INTERVAL;
    return drain->sampler->copies_stacks
               ? MIN(MAX(calm / drain->calm_per_pause, SHORTEST_PAUSE), MIN(tick, LONGEST_PAUSE))
               : tick;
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
        pthread_mutex_lock(&drain->lock);
        drain->saw_switches = false;
        bool is_news = empty_rings(drain, fds[count - 1].revents ? UINT64_MAX : clock_now());
        if (drain->sampler->wait_stacks)
            keep_to_ration(drain);
        pause = next_pause(drain);
        unlock(drain, is_news);
    }
    return NULL;
}

struct error *drain_create(struct sampler *sampler, struct drain **result)
{
    struct drain *drain = *result = xzalloc(1, sizeof(*drain));
    drain->sampler = sampler;
    drain->calm_per_pause = CALM_PER_PAUSE;
    drain->last_hurry = drain->last_visit = clock_now();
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

static void batch_deinit(struct batch *batch)
{
    buffer_deinit(&batch->bytes);
    vec_deinit(&batch->entries);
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
    buffer_deinit(&drain->scratch);
    free(drain);
}

int drain_fd(const struct drain *drain)
{
    return drain->ready;
}

u64 drain_due(const struct drain *drain)
{
    return drain->is_running && drain->sampler->copies_stacks && !drain->sampler->is_patient
               ? drain->last_visit + LONGEST_ABSENCE
               : UINT64_MAX;
}

static int compare_entries(const void *left, const void *right)
{
    const struct batch_entry *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

const struct batch *drain_take(struct drain *drain)
{
    struct batch empty = drain->taken;
    eventfd_t ignored;
    empty.bytes.count = empty.entries.count = empty.dropped = 0;
    eventfd_read(drain->ready, &ignored);
    pthread_mutex_lock(&drain->lock);
    if (clock_now() >= drain_due(drain))
        empty_rings(drain, clock_now());
    drain->taken = drain->filling;
    drain->filling = empty;
    pthread_mutex_unlock(&drain->lock);
    vec_sort(&drain->taken.entries, compare_entries);
    return &drain->taken;
}

void drain_hurry(struct drain *drain)
{
    drain->calm_per_pause = CALM_PER_PAUSE_ONCE_HURRIED;
    drain->last_hurry = clock_now();
}

void drain_catch_up(struct drain *drain)
{
    pthread_mutex_lock(&drain->lock);
    unlock(drain, empty_rings(drain, clock_now()));
}
