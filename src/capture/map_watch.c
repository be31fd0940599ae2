#include "capture/map_watch.h"

#include "base/clock.h"
#include "base/hash.h"

#define REST_FOR_EACH_UNIT_SPENT 30

struct look {
    const u64_vec *earlier;
    u64_vec seen;
    const struct record_sink *sink;
};

static u64 hash_of(const struct record *record)
{
    if (!record_is_mmap(record))
        return hash_mix(hash_bytes(record->comm, strlen(record->comm)), (u32)record->tid);
    const struct record_mmap *map = &record->mmap;
    const u64 words[] = {map->start, map->size, map->offset, map->inode, map->major, map->minor};
    return hash_bytes(words, sizeof(words));
}

static void pass_on_if_new(void *context, struct record *record)
{
    struct look *look = context;
    u64 hash = hash_of(record);
    vec_push(&look->seen, hash);
    if (!look->earlier->count ||
        !bsearch(&hash, look->earlier->items, look->earlier->count, sizeof(hash), compare_u64))
        look->sink->add(look->sink->context, record);
}

void map_watch_look(struct map_watch *watch, i32 pid, const struct record_sink *sink)
{
    struct look look = {.earlier = &watch->seen, .sink = sink};
    u64 start = clock_now();
    snapshot_process(pid, start, false, &(struct record_sink){pass_on_if_new, &look});
    vec_sort(&look.seen, compare_u64);
    bool is_same = look.seen.count == watch->seen.count;
    vec_deinit(&watch->seen);
    watch->seen = look.seen;
    /* Opening new files takes long, and says nothing of the next look. */
    watch->next_look = is_same ? start + REST_FOR_EACH_UNIT_SPENT * (clock_now() - start) : 0;
}

void map_watch_look_if_due(struct map_watch *watch, i32 pid, const struct record_sink *sink)
{
    if (clock_now() >= watch->next_look)
        map_watch_look(watch, pid, sink);
}

void map_watch_deinit(struct map_watch *watch)
{
    vec_deinit(&watch->seen);
    watch->next_look = 0;
}
