#include "pipeline/interpreted/thread_reader.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/process/process_memory.h"
#include "capture/process/thread_state.h"

#define LATE_TRIES 5

/* A thread may have ended while its process goes on. */
static size_t read_process(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct read_request *request = context;
    size_t done = process_memory_read(request->tid, address, bytes, size);
    return done || request->pid == request->tid
               ? done
               : process_memory_read(request->pid, address, bytes, size);
}

struct code_reader read_request_memory(struct read_request *request)
{
    return (struct code_reader){read_process, request};
}

void read_request_set_entry(struct read_request *request, const struct roster_entry *entry)
{
    request->entry = entry;
    request->process =
        (struct interpreted_process){entry->code, entry->setup.own, read_request_memory(request)};
}

void thread_reader_init(struct thread_reader *reader, const struct arch *arch, struct namer *namer)
{
    *reader = (struct thread_reader){.arch = arch, .namer = namer};
}

void thread_reader_deinit(struct thread_reader *reader)
{
    memory_cache_deinit(&reader->cache);
    table_deinit(&reader->records);
    vec_deinit(&reader->polled);
    free(reader->reading);
}

void read_thread_deinit(struct read_thread *thread)
{
    vec_deinit(&thread->plan);
    vec_deinit(&thread->frames);
    recent_places_deinit(&thread->recent);
}

static void read_once(struct thread_reader *reader, struct read_thread *thread,
                      const struct read_request *request, bool is_moving)
{
    if (!reader->reading)
        reader->reading = xzalloc(1, sizeof(*reader->reading));
    struct thread_reading *reading = reader->reading;
    reading->sp = request->sp;
    reading->global_register = request->global_register;
    reading->is_first_thread = request->pid == request->tid;
    reading->is_moving = is_moving;
    reading->joint = 0;
    memcpy(reading->stack.thread, thread->found, sizeof(thread->found));
    interpreter_read(request->entry->code->interpreter, &request->entry->setup,
                     memory_cache_begin(&reader->cache, request->tid, &thread->plan), reading);
    memory_cache_end(&reader->cache, &thread->plan);
    memcpy(thread->found, reading->stack.thread, sizeof(thread->found));
}

/* 0 if the reading has no joint. */
static u64 hash_beyond_joint(const struct thread_reading *reading)
{
    u64 hash = 0;
    for (u32 i = reading->joint; i && i < MIN(reading->count, READING_FRAMES); i++)
        hash = hash_mix(hash_mix(hash, reading->frames[i].function), reading->frames[i].place);
    return hash;
}

/* A fiber may end while it is read, and its resumer start another. That is seldom seen twice. */
static void read_moving(struct thread_reader *reader, struct read_thread *thread,
                        const struct read_request *request)
{
    u64 before = 0;
    for (int tries = 0; tries < LATE_TRIES; tries++) {
        read_once(reader, thread, request, true);
        u64 beyond = hash_beyond_joint(reader->reading);
        if (reader->reading->stack.outcome <= READ_TOO_DEEP && (!beyond || beyond == before))
            return;
        before = beyond;
    }
}

static void name_frames(struct thread_reader *reader, struct read_thread *thread,
                        const struct read_request *request)
{
    thread->stack = reader->reading->stack;
    namer_name_stack(reader->namer, &request->process, reader->reading->bytes, &thread->frames);
}

void thread_reader_read_still(struct thread_reader *reader, struct read_thread *thread,
                              const struct read_request *request)
{
    read_once(reader, thread, request, false);
    name_frames(reader, thread, request);
    thread->read_time = 0;
}

static u64 place_of(const script_frames *frames)
{
    u64 hash = frames->count ? frames->items->position : 0;
    for (size_t i = 0; i < MIN(frames->count, 2); i++)
        hash = hash_mix(hash, frames->items[i].frame.address);
    return hash;
}

static bool is_waiting_place(const struct read_thread *thread, u64 place)
{
    return place && thread->waiting_places[place % WAITING_PLACES] == place;
}

