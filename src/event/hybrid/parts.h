/*
 * On a hybrid CPU one event is opened once for each kind of core. Merging finds those parts again,
 * from names and attrs alone, and lets the first stand for them all:
 *
 *     0  cpu_atom/cycles/P        0  cycles:P      the samples of 0 and 1
 *     1  cpu_core/cycles/P   ->   1  (not shown)
 *     2  page-faults              2  page-faults
 *
 * No event changes its number or its attr, so records decode as before.
 */
#pragma once

#include "event/evlist.h"

#define NO_EVENT UINT32_MAX

void evlist_merge_parts(struct evlist *list);
/* Makes each part an event of its own again. It still knows its PMU. */
void evlist_split_parts(struct evlist *list);

/* The event that a sample of this one counts toward. */
static inline u32 evlist_whole_of(const struct evlist *list, u32 event)
{
    const struct event_part *part = list->events.items[event].part;
    return part ? part->first->event : event;
}

static inline bool event_is_merged(const struct event *event)
{
    return event->part && event->part->first->next;
}

/* Whether another event stands for it. */
static inline bool event_is_absorbed(const struct event *event)
{
    return event->part && event->part->first != event->part;
}

/* Whether a view of all events has a place for it. */
static inline bool event_is_shown(const struct event *event)
{
    return !event_is_absorbed(event) && !event->is_left_out;
}

/* As perf knows it. */
static inline const char *event_recorded_name(const struct event *event)
{
    return event->part ? event->part->recorded_name : event->name;
}

/* Whether its samples are known to leave out some kind of core. */
bool event_is_of_one_kind(const struct event *event);
/* Of its least precise part. */
unsigned evlist_precision_of(const struct evlist *list, u32 event);
/* For two recordings' events, of which at least one has a `part`. Privilege is not compared. */
bool parts_measure_the_same(const struct event *a, const struct event *b);

/*
 * The event that a user means by `name`, which may leave out its modifiers and terms; or NO_EVENT.
 * `*is_part` tells whether it means only that event's own part.
 */
u32 evlist_find_name(const struct evlist *list, const char *name, bool *is_part);
