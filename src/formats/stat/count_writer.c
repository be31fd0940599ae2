#include "formats/stat/count_file.h"

#include "base/clock.h"

static u64 id_of(const struct writer *writer, size_t event)
{
    return writer->recording->events.events.items[event].ids.items[0];
}

static size_t begin_update(buffer *bytes, u64 kind, u64 id)
{
    size_t start = record_begin(bytes, RECORD_EVENT_UPDATE, 0);
    buffer_u64(bytes, kind);
    buffer_u64(bytes, id);
    return start;
}

static void end_record(buffer *bytes, size_t start)
{
    buffer_align(bytes, start, sizeof(u64));
    record_end(bytes, start);
}

/* With no CPUs, it is that of a task: the one CPU -1. */
static void put_cpus(buffer *bytes, const i32_vec *cpus)
{
    buffer_u16(bytes, CPU_MAP_LIST);
    buffer_u16(bytes, (u16)MAX(cpus->count, 1));
    vec_each (cpu, cpus)
        buffer_u16(bytes, (u16)*cpu);
    if (!cpus->count)
        buffer_u16(bytes, UINT16_MAX);
}

static int compare_cpus(const void *left, const void *right)
{
    return COMPARE(*(const i32 *)left, *(const i32 *)right);
}

/* In order, as perf searches them. `event` is NULL for all that were counted. */
static void list_cpus(i32_vec *cpus, const struct counts *counts, const struct event *event)
{
    vec_each (cpu, &counts->ids)
        if (counts->split == SPLIT_CPUS && (!event || event_runs_on(event, *cpu)))
            vec_push(cpus, *cpu);
    vec_sort(cpus, compare_cpus);
}

static void put_event(buffer *bytes, const struct event *event, u64 id, const struct counts *counts)
{
    size_t start;
    i32_vec cpus = {0};
    if (*event->unit) {
        start = begin_update(bytes, EVENT_UPDATE_UNIT, id);
        buffer_string(bytes, event->unit);
        end_record(bytes, start);
    }
    if (event->scale != 1) {
        start = begin_update(bytes, EVENT_UPDATE_SCALE, id);
        buffer_put(bytes, &event->scale, sizeof(event->scale));
        end_record(bytes, start);
    }
    list_cpus(&cpus, counts, event);
    cpus.count = event->tool ? MIN(cpus.count, 1) : cpus.count;
    if (cpus.count && cpus.count < counts->ids.count) {
        start = begin_update(bytes, EVENT_UPDATE_CPUS, id);
        put_cpus(bytes, &cpus);
        end_record(bytes, start);
    }
    vec_deinit(&cpus);
}

static void put_threads(buffer *bytes, const struct counts *counts)
{
    size_t start = record_begin(bytes, RECORD_THREAD_MAP, 0);
    size_t threads = counts->split == SPLIT_THREADS ? counts->ids.count : 0;
    buffer_u64(bytes, MAX(threads, 1));
    for (size_t i = 0; i < MAX(threads, 1); i++) {
        const char *place = threads ? counts->places.items[i] : "-";
        size_t length = MIN((size_t)(strrchr(place, '-') - place), THREAD_NAME_SIZE - 1);
        buffer_u64(bytes, threads ? (u64)counts->ids.items[i] : UINT64_MAX);
        buffer_put(bytes, place, length);
        buffer_fill(bytes, 0, THREAD_NAME_SIZE - length);
    }
    end_record(bytes, start);
}

static void put_setup(buffer *bytes, const struct count_file_setup *setup)
{
    static const u64 numbers[] = STAT_SPLIT_NUMBERS;
    const u64 terms[][2] = {{STAT_TERM_SPLIT, numbers[setup->split]},
                            {STAT_TERM_INTERVAL, setup->interval / MILLISECOND},
                            {STAT_TERM_SCALE, !setup->is_unscaled}};
    size_t start = record_begin(bytes, RECORD_STAT_CONFIG, 0);
    buffer_u64(bytes, ARRAY_SIZE(terms));
    buffer_put(bytes, terms, sizeof(terms));
    end_record(bytes, start);
}

void count_file_start(struct writer *writer, const struct evlist *events,
                      const struct counts *counts, const struct count_file_setup *setup)
{
    buffer *bytes = &writer->ready;
    i32_vec cpus = {0};
    for (size_t i = 0; i < events->events.count; i++)
        put_event(bytes, &events->events.items[i], id_of(writer, i), counts);
    put_threads(bytes, counts);
    list_cpus(&cpus, counts, NULL);
    size_t start = record_begin(bytes, RECORD_CPU_MAP, 0);
    put_cpus(bytes, &cpus);
    end_record(bytes, start);
    put_setup(bytes, setup);
    vec_deinit(&cpus);
}

/* A reader takes a count without times for one that was not counted, and no count for no event. */
static void put_count(buffer *bytes, u64 id, const struct counts *total, size_t place,
                      struct count count)
{
    if (count.state == COUNT_ABSENT || count.state == COUNT_UNSUPPORTED)
        return;
    if (count.state == COUNT_FAILED)
        count = (struct count){0};
    else if (!count.enabled)
        count.enabled = count.running = count.value ? MAX(total->wall, 1) : 1;
    size_t start = record_begin(bytes, RECORD_STAT, 0);
    buffer_u64(bytes, id);
    buffer_u32(bytes, total->split == SPLIT_CPUS ? (u32)total->ids.items[place] : UINT32_MAX);
    buffer_u32(bytes, total->split == SPLIT_THREADS ? (u32)place : 0);
    buffer_u64(bytes, count.value);
    buffer_u64(bytes, count.enabled);
    buffer_u64(bytes, count.running);
    end_record(bytes, start);
}

/* A tool's event is given at one place: the lowest CPU, or the first thread. */
static size_t first_place(const struct counts *counts)
{
    size_t first = 0;
    for (size_t i = 0; counts->split == SPLIT_CPUS && i < counts->ids.count; i++)
        first = counts->ids.items[i] < counts->ids.items[first] ? i : first;
    return first;
}

void count_file_add(struct writer *writer, const struct evlist *events, const struct counts *total,
                    u64 time, bool is_interval)
{
    buffer *bytes = &writer->ready;
    for (size_t i = 0; i < events->events.count; i++) {
        enum tool_event tool = events->events.items[i].tool;
        if (tool)
            put_count(bytes, id_of(writer, i), total, first_place(total),
                      counts_of_tool(total, tool));
        for (size_t place = 0; !tool && place < counts_width(total); place++)
            put_count(bytes, id_of(writer, i), total, place, *counts_at(total, i, place));
    }
    size_t start = record_begin(bytes, RECORD_STAT_ROUND, 0);
    buffer_u64(bytes, is_interval ? STAT_ROUND_INTERVAL : STAT_ROUND_FINAL);
    buffer_u64(bytes, time);
    end_record(bytes, start);
    writer_flush(writer);
}
