#include "capture/process/map_watch.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/hash.h"

#define REST_FOR_EACH_UNIT_SPENT 30

struct look {
    const watched_records *earlier;
    watched_records seen;
    VEC(struct record) news;
    struct arena texts;
    bool has_maps;
};

static struct watched_record describe(const struct record *record)
{
    const struct record_mmap *map = &record->mmap;
    if (!record_is_mmap(record))
        return (struct watched_record){
            hash_mix(hash_bytes(record->comm, strlen(record->comm)), (u32)record->tid), 0, 0};
    const u64 words[] = {map->start, map->size, map->offset, map->inode, map->major, map->minor};
    return (struct watched_record){hash_bytes(words, sizeof(words)), map->start, map->size};
}

static bool holds(const watched_records *records, u64 hash)
{
    size_t after = vec_count_up_to(records, hash, hash);
    return after && records->items[after - 1].hash == hash;
}

static void keep_if_new(void *context, struct record *record)
{
    struct look *look = context;
    const char **text = record_is_mmap(record) ? &record->mmap.path : &record->comm;
    vec_push(&look->seen, describe(record));
    look->has_maps |= record_is_mmap(record);
    if (holds(look->earlier, vec_last(&look->seen)->hash))
        return;
    *text = arena_strndup(&look->texts, *text, strlen(*text));
    vec_push(&look->news, *record);
}

/* A library that has gone must not lend its names to the next one at its address. */
static void cover_lost_maps(const struct look *look, i32 pid, u64 time,
                            const struct record_sink *sink)
{
    vec_each (old, look->earlier)
        if (old->size && !holds(&look->seen, old->hash))
            record_sink_add(
                sink, &(struct record){
                          .type = PERF_RECORD_MMAP2,
                          .misc = PERF_RECORD_MISC_USER,
                          .time = time,
                          .pid = pid,
                          .tid = pid,
                          .mmap = {.start = old->start, .size = old->size, .path = "//anon"}});
}

void map_watch_look(struct map_watch *watch, i32 pid, const struct record_sink *sink)
{
    struct look look = {.earlier = &watch->seen};
    u64 start = clock_now();
    snapshot_process(pid, start, false, &(struct record_sink){keep_if_new, &look});
    watch->next_look = start + REST_FOR_EACH_UNIT_SPENT * (clock_now() - start);
    vec_sort(&look.seen, compare_u64);
    if (look.has_maps) { /* else it has just ended */
        cover_lost_maps(&look, pid, start, sink);
        vec_each (record, &look.news)
            record_sink_add(sink, record);
        vec_deinit(&watch->seen);
        watch->seen = look.seen;
    } else {
        vec_deinit(&look.seen);
    }
    vec_deinit(&look.news);
    arena_deinit(&look.texts);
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
