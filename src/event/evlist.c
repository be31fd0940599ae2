#include "event/evlist.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "event/heap.h"
#include "event/names.h"
#include "event/waiting.h"

struct event *evlist_add(struct evlist *list, const struct perf_event_attr *attr, const char *name)
{
    struct event event = {.attr = *attr, .name = name ? xstrdup(name) : event_name_of(attr)};
    event.stem = strlen(event.name);
    event.scale = 1;
    vec_push(&list->events, event);
    return vec_last(&list->events);
}

void evlist_add_id(struct evlist *list, u32 event, u64 id)
{
    vec_push(&list->events.items[event].ids, id);
    table_get(&list->ids, id)->event = event;
}

void evlist_name_pmu(struct evlist *list, u32 type, const char *name)
{
    struct pmu_name pmu = {.type = type};
    vec_each (known, &list->pmu_names)
        if (known->type == type)
            return;
    snprintf(pmu.name, sizeof(pmu.name), "%s", name);
    if (list->pmu_names.count < MOST_CORE_KINDS)
        vec_push(&list->pmu_names, pmu);
}

static void event_deinit(struct event *event)
{
    free(event->name);
    free(event->whole);
    free(event->filter);
    free(event->tracepoint);
    if (event->part) {
        free(event->part->pmu);
        free(event->part->name);
        free(event->part->recorded_name);
        free(event->part);
    }
    if (event->guard) { /* it ends once the probe is gone */
        shutdown(event->guard, SHUT_WR);
        TEMP_FAILURE_RETRY(recv(event->guard, &(char){0}, 1, 0));
        close(event->guard);
    }
    vec_deinit(&event->ids);
    vec_deinit(&event->cpus);
}

void evlist_remove(struct evlist *list, size_t index)
{
    event_deinit(&list->events.items[index]);
    vec_remove(&list->events, index, 1);
}

void evlist_repeat(struct evlist *list, size_t index)
{
    vec_insert(&list->events, index, list->events.items[index]);
    struct event *event = &list->events.items[index];
    event[1].name = xstrdup(event->name);
    event[1].filter = event->filter ? xstrdup(event->filter) : NULL;
}

struct event *evlist_find_id(const struct evlist *list, u64 id)
{
    const struct event_id *entry = table_find(&list->ids, id);
    return entry ? &list->events.items[entry->event] : NULL;
}

size_t evlist_family_end(const struct evlist *list, size_t first)
{
    const struct event *events = list->events.items, *head = &events[first];
    size_t end = first + 1;
    while (
        end < list->events.count && head->whole && events[end].whole &&
        text_equal(events[end].whole, head->whole) &&
        !(events[end].attr.type == head->attr.type && events[end].attr.config == head->attr.config))
        end++;
    return end;
}

u32 evlist_leader(const struct evlist *list, u32 event)
{
    u32 group = list->events.items[event].group, leader = 0;
    while (group && list->events.items[leader].group != group)
        leader++;
    return group ? leader : event;
}

void evlist_deinit(struct evlist *list)
{
    vec_each (event, &list->events)
        event_deinit(event);
    vec_deinit(&list->events);
    table_deinit(&list->ids);
    table_deinit(&list->totals);
    vec_deinit(&list->pmu_names);
}

bool event_name_is_probe(const char *name)
{
    const char *colon =
        text_starts(name, PROBE_PREFIX) ? strchr(name + strlen(PROBE_PREFIX), ':') : NULL;
    return colon && colon[1];
}

bool event_is_called(const struct event *event, const char *name)
{
    return text_equal(event->name, name) || (event->whole && text_equal(event->whole, name)) ||
           (event->was_refused_kernel && strlen(name) == event->stem &&
            text_starts(event->name, name));
}

void event_rename(struct event *event, char *name)
{
    free(event->name);
    event->name = name;
    event->stem = MIN(event->stem, strlen(name));
}

bool event_runs_on(const struct event *event, i32 cpu)
{
    return !event->cpus.count || i32_vec_contains(&event->cpus, cpu);
}

bool event_counts_time(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

enum weight_unit event_unit(const struct event *event)
{
    static const char *const heap_events[] = HEAP_EVENT_NAMES;
    array_each (name, heap_events)
        if (text_equal(event->name, *name) && name - heap_events != HEAP_COUNT)
            return UNIT_BYTES;
    return event_counts_time(&event->attr) || event_is_waiting(event) ||
                   text_equal(event->name, WALL_EVENT) || text_equal(event->name, PATH_EVENT)
               ? UNIT_TIME
               : UNIT_COUNT;
}

bool event_is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

bool event_is_hardware(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
           attr->type != PERF_TYPE_BREAKPOINT;
}

u32 event_pmu_type(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE
               ? (u32)(attr->config >> CONFIG_PMU_SHIFT)
               : attr->type;
}

bool event_copies_stack(const struct perf_event_attr *attr)
{
    return (attr->sample_type & PERF_SAMPLE_REGS_USER) &&
           (attr->sample_type & PERF_SAMPLE_STACK_USER);
}

bool event_has_lbr_stack(const struct perf_event_attr *attr)
{
    return (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
           (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}
