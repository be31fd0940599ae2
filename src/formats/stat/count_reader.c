#include "formats/stat/count_file.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "event/hybrid/spelling.h"
#include "formats/header.h"
#include "formats/stat/cpu_map.h"

/* A count takes 48 bytes of the file, unless its event is missing there. */
#define MOST_COUNTS_A_BYTE 1
#define MOST_PLACES 8192 /* as many CPUs as a kernel can have */

/* Such an event is not scaled for the time that a task spent on other cores. */
static void mark_parts(struct evlist *events)
{
    vec_each (event, &events->events) {
        struct spelling spelling;
        spelling_init(&spelling, event->name);
        event->is_on_some_cores = spelling.pmu && events->pmu_names.count > 1;
        spelling_deinit(&spelling);
    }
}

struct error *count_reader_init(struct count_reader *reader, const struct input_file *file,
                                const struct diag *diag, struct recording *recording)
{
    struct header_result header;
    *reader = (struct count_reader){.recording = recording};
    TRY(header_read(file, diag, recording, &header));
    reader->is_damaged = header.is_cut;
    mark_parts(&recording->events);
    record_stream_init(&reader->stream, file, header.data, true);
    return NULL;
}

void count_reader_deinit(struct count_reader *reader)
{
    if (reader->stream.file)
        record_stream_deinit(&reader->stream);
    vec_deinit(&reader->cpus);
    vec_deinit(&reader->tids);
    string_vec_deinit(&reader->thread_names);
    counts_deinit(&reader->total);
}

static void read_event_update(struct evlist *events, struct cursor *body)
{
    u64 kind = cursor_u64(body);
    struct event *event = evlist_find_id(events, cursor_u64(body));
    if (event && kind == EVENT_UPDATE_UNIT)
        snprintf(event->unit, sizeof(event->unit), "%.*s", (int)cursor_left(body), body->at);
    if (event && kind == EVENT_UPDATE_SCALE) {
        u64 bits = cursor_u64(body);
        double scale;
        memcpy(&scale, &bits, sizeof(scale));
        event->scale = isnormal(scale) && scale > 0 ? scale : 1;
    }
}

static void read_threads(struct count_reader *reader, struct cursor *body)
{
    for (u64 left = cursor_u64(body); left && !body->failed; left--) {
        i32 tid = (i32)cursor_u64(body);
        struct cursor name = cursor_slice(body, THREAD_NAME_SIZE);
        vec_push(&reader->tids, tid);
        vec_push(&reader->thread_names,
                 xasprintf("%.*s-%d", (int)cursor_left(&name), name.at, tid));
    }
}

/* Versions that write a cache level have other numbers for all that is finer than a die. */
static enum count_split split_numbered(u64 number, bool has_cache_level)
{
    static const u64 numbers[] = STAT_SPLIT_NUMBERS;
    for (size_t split = 0; split < ARRAY_SIZE(numbers); split++)
        if (numbers[split] == number && (!has_cache_level || number <= numbers[SPLIT_DIES]))
            return (enum count_split)split;
    return SPLIT_NONE;
}

static void read_setup(struct count_file_setup *setup, struct cursor *body)
{
    u64 split = UINT64_MAX;
    bool has_cache_level = false;
    for (u64 left = cursor_u64(body); left && !body->failed; left--) {
        u64 term = cursor_u64(body), value = cursor_u64(body);
        split = term == STAT_TERM_SPLIT ? value : split;
        setup->interval = term == STAT_TERM_INTERVAL ? value * MILLISECOND : setup->interval;
        setup->is_unscaled |= term == STAT_TERM_SCALE && !value;
        has_cache_level |= term == STAT_TERM_CACHE_LEVEL;
    }
    setup->split = split_numbered(split, has_cache_level);
}