/*
 * A thread that has been woken and has no CPU yet is not told from a running one, but by its place.
 * It may wait for its language's lock anywhere, so no futex makes a place of waiting.
 */
static void judge_place(const struct thread_reader *reader, struct read_thread *thread,
                        const struct thread_state *blocked)
{
    const struct syscall *call = blocked ? syscall_by_number(reader->arch, blocked->syscall) : NULL;
    u64 place = place_of(&thread->frames);
    if (call && !text_starts(call->name, "futex"))
        thread->waiting_places[place % WAITING_PLACES] = place;
    thread->is_waking = !blocked && is_waiting_place(thread, place);
}

/* One that found nothing may have gone by a stack pointer from before the interpreter's part. */
static bool has_later_reading(const struct read_thread *thread, const struct read_request *request)
{
    bool has_missed_wait =
        !thread->frames.count && !thread->stack.outcome && request->sp == thread->blocked_sp;
    return request->time && request->time < thread->read_time && !has_missed_wait;
}

/* One that has left meanwhile counts as running, lest its work be taken for a place of waiting. */
static enum thread_activity read_blocked(struct thread_reader *reader, struct read_thread *thread,
                                         const struct read_request *request,
                                         const struct thread_state *before)
{
    struct thread_state after;
    read_once(reader, thread, request, false);
    enum thread_activity activity = thread_state_peek(reader->arch, request->tid, &after);
    if (activity == THREAD_BLOCKED && after.syscall == before->syscall &&
        thread_state_sp(reader->arch, &after) == thread_state_sp(reader->arch, before))
        return THREAD_BLOCKED;
    read_moving(reader, thread, request);
    return activity == THREAD_BLOCKED ? THREAD_RUNNING : activity;
}

void thread_reader_read_late(struct thread_reader *reader, struct read_thread *thread,
                             const struct read_request *request)
{
    struct thread_state state;
    if (has_later_reading(thread, request))
        return;
    u64 now = clock_now();
    thread->read_gap = now - thread->read_time;
    thread->read_time = now;
    thread->first_read_time = thread->first_read_time ? thread->first_read_time : thread->read_time;
    if (!thread->plan.count) /* which would take so long that it is likely torn */
        read_once(reader, thread, request, true);
    read_moving(reader, thread, request);
    enum thread_activity activity = thread_state_peek(reader->arch, request->tid, &state);
    if (activity == THREAD_BLOCKED) /* it may have come there only since */
        activity = read_blocked(reader, thread, request, &state);
    bool is_blocked = activity == THREAD_BLOCKED;
    name_frames(reader, thread, request);
    thread->blocked_sp = is_blocked ? thread_state_sp(reader->arch, &state) : 0;
    thread->blocked_pc = is_blocked ? state.registers[reader->arch->sample_pc] : 0;
    judge_place(reader, thread, is_blocked ? &state : NULL);
    thread->is_running = activity == THREAD_RUNNING;
    steadiness_note(&reader->records, &thread->recent,
                    thread->is_running ? &thread->frames : &(script_frames){0});
}

static bool is_running(const struct thread_reader *reader, i32 tid)
{
    return thread_state_peek(reader->arch, tid, &(struct thread_state){0}) == THREAD_RUNNING;
}

bool thread_reader_poll(struct thread_reader *reader, struct read_thread *thread,
                        const struct read_request *request, script_frames *frames)
{
    if (!is_running(reader, request->tid))
        return false;
    read_moving(reader, thread, request);
    if (reader->reading->stack.outcome != READ_WHOLE || !is_running(reader, request->tid))
        return false;
    namer_name_stack(reader->namer, &request->process, reader->reading->bytes, &reader->polled);
    if (!reader->polled.count || is_waiting_place(thread, place_of(&reader->polled)))
        return false;
    script_frames old = *frames;
    *frames = reader->polled;
    reader->polled = old;
    return true;
}
