#include "formats/intervals_io.h"

#include "base/hash.h"

#define LEAST_INTERVAL_SIZE 6
#define ENDING_NUMBERS 16

/* The lists of one key form a ring, in the order of their samples. The store has the last. */
struct stored_list {
    struct stored_list *next;
    struct interval_list list;
    u64 total;
    struct interval items[];
};

static u64 key_of(i32 tid, u64 time)
{
    return hash_mix(hash_mix(0, time), (u32)tid);
}

/* A waker is its id. Any other ending is negative, and an unknown one is -1. */
static i64 number_of(struct ending ending)
{
    return ending.kind == ENDING_WOKEN
               ? ending.who
               : -1 - (i64)ending.kind - (i64)MAX(ending.who, 0) * ENDING_NUMBERS;
}

static struct ending ending_of(i64 number)
{
    u64 code = ~(u64)number, kind = code % ENDING_NUMBERS, who = code / ENDING_NUMBERS;
    if (number >= 0)
        return (struct ending){ENDING_WOKEN, (i32)number};
    return kind < ENDING_KIND_COUNT && kind != ENDING_WOKEN
               ? (struct ending){kind, who ? (i32)who : NO_THREAD}
               : UNKNOWN_ENDING;
}

void intervals_write(buffer *body, const struct record *record)
{
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    const struct interval_list *list = is_sample ? record->sample.intervals : &record->intervals;
    u64 last_end = is_sample ? record->time : 0;
    const u64 head[] = {(u32)record->pid,
                        (u32)record->tid,
                        last_end,
                        list->items[0].state,
                        list->cause.kind,
                        syscall_id(list->cause.call),
                        list->cause.has_object + (u64)list->cause.medium * 2,
                        list->cause.object,
                        list->count};
    array_each (number, head)
        buffer_uleb(body, *number);
    vec_each (interval, list) {
        buffer_sleb(body, (i64)(interval->start - last_end));
        buffer_uleb(body, interval->end - interval->start);
        buffer_uleb(body, interval->end - interval->start - interval->time);
        buffer_uleb(body, (u64)interval->turns * 2 + interval->is_inferred);
        buffer_sleb(body, interval->cpu);
        buffer_sleb(body, number_of(interval->ending));
        last_end = interval->end;
    }
}

void named_lock_write(buffer *body, const struct named_lock *lock)
{
    buffer_uleb(body, lock->address);
    buffer_string(body, lock->name);
}

bool named_locks_read(struct cursor *body, stored_locks *locks, struct strpool *strings)
{
    while (cursor_left(body)) {
        u64 address = cursor_uleb(body);
        const char *name = cursor_string(body);
        if (body->failed)
            return false;
        table_get(locks, address)->name = strpool_add(strings, name);
    }
    return true;
}

static struct wait_cause read_cause(struct cursor *body)
{
    u64 kind = cursor_uleb(body);
    struct wait_cause cause = {.kind = kind < CAUSE_KIND_COUNT ? kind : CAUSE_UNKNOWN};
    cause.call = syscall_by_id((u16)cursor_uleb(body));
    u64 traits = cursor_uleb(body);
    cause.has_object = traits % 2;
    cause.medium = traits / 2 < MEDIUM_COUNT ? traits / 2 : MEDIUM_UNKNOWN;
    cause.object = cursor_uleb(body);
    return cause;
}

static struct interval read_interval(struct cursor *body, u8 state, u64 last_end)
{
    struct interval interval = {.start = last_end + (u64)cursor_sleb(body), .state = state};
    u64 span = cursor_uleb(body), other_time = cursor_uleb(body), turns = cursor_uleb(body);
    interval.end = interval.start + span;
    interval.time = span - other_time;
    interval.turns = (u32)(turns / 2);
    interval.is_inferred = turns % 2;
    interval.cpu = (i32)cursor_sleb(body);
    interval.ending = ending_of(cursor_sleb(body));
    if (interval.end < interval.start || other_time > span)
        cursor_fail(body);
    return interval;
}

static void add_list(struct interval_store *store, u64 key, struct stored_list *stored)
{
    struct stored_list *last = idmap_get(&store->waiting, key);
    stored->next = last ? last->next : stored;
    if (last)
        last->next = stored;
    idmap_set(&store->waiting, key, stored);
}

bool interval_store_read(struct interval_store *store, struct cursor *body)
{
    while (cursor_left(body)) {
        i32 pid = (i32)cursor_uleb(body);
        i32 tid = (i32)cursor_uleb(body);
        u64 time = cursor_uleb(body), state = cursor_uleb(body);
        struct wait_cause cause = read_cause(body);
        u64 count = cursor_uleb(body);
        if (count > cursor_left(body) / LEAST_INTERVAL_SIZE || state > STATE_BLOCKED)
            return false;
        AUTO_FREE struct stored_list *stored =
            xalloc(sizeof(*stored) + count * sizeof(*stored->items));
        stored->list = (struct interval_list){cause, stored->items, count};
        stored->total = 0;
        for (size_t i = 0; i < count; i++) {
            stored->items[i] = read_interval(body, (u8)state, i ? stored->items[i - 1].end : time);
            stored->total += stored->items[i].time;
        }
        if (time && !body->failed)
            add_list(store, key_of(tid, time), TAKE(stored));
        else if (!body->failed && store->running.add)
            record_sink_add(&store->running, &(struct record){.type = RECORD_INTERVALS,
                                                              .pid = pid,
                                                              .tid = tid,
                                                              .intervals = stored->list});
    }
    return !body->failed;
}

static struct stored_list *take_first(struct interval_store *store, u64 key)
{
    struct stored_list *last = idmap_get(&store->waiting, key), *first = last ? last->next : NULL;
    if (first != last)
        last->next = first->next;
    else if (first)
        idmap_remove(&store->waiting, key);
    return first;
}

const struct interval_list *interval_store_take(struct interval_store *store,
                                                const struct record *sample)
{
    free(store->given);
    store->given = take_first(store, key_of(sample->tid, sample->time));
    return store->given && store->given->total == sample->sample.period ? &store->given->list
                                                                        : NULL;
}

void interval_store_deinit(struct interval_store *store)
{
    size_t position = 0;
    for (struct stored_list *last; (last = idmap_next(&store->waiting, &position));)
        for (struct stored_list *next = TAKE(last->next), *stored; (stored = next); free(stored))
            next = stored->next;
    idmap_deinit(&store->waiting);
    free(store->given);
}
