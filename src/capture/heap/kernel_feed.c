#include "capture/heap/kernel_feed.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "capture/permits.h"
#include "capture/process/target.h"

#define STACK_COPY (16 * KIB)
#define LONG_RECORD 512 /* of the side band: with less room, one may have been lost */
#define LARGEST_RING (2 * MIB)
#define SMALLEST_RING (64 * KIB)
/* Of one kind, over all CPUs. Both kinds then fit what an ordinary user may lock. */
#define RING_BUDGET (4 * MIB)
#define RING_ALWAYS_GRANTED (128 * KIB)

static struct perf_event_attr attr_of(enum feed_event event, u64 register_mask)
{
    struct perf_event_attr attr = event_dummy();
    attr.inherit = attr.enable_on_exec = attr.sample_id_all = attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (event == FEED_SIDE_BAND) {
        attr.mmap = attr.mmap2 = attr.mmap_data = attr.comm = attr.comm_exec = attr.task = 1;
        return attr;
    }
    attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    attr.sample_period = FAULTS_A_SAMPLE;
    attr.sample_type |=
        PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = register_mask;
    attr.sample_stack_user = STACK_COPY;
    return attr;
}

static bool open_on_cpu(struct kernel_feed *feed, enum feed_event event, i32 pid, i32 cpu, u64 size,
                        int ready)
{
    vec_push(&feed->rings,
             (struct ring){.fd = -1,
                           .cpu = cpu,
                           .kind = event == FEED_FAULTS ? RING_SAMPLES : RING_SIDE_BAND});
    struct ring *ring = vec_last(&feed->rings);
    if (ring_open(ring, size, (u32)(size / 8)) != 0)
        return false;
    int fd = event_open(&feed->events[event].events.items->attr, pid, cpu, -1, 0);
    if (fd < 0)
        return false;
    vec_push(&feed->fds, fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
           epoll_ctl(ready, EPOLL_CTL_ADD, ring->fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static bool open_all(struct kernel_feed *feed, i32 pid, u64 register_mask, const i32_vec *cpus,
                     u64 size, int ready)
{
    for (enum feed_event event = 0; event < FEED_EVENTS; event++) {
        struct perf_event_attr attr = attr_of(event, register_mask);
        evlist_add(&feed->events[event], &attr, NULL);
        vec_each (cpu, cpus) {
            if (!open_on_cpu(feed, event, pid, *cpu, size, ready)) {
                kernel_feed_close(feed);
                return false;
            }
        }
    }
    return true;
}

bool kernel_feed_open(struct kernel_feed *feed, i32 pid, u64 register_mask, int ready)
{
    i32_vec cpus = {0};
    u64 size = LARGEST_RING;
    cpus_list_online(&cpus);
    while (size > RING_ALWAYS_GRANTED && size * cpus.count > RING_BUDGET)
        size /= 2;
    while (size >= SMALLEST_RING && !open_all(feed, pid, register_mask, &cpus, size, ready))
        size /= 2;
    vec_deinit(&cpus);
    return size >= SMALLEST_RING;
}

bool kernel_feed_read(struct kernel_feed *feed, const struct feed_sink *sink)
{
    bool is_whole = true;
    vec_each (ring, &feed->rings) {
        enum feed_event event = ring->kind == RING_SAMPLES ? FEED_FAULTS : FEED_SIDE_BAND;
        if (!ring_has_news(ring))
            continue;
        ring_begin(ring);
        for (const u8 *bytes; (bytes = ring_peek(ring, &feed->scratch));) {
            struct record record;
            u8 *copy = xclone(bytes, record_size(bytes, false));
            ring_skip(ring, record_size(bytes, false));
            if (record_decode(&feed->events[event], copy, &record))
                sink->add(sink->context, &record, copy);
            else
                free(copy);
        }
        is_whole &= ring_end(ring) >= LONG_RECORD || event == FEED_FAULTS;
    }
    return is_whole;
}

void kernel_feed_close(struct kernel_feed *feed)
{
    vec_each (fd, &feed->fds)
        close(*fd);
    vec_deinit(&feed->fds);
    vec_each (ring, &feed->rings)
        ring_close(ring);
    vec_deinit(&feed->rings);
    buffer_deinit(&feed->scratch);
    array_each (events, feed->events)
        evlist_deinit(events);
    *feed = (struct kernel_feed){0};
}