/* The places are settled by the first count. Returns false if there are too many to be true. */
static bool lay_out(struct count_reader *reader)
{
    struct counts *total = &reader->total;
    size_t events = reader->recording->events.events.count;
    if (total->values.count)
        return true;
    bool has_threads = reader->setup.split == SPLIT_THREADS && reader->tids.count;
    total->is_cpu_wide = reader->cpus.count;
    total->split = has_threads ? SPLIT_THREADS : reader->cpus.count ? SPLIT_CPUS : SPLIT_NONE;
    const i32_vec *ids = has_threads ? &reader->tids : &reader->cpus;
    if (ids->count > MOST_PLACES ||
        events * ids->count > MOST_COUNTS_A_BYTE * reader->stream.file->size)
        return false;
    for (size_t i = 0; i < ids->count; i++) {
        vec_push(&total->ids, ids->items[i]);
        vec_push(&total->places, has_threads ? xstrdup(reader->thread_names.items[i])
                                             : xasprintf("CPU%d", ids->items[i]));
    }
    vec_extend_to(&total->values, events * counts_width(total));
    return true;
}

/* Before Linux 5.17, perf gave a CPU's place in the map and not its number. */
static size_t place_of(const struct counts *total, u32 cpu, u32 thread)
{
    if (total->split != SPLIT_CPUS)
        return total->split ? thread : 0;
    for (size_t i = 0; i < total->ids.count; i++)
        if ((u32)total->ids.items[i] == cpu)
            return i;
    return cpu == UINT32_MAX ? 0 : cpu;
}

static bool read_count(struct count_reader *reader, struct cursor *body)
{
    const struct evlist *events = &reader->recording->events;
    const struct event *event = evlist_find_id(events, cursor_u64(body));
    if (!event || !lay_out(reader))
        return false;
    u32 cpu = cursor_u32(body), thread = cursor_u32(body);
    size_t place = place_of(&reader->total, cpu, thread);
    if (place >= counts_width(&reader->total))
        return false;
    struct count *sum = counts_at(&reader->total, (size_t)(event - events->events.items), place);
    sum->value += cursor_u64(body);
    sum->enabled += cursor_u64(body);
    sum->running += cursor_u64(body);
    sum->state = sum->enabled ? COUNT_READ : COUNT_FAILED;
    return true;
}

/* The file has no groups, but events that had the same turns were counted together. */
static u32 group_of(const struct counts *total, size_t event, size_t place)
{
    const struct count *count = counts_at(total, event, place);
    u32 first = 0;
    while (counts_at(total, first, place)->running != count->running ||
           counts_at(total, first, place)->enabled != count->enabled)
        first++;
    return first + 1;
}

static void finish_round(struct counts *total, size_t events)
{
    for (size_t event = 0; event < events; event++) {
        bool is_missing = true;
        for (size_t place = 0; place < counts_width(total); place++)
            is_missing &= !counts_at(total, event, place)->state;
        for (size_t place = 0; place < counts_width(total); place++) {
            struct count *count = counts_at(total, event, place);
            count->state = is_missing ? COUNT_UNSUPPORTED : count->state;
            count->group = count->running < count->enabled ? group_of(total, event, place) : 0;
        }
    }
}

static bool read_record(struct count_reader *reader, u32 type, struct cursor *body)
{
    if (type == RECORD_EVENT_UPDATE)
        read_event_update(&reader->recording->events, body);
    else if (type == RECORD_THREAD_MAP && !reader->tids.count)
        read_threads(reader, body);
    else if (type == RECORD_CPU_MAP && !reader->cpus.count)
        cpu_map_read(&reader->cpus, body);
    else if (type == RECORD_STAT_CONFIG && !reader->total.values.count)
        read_setup(&reader->setup, body);
    else if (type == RECORD_STAT)
        return read_count(reader, body);
    if (type != RECORD_STAT_ROUND)
        return true;
    cursor_u64(body);
    reader->total.wall = cursor_u64(body);
    return lay_out(reader);
}

bool count_reader_next(struct count_reader *reader)
{
    vec_each (count, &reader->total.values)
        *count = (struct count){0};
    for (struct raw_record record; record_stream_next(&reader->stream, &record);) {
        if (!read_record(reader, record.type, &record.body) || record.body.failed) {
            reader->is_damaged = true;
            return false;
        }
        if (record.type == RECORD_STAT_ROUND) {
            finish_round(&reader->total, reader->recording->events.events.count);
            return true;
        }
    }
    reader->is_damaged |= reader->stream.end != STREAM_WHOLE;
    return false;
}
