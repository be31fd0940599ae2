#include "pipeline/record/flight_buffer.h"

#include "pipeline/record/introducer.h"

/* What an interval takes in a file, roughly. */
#define INTERVAL_SIZE 12

/* In the queue it is followed by its places, any intervals after their cause, and its bytes. */
struct entry {
    u32 type;
    u32 places, intervals, bytes;
    i32 pid, tid;
    u64 time;
};

static const struct listed_place *places_of(const struct entry *entry)
{
    return (const void *)(entry + 1);
}

static const struct wait_cause *cause_of(const struct entry *entry)
{
    return (const void *)(places_of(entry) + entry->places);
}

static const u8 *bytes_of(const struct entry *entry)
{
    const struct wait_cause *cause = cause_of(entry);
    return entry->intervals ? (const u8 *)(cause + 1) + entry->intervals * sizeof(struct interval)
                            : (const u8 *)cause;
}

static u64 weight_of(const struct entry *entry)
{
    return entry->bytes + (u64)entry->intervals * INTERVAL_SIZE;
}

/* The record points into the queue and to `list`, until the next is added. */
static const struct entry *take_oldest(struct flight_buffer *flight, struct record *record,
                                       struct interval_list *list)
{
    const struct entry *entry = (const void *)(flight->queue.items + flight->head);
    flight->head = (size_t)(bytes_of(entry) + entry->bytes - flight->queue.items);
    flight->size -= weight_of(entry);
    *record = (struct record){
        .type = entry->type, .time = entry->time, .pid = entry->pid, .tid = entry->tid};
    *list = (struct interval_list){0};
    if (entry->intervals)
        *list = (struct interval_list){*cause_of(entry), (const void *)(cause_of(entry) + 1),
                                       entry->intervals};
    if (entry->type == RECORD_INTERVALS)
        record->intervals = *list;
    else
        record_decode(flight->events, bytes_of(entry), record);
    if (entry->type == PERF_RECORD_SAMPLE && entry->intervals)
        record->sample.intervals = list;
    return entry;
}

/* Of two with one date, the later stays behind the earlier. */
static void add_line(struct flight_buffer *flight, const struct record *record)
{
    size_t place = vec_count_up_to(&flight->lines, time, record->time);
    struct dated_line line = {record->time, record->pid,
                              record->cmdline ? xstrdup(record->cmdline) : NULL};
    vec_insert(&flight->lines, place, line);
    flight->size += line.text ? strlen(line.text) : 0;
}

static void take_lines(struct flight_buffer *flight, u64 before, const struct record_sink *sink)
{
    size_t taken = 0;
    vec_each (line, &flight->lines) {
        if (line->time >= before)
            break;
        record_sink_add(sink, &(struct record){.type = RECORD_CMDLINE,
                                               .time = line->time,
                                               .pid = line->pid,
                                               .tid = line->pid,
                                               .cmdline = line->text});
        flight->size -= line->text ? strlen(line->text) : 0;
        free(line->text);
        taken++;
    }
    vec_remove(&flight->lines, 0, taken);
}

static void make_room(struct flight_buffer *flight)
{
    struct record record;
    struct interval_list list;
    while (flight->size > flight->size_a_cpu * MAX(flight->cpus, 1) &&
           flight->head < flight->queue.count) {
        take_oldest(flight, &record, &list);
        take_lines(flight, record.time, &(struct record_sink){machine_add, &flight->past});
        if (record.type == PERF_RECORD_SAMPLE)
            flight->cut_time = MAX(flight->cut_time, record.time);
        machine_apply(&flight->past, &record);
    }
    if (flight->head > flight->queue.count / 2) {
        buffer_consume(&flight->queue, flight->head);
        flight->head = 0;
    }
}

static void note_cpu(struct flight_buffer *flight, i32 cpu)
{
    if (cpu < 0)
        return;
    vec_extend_to(&flight->has_sampled, (size_t)cpu + 1);
    flight->cpus += !flight->has_sampled.items[cpu];
    flight->has_sampled.items[cpu] = true;
}

