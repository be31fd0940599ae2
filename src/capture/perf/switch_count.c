#include "capture/perf/switch_count.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/permits.h"
#include "capture/process/target.h"
#include "event/record.h"

#define RING_SIZE (256 * KIB)

static void count_switch(void *context, struct thread_track *track, const struct interval *ended)
{
    struct switch_count *count = context;
    struct switch_totals *totals = &count->totals.items[count->place];
    totals->switches += track->state != STATE_RUNNING;
    totals->migrations += ended->cpu >= 0 && ended->cpu != track->cpu;
}

void switch_count_init(struct switch_count *count)
{
    struct perf_event_attr attr = event_dummy();
    attr.context_switch = attr.sample_id_all = attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU;
    i32_vec cpus = {0};
    *count = (struct switch_count){.ready = epoll_create1(EPOLL_CLOEXEC)};
    evlist_add(&count->events, &attr, "dummy");
    thread_tracker_init(&count->tracker,
                        &(struct tracker_client){.track_size = sizeof(struct thread_track),
                                                 .add = count_switch,
                                                 .context = count});
    cpus_list_online(&cpus);
    vec_each (cpu, &cpus) {
        struct ring ring = {.cpu = *cpu};
        count->failed |= ring_open(&ring, RING_SIZE, RING_SIZE / 8) ||
                         epoll_ctl(count->ready, EPOLL_CTL_ADD, ring.fd,
                                   &(struct epoll_event){.events = EPOLLIN});
        vec_push(&count->rings, ring);
    }
    vec_deinit(&cpus);
}

void switch_count_deinit(struct switch_count *count)
{
    vec_each (fd, &count->fds)
        close(*fd);
    vec_each (ring, &count->rings)
        ring_close(ring);
    fd_close(&count->ready);
    vec_deinit(&count->fds);
    vec_deinit(&count->rings);
    idmap_deinit(&count->places);
    evlist_deinit(&count->events);
    batch_deinit(&count->batch);
    thread_tracker_deinit(&count->tracker);
    vec_deinit(&count->totals);
}

void switch_count_attach(struct switch_count *count, const struct perf_event_attr *like, i32 tid,
                         u32 place)
{
    struct perf_event_attr attr = count->events.events.items[0].attr;
    attr.inherit = like->inherit;
    attr.enable_on_exec = like->enable_on_exec;
    vec_extend_to(&count->totals, (size_t)place + 1);
    for (size_t i = 0; i < count->rings.count && !count->failed; i++) {
        const struct ring *ring = &count->rings.items[i];
        int fd = event_open(&attr, tid, ring->cpu, -1, 0);
        u64 id = 0;
        if (fd < 0) {
            count->failed = errno != ESRCH;
            return;
        }
        vec_push(&count->fds, fd);
        count->failed =
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) || ioctl(fd, PERF_EVENT_IOC_ID, &id);
        idmap_set(&count->places, id, (void *)((uintptr_t)place + 1));
    }
}

void switch_count_enable(const struct switch_count *count, bool on)
{
    vec_each (fd, &count->fds)
        ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void switch_count_pump(struct switch_count *count)
{
    struct batch *batch = &count->batch;
    u64 horizon = clock_now();
    batch_clear(batch);
    vec_each (ring, &count->rings)
        if (ring->control)
            batch_take_ring(batch, &count->events, ring, horizon, &SYSTEM_CLOCK);
    batch_sort(batch);
    vec_each (entry, &batch->entries) {
        struct record record;
        record_decode(&count->events, batch->bytes.items + entry->offset, &record);
        count->failed |= record.type == PERF_RECORD_LOST;
        count->place = (u32)(uintptr_t)idmap_get(&count->places, record.id);
        if (record_is_switch(&record) && count->place--)
            thread_tracker_apply(&count->tracker, &record);
    }
}
