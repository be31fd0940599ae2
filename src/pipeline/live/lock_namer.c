#include "pipeline/live/lock_namer.h"

#include <inttypes.h>
#include <linux/futex.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "capture/process/lock_objects.h"
#include "capture/process/process_memory.h"
#include "capture/process/thread_state.h"

#define SEARCH_ALLOWANCE (50 * MILLISECOND)
#define SEARCH_SHARE 20        /* beyond that, a twentieth of the time */
#define SEARCH_INTERVAL SECOND /* for an address that was in no shared mapping */

struct lock_watch {
    const struct named_lock *latest; /* NULL if that reading failed */
    u64 began, ended;                /* the reading */
    const struct named_lock *usual;  /* the first that a thread was seen to wait for */
    bool has_changed;

    struct shared_mapping mapping; /* of a futex */
    const char *mapping_name;
    u64 next_search;
};

struct question {
    struct lock_namer *namer;
    struct lock_watch *watch;
    i32 tid;
    const struct wait_cause *cause;
};

void lock_namer_init(struct lock_namer *namer, const struct arch *arch, struct clock clock)
{
    *namer = (struct lock_namer){.arch = arch, .clock = clock, .start = clock_time(&clock)};
}

static void free_values(struct idmap *map)
{
    size_t position = 0;
    for (void *value; (value = idmap_next(map, &position));)
        free(value);
    idmap_deinit(map);
}

void lock_namer_deinit(struct lock_namer *namer)
{
    free_values(&namer->watches);
    free_values(&namer->locks);
    strpool_deinit(&namer->strings);
}

static const struct named_lock *add_lock(struct lock_namer *namer, u64 identity, const char *name)
{
    struct named_lock *lock = idmap_get(&namer->locks, identity);
    if (lock)
        return lock;
    lock = xclone(&(struct named_lock){NAMED_LOCKS_START + namer->locks.count,
                                       strpool_add(&namer->strings, name)},
                  sizeof(*lock));
    idmap_set(&namer->locks, identity, lock);
    return lock;
}

static const struct named_lock *lock_called(struct lock_namer *namer, const char *name)
{
    return name ? add_lock(namer, hash_bytes(name, strlen(name)), name) : NULL;
}

static bool is_still_in_call(const struct question *question, struct thread_state *state)
{
    const struct arch *arch = question->namer->arch;
    return thread_state_peek(arch, question->tid, state) == THREAD_BLOCKED &&
           syscall_by_number(arch, state->syscall) == question->cause->call;
}

static void note_wait_for(struct lock_watch *watch, const struct named_lock *lock)
{
    watch->usual = watch->usual ? watch->usual : lock;
    watch->has_changed |= lock && lock != watch->usual;
}

/* A descriptor may be any file's between two waits, so only those of waiting threads are noted. */
static const struct named_lock *read_descriptor(const struct question *question)
{
    struct thread_state state;
    i32 fd = (i32)question->cause->object;
    AUTO_FREE char *path = lock_file_of_descriptor(question->tid, fd);
    const struct named_lock *lock = lock_called(question->namer, path);
    if (lock && lock != question->watch->usual && !question->watch->has_changed &&
        is_still_in_call(question, &state) && (i32)state.arguments[0] == fd) {
        AUTO_FREE char *again = lock_file_of_descriptor(question->tid, fd);
        note_wait_for(question->watch, again && text_equal(again, path) ? lock : NULL);
    }
    return lock;
}

static const struct named_lock *read_lease(const struct question *question)
{
    struct thread_state state;
    bool has_folder = syscall_argument(question->cause->call, 0, NULL) == 'F';
    if (!is_still_in_call(question, &state))
        return NULL;
    AUTO_FREE char *path =
        lock_file_of_path(question->tid, has_folder ? (i32)state.arguments[0] : AT_FDCWD,
                          state.arguments[has_folder]);
    return lock_called(question->namer, path);
}

/* Of futex_waitv(), whose first futex stands for them all. */
static void read_first_futex(const struct question *question, struct wait_cause *cause)
{
    struct thread_state state;
    struct {
        u64 value, address;
        u32 flags;
    } first;
    if (!is_still_in_call(question, &state) ||
        process_memory_read(question->tid, state.arguments[0], &first, sizeof(first)) !=
            sizeof(first))
        return;
    cause->has_object = true;
    cause->object = first.address;
    cause->futex.is_shared = !(first.flags & FUTEX_PRIVATE_FLAG);
}