static void put_bytes(struct flight_buffer *flight, struct record *record)
{
    const struct event *event = &flight->events->events.items[record->event];
    record->id = event->ids.items[0];
    if (record->type != RECORD_INTERVALS)
        record_encode(&flight->queue, &event->attr, record);
    buffer_align(&flight->queue, 0, sizeof(u64));
}

static void add_entry(struct flight_buffer *flight, struct name_store *names, struct record *record)
{
    buffer *queue = &flight->queue;
    const struct interval_list *list = record->type == RECORD_INTERVALS ? &record->intervals : NULL;
    size_t start = queue->count;
    flight->places.count = 0;
    if (record->type == PERF_RECORD_SAMPLE) {
        list = record->sample.intervals;
        note_cpu(flight, record->cpu);
        name_store_list(names, machine_thread(names->machine, record->pid, record->tid),
                        &flight->events->events.items[record->event].attr, record, &flight->places);
    }
    struct entry entry = {.type = record->type,
                          .places = (u32)flight->places.count,
                          .intervals = list ? (u32)list->count : 0,
                          .pid = record->pid,
                          .tid = record->tid,
                          .time = record->time};
    buffer_fill(queue, 0, sizeof(entry));
    buffer_put(queue, flight->places.items, entry.places * sizeof(struct listed_place));
    if (list && list->count) {
        buffer_put(queue, &list->cause, sizeof(struct wait_cause));
        buffer_put(queue, list->items, list->count * sizeof(struct interval));
    }
    size_t before = queue->count;
    put_bytes(flight, record);
    entry.bytes = (u32)(queue->count - before);
    memcpy(queue->items + start, &entry, sizeof(entry));
    flight->size += weight_of(&entry);
}

void flight_buffer_add(struct flight_buffer *flight, struct name_store *names,
                       struct record *record)
{
    if (record->type == RECORD_CMDLINE)
        add_line(flight, record);
    else
        add_entry(flight, names, record);
    make_room(flight);
}

/* Intervals come late, and may reach back to samples that are gone. Returns whether any is left. */
static bool clip(struct flight_buffer *flight, struct record *record, struct interval_list *list)
{
    flight->clipped.count = 0;
    vec_each (interval, list) {
        struct interval part = interval_clip(*interval, flight->cut_time, UINT64_MAX);
        if (part.time)
            vec_push(&flight->clipped, part);
    }
    list->items = flight->clipped.items;
    list->count = flight->clipped.count;
    if (record->type == RECORD_INTERVALS)
        record->intervals = *list;
    else
        record->sample.period = interval_list_time(list);
    return list->count != 0;
}

void flight_buffer_empty(struct flight_buffer *flight, struct name_store *names,
                         const struct record_sink *sink)
{
    struct record record;
    struct interval_list list;
    introduce_machine(&flight->past, flight->cut_time, sink);
    take_lines(flight, UINT64_MAX, sink);
    while (flight->head < flight->queue.count) {
        const struct entry *entry = take_oldest(flight, &record, &list);
        if (list.count && flight->cut_time && !clip(flight, &record, &list))
            continue;
        if (record.type == PERF_RECORD_SAMPLE)
            name_store_note_listed(names, &record, places_of(entry), entry->places);
        record_sink_add(sink, &record);
    }
}

void flight_buffer_init(struct flight_buffer *flight, const struct evlist *events, u64 size_a_cpu)
{
    *flight = (struct flight_buffer){.events = events, .size_a_cpu = size_a_cpu};
}

void flight_buffer_deinit(struct flight_buffer *flight)
{
    vec_deinit(&flight->has_sampled);
    buffer_deinit(&flight->queue);
    vec_each (line, &flight->lines)
        free(line->text);
    vec_deinit(&flight->lines);
    machine_deinit(&flight->past);
    vec_deinit(&flight->places);
    vec_deinit(&flight->clipped);
}
