#include "capture/process/spawners.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/permits.h"

/*
 * A switch to a thread that is no clone costs about 2 microseconds more. So a pool of workers is
 * left alone, and so is a parent whose children come too fast to bear that.
 */
#define LEAST_LEAD 16 /* children that ended at a bearable pace; each other one halves it */
#define SHORTEST_PACE (SECOND / 10000)
#define MOST_OPEN 128

struct spawner {
    i32 parent_tid;
    u32 lead;
    u64 last_end; /* of a child */
    int fd;
};

static struct spawner *spawner_of(struct spawners *spawners, i32 tid)
{
    struct spawner *thread = idmap_get(&spawners->threads, (u32)tid);
    if (!thread) {
        thread = xclone(&(struct spawner){.fd = -1}, sizeof(*thread));
        idmap_set(&spawners->threads, (u32)tid, thread);
    }
    return thread;
}

static void count_ended_child(struct spawners *spawners, i32 tid, u64 time)
{
    struct spawner *parent = idmap_get(&spawners->threads, (u32)tid);
    if (!parent || parent->lead == LEAST_LEAD)
        return;
    parent->lead = time >= parent->last_end + SHORTEST_PACE ? parent->lead + 1 : parent->lead / 2;
    parent->last_end = time;
    if (parent->lead < LEAST_LEAD || spawners->open == MOST_OPEN)
        return;
    struct perf_event_attr attr = event_dummy();
    parent->fd = event_open(&attr, tid, -1, -1, 0);
    spawners->open += parent->fd >= 0;
}

static void end_thread(struct spawners *spawners, i32 tid, u64 time)
{
    AUTO_FREE struct spawner *thread = idmap_get(&spawners->threads, (u32)tid);
    if (!thread)
        return;
    idmap_remove(&spawners->threads, (u32)tid);
    spawners->open -= thread->fd >= 0;
    fd_close(&thread->fd);
    count_ended_child(spawners, thread->parent_tid, time);
}

void spawners_add(struct spawners *spawners, const struct record *record)
{
    if (record->type == PERF_RECORD_EXIT) {
        end_thread(spawners, record->tid, record->time);
    } else if (record->type == PERF_RECORD_FORK && record->time) {
        spawner_of(spawners, record->task.parent_tid);
        spawner_of(spawners, record->tid)->parent_tid = record->task.parent_tid;
    }
}

void spawners_deinit(struct spawners *spawners)
{
    size_t position = 0;
    for (struct spawner *thread; (thread = idmap_next(&spawners->threads, &position));) {
        fd_close(&thread->fd);
        free(thread);
    }
    idmap_deinit(&spawners->threads);
}