static bool search_maps(const struct question *question)
{
    struct lock_namer *namer = question->namer;
    struct lock_watch *watch = question->watch;
    u64 now = clock_time(&namer->clock);
    if (now < watch->next_search ||
        namer->spent > SEARCH_ALLOWANCE + (now - namer->start) / SEARCH_SHARE)
        return false;
    bool is_found = shared_mapping_find(question->tid, question->cause->object, &watch->mapping);
    watch->next_search = is_found ? 0 : now + SEARCH_INTERVAL;
    namer->spent += clock_time(&namer->clock) - now;
    return is_found;
}

/* Processes may have it at different addresses, so it is known by its place in what they map. */
static const struct named_lock *lock_in_mapping(const struct question *question, const char *name)
{
    const struct shared_mapping *mapping = &question->watch->mapping;
    u64 address = question->cause->object, offset = address - mapping->start + mapping->offset;
    AUTO_FREE char *path = shared_mapping_path(question->tid, mapping, name);
    AUTO_FREE char *text = !path    ? xasprintf("0x%" PRIx64, address)
                           : offset ? xasprintf("%s+0x%" PRIx64, path, offset)
                                    : xstrdup(path);
    return path ? lock_called(question->namer, text)
                : add_lock(
                      question->namer,
                      hash_mix(hash_mix(hash_bytes(name, strlen(name)), mapping->inode), offset),
                      text);
}

static const struct named_lock *read_shared_futex(const struct question *question)
{
    struct lock_watch *watch = question->watch;
    AUTO_FREE char *before =
        watch->mapping_name ? shared_mapping_read_name(question->tid, &watch->mapping) : NULL;
    if (before && text_equal(before, watch->mapping_name))
        return watch->latest;
    AUTO_FREE char *name =
        search_maps(question) ? shared_mapping_read_name(question->tid, &watch->mapping) : NULL;
    const struct named_lock *lock = name ? lock_in_mapping(question, name) : NULL;
    watch->mapping_name = name ? strpool_add(&question->namer->strings, name) : NULL;
    note_wait_for(watch, lock);
    return lock;
}

/* One reading serves all the waits that had begun by then. */
static struct lock_sighting sight(struct question *question, i32 pid, u64 time,
                                  const struct named_lock *(*read)(const struct question *))
{
    struct lock_namer *namer = question->namer;
    u64 key =
        hash_mix(hash_mix((u32)pid, (u64)question->cause->kind << 32), question->cause->object);
    struct lock_watch *watch = question->watch = idmap_get(&namer->watches, key);
    if (!watch)
        idmap_set(&namer->watches, key, watch = question->watch = xzalloc(1, sizeof(*watch)));
    if (watch->began <= time) {
        watch->began = clock_time(&namer->clock);
        watch->latest = read(question);
        watch->ended = clock_time(&namer->clock);
    }
    return (struct lock_sighting){watch, watch->latest, watch->ended};
}

static bool may_break_lease(const struct syscall *call)
{
    return text_starts(call->name, "open") || text_equal(call->name, "creat") ||
           text_equal(call->name, "truncate");
}

struct lock_sighting lock_namer_look(struct lock_namer *namer, i32 pid, i32 tid,
                                     struct wait_cause *cause, u64 time)
{
    struct question question = {namer, NULL, tid, cause};
    if (!cause->call)
        return (struct lock_sighting){0};
    if (cause->kind == CAUSE_SEMAPHORE && cause->has_object) {
        AUTO_FREE char *name = xasprintf("semid %" PRIu64, cause->object);
        return (struct lock_sighting){.lock = lock_called(namer, name)};
    }
    if (cause->kind == CAUSE_DESCRIPTOR && may_break_lease(cause->call) && lock_is_lease(tid))
        cause->kind = CAUSE_FILE_LOCK;
    if (cause->kind == CAUSE_FILE_LOCK && cause->has_object)
        return sight(&question, pid, time, read_descriptor);
    if (cause->kind == CAUSE_FILE_LOCK) {
        const struct named_lock *lock = read_lease(&question);
        return (struct lock_sighting){NULL, lock, clock_time(&namer->clock)};
    }
    if (cause->kind == CAUSE_FUTEX && !cause->has_object)
        read_first_futex(&question, cause);
    return cause->kind == CAUSE_FUTEX && cause->futex.is_shared
               ? sight(&question, pid, time, read_shared_futex)
               : (struct lock_sighting){0};
}

const struct named_lock *lock_sighting_settle(const struct lock_sighting *sighting, u64 end)
{
    if (sighting->time <= end)
        return sighting->lock;
    return sighting->watch && !sighting->watch->has_changed ? sighting->watch->usual : NULL;
}
