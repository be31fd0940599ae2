/*
 * Time off the CPU is an event like any other, whose period is nanoseconds. Why a thread waited is
 * the leaf of the sample's stack: a made-up function, which a KSYMBOL record names.
 */
#pragma once

#include "event/evlist.h"

#define WAITING_EVENT "offcpu-time"
#define WALL_EVENT "wall-time" /* what a reader makes of that and the time on a CPU */
#define WAITING_MODULE "[waiting]"

/* Where the made-up functions lie. No real code has such addresses. */
#define WAIT_LABELS_START UINT64_C(0x7ff0000000000000)
#define WAIT_LABEL_SIZE 16

#define LABEL_RUNNABLE "[runnable]"
#define LABEL_BLOCKED "[blocked]"
#define LABEL_TOO_SHORT "[blocked: too short to catch a stack]"
#define LABEL_PAGE_FAULT "[blocked on a page fault]"
/* Then the call's name, any of the details below, and a bracket. */
#define LABEL_IN_CALL "[blocked in "
#define DETAIL_JOIN ": join"
#define DETAIL_SLEEP ": sleep"
#define DETAIL_ESTIMATE ", short waits"

static inline bool address_is_wait_label(u64 address)
{
    return address >> 32 == WAIT_LABELS_START >> 32;
}

/* perf's off-CPU samples have this type too. */
static inline bool event_is_waiting(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && strcmp(event->name, WAITING_EVENT) == 0;
}
