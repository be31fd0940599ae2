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

void switch_count_init(struct switch_count *count)
{
    i32_vec cpus = {0};
    *count = (struct switch_count){.ready = epoll_create1(EPOLL_CLOEXEC)};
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
    idmap_deinit(&count->last_cpus);
    vec_deinit(&count->notes);
    buffer_deinit(&count->scratch);
    vec_deinit(&count->totals);
}

void switch_count_attach(struct switch_count *count, const struct perf_event_attr *like, i32 tid,
                         u32 place)
{
    struct perf_event_attr attr = event_dummy();
    attr.context_switch = attr.sample_id_all = attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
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

/* Leaves records newer than `horizon`, as another ring may yet bring older ones. */
static void empty_ring(struct switch_count *count, struct ring *ring, u64 horizon)
{
    ring_begin(ring);
    for (const u8 *bytes; (bytes = ring_peek(ring, &count->scratch));
         ring_skip(ring, record_size(bytes, false))) {
        struct cursor cursor = cursor_over(bytes, record_size(bytes, false), false);
        u32 type = cursor_u32(&cursor);
        struct switch_note note = {.cpu = ring->cpu,
                                   .is_out = cursor_u16(&cursor) & PERF_RECORD_MISC_SWITCH_OUT};
        cursor_bytes(&cursor, sizeof(u16) + sizeof(u32)); /* the size and the pid */
        note.tid = (i32)cursor_u32(&cursor);
        note.time = cursor_u64(&cursor);
        note.place = (u32)(uintptr_t)idmap_get(&count->places, cursor_u64(&cursor));
        count->failed |= type == PERF_RECORD_LOST;
        if (type != PERF_RECORD_SWITCH || !note.place--)
            continue;
        if (note.time > horizon && note.time <= clock_now())
            break;
        vec_push(&count->notes, note);
    }
    ring_end(ring);
}

static int compare_notes(const void *left, const void *right)
{
    return COMPARE(((const struct switch_note *)left)->time,
                   ((const struct switch_note *)right)->time);
}

void switch_count_pump(struct switch_count *count)
{
    u64 horizon = clock_now();
    count->notes.count = 0;
    vec_each (ring, &count->rings)
        if (ring->control)
            empty_ring(count, ring, horizon);
    vec_sort(&count->notes, compare_notes);
    vec_each (note, &count->notes) {
        struct switch_totals *totals = &count->totals.items[note->place];
        void *cpu = (void *)((uintptr_t)note->cpu + 1);
        void *last = idmap_get(&count->last_cpus, (u32)note->tid);
        totals->switches += note->is_out;
        totals->migrations += last && last != cpu;
        idmap_set(&count->last_cpus, (u32)note->tid, cpu);
    }
}
