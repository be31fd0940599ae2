#include "pipeline/interpreted/poller.h"

#include <math.h>

#include "base/clock.h"

#define SHORTEST_INTERVAL MILLISECOND
#define LONGEST_INTERVAL (100 * MILLISECOND)
#define INTERVALS_AFTER_A_BLOCK 1000 /* for which it is read, and a reading is good */
#define READINGS_AT_ONCE 8
#define TIME_FOR_A_READING (50 * MICROSECOND) /* so that many threads cannot take a whole CPU */

static void polled_destroy(struct polled_thread *polled)
{
    array_each (reading, polled->readings)
        vec_deinit(&reading->frames);
    free(polled);
}

void poller_deinit(struct poller *poller)
{
    size_t position = 0;
    for (struct polled_thread *polled; (polled = idmap_next(&poller->threads, &position));)
        polled_destroy(polled);
    idmap_deinit(&poller->threads);
    vec_deinit(&poller->glance.frames);
}

static u32 next_random(struct poller *poller, u64 now)
{
    poller->seed = hash_mix(poller->seed, now);
    return (u32)poller->seed;
}

void poller_add(struct poller *poller, struct read_thread *thread,
                const struct read_request *request, u64 period)
{
    struct polled_thread *polled = idmap_get(&poller->threads, (u32)request->tid);
    if (!polled)
        idmap_set(&poller->threads, (u32)request->tid, polled = xzalloc(1, sizeof(*polled)));
    polled->thread = thread;
    polled->request = *request;
    polled->request.global_register = 0;
    polled->interval = MIN(MAX(period, SHORTEST_INTERVAL), LONGEST_INTERVAL);
    polled->until = thread->read_time + INTERVALS_AFTER_A_BLOCK * polled->interval;
}

void poller_glance(struct poller *poller, struct read_thread *thread,
                   const struct read_request *request)
{
    struct glance *glance = &poller->glance;
    if (glance->thread)
        return;
    glance->thread = thread;
    glance->request = *request;
    glance->due = thread->read_time + next_random(poller, thread->read_time) %
                                          (MIN(thread->read_gap, LONGEST_INTERVAL) + 1);
}

void poller_remove(struct poller *poller, i32 tid)
{
    if (poller->glance.request.tid == tid)
        poller->glance.thread = NULL;
    struct polled_thread *polled = idmap_get(&poller->threads, (u32)tid);
    if (polled)
        polled_destroy(polled);
    idmap_remove(&poller->threads, (u32)tid);
}

static void poll_thread(struct polled_thread *polled, struct thread_reader *reader,
                        const struct roster_entry *entry, u64 now)
{
    struct polled_reading *next = &polled->readings[polled->count % POLLS_KEPT];
    read_request_set_entry(&polled->request, entry);
    if (!thread_reader_poll(reader, polled->thread, &polled->request, &next->frames))
        return;
    next->time = now;
    polled->count++;
}

/* With even steps, a reading at the end of a burst would be followed sooner than one in its middle.
 */
static u64 next_step(struct poller *poller, u64 mean, u64 now)
{
    return (u64)(-log((next_random(poller, now) + 1.0) / 0x1p32) * (double)mean);
}

/* NULL if the thread's process is no longer the one that it was read in. */
static const struct roster_entry *entry_of(const struct roster *roster,
                                           const struct read_thread *thread, i32 pid)
{
    const struct roster_entry *entry = idmap_get(&roster->processes, (u32)pid);
    return entry && entry->setup.generation == thread->generation ? entry : NULL;
}

static void take_glance(struct glance *glance, struct thread_reader *reader,
                        const struct roster *roster)
{
    struct read_thread *thread = TAKE(glance->thread);
    const struct roster_entry *entry = entry_of(roster, thread, glance->request.pid);
    if (!entry)
        return;
    read_request_set_entry(&glance->request, entry);
    if (thread_reader_poll(reader, thread, &glance->request, &glance->frames))
        steadiness_note_glance(&thread->recent, &glance->frames);
}

void poller_work(struct poller *poller, struct thread_reader *reader, const struct roster *roster,
                 u64 now)
{
    size_t done = 0;
    if (poller->glance.thread && now >= poller->glance.due)
        take_glance(&poller->glance, reader, roster);
    for (size_t left = poller->threads.count; left && done < READINGS_AT_ONCE;) {
        struct polled_thread *polled = idmap_next(&poller->threads, &poller->position);
        if (!polled) {
            poller->position = 0;
            continue;
        }
        left--;
        const struct roster_entry *entry = entry_of(roster, polled->thread, polled->request.pid);
        if (now > polled->until || !entry) {
            poller_remove(poller, polled->request.tid);
        } else if (now >= polled->due) {
            polled->due = now + next_step(poller, polled->interval, now);
            poll_thread(polled, reader, entry, now);
            done++;
        }
    }
    poller->rests_until = now + done * TIME_FOR_A_READING;
}

u64 poller_due(const struct poller *poller)
{
    size_t position = 0;
    u64 due = poller->glance.thread ? poller->glance.due : UINT64_MAX;
    for (const struct polled_thread *polled; (polled = idmap_next(&poller->threads, &position));)
        due = MIN(due, polled->due);
    return MAX(due, poller->rests_until);
}

const script_frames *poller_find(const struct poller *poller, i32 tid, u64 time)
{
    const struct polled_thread *polled = idmap_get(&poller->threads, (u32)tid);
    for (size_t ago = 1; polled && ago <= MIN(polled->count, POLLS_KEPT); ago++) {
        const struct polled_reading *reading =
            &polled->readings[(polled->count - ago) % POLLS_KEPT];
        if (reading->time <= time)
            return time - reading->time < INTERVALS_AFTER_A_BLOCK * polled->interval
                       ? &reading->frames
                       : NULL;
    }
    return NULL;
}
