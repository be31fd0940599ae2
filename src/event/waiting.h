/*
 * Time off the CPU is an event like any other, whose period is nanoseconds. The leaf of its stack
 * is a label: a made-up function, whose address spells out the state and the cause. Its name, which
 * a KSYMBOL record gives, is only for people.
 */
#pragma once

#include "event/evlist.h"
#include "event/thread_time.h"

#define WAITING_EVENT "offcpu-time"
#define WALL_EVENT "wall-time"     /* what a reader makes of that and the time on a CPU */
#define PATH_EVENT "critical-path" /* the part of that which the end waited for */
#define WAITING_MODULE "[waiting]"

/* Where the made-up functions lie. No real code has such addresses. */
#define WAIT_LABELS_START UINT64_C(0x7ff0000000000000)
#define WAIT_LABEL_SIZE 16

struct wait_label {
    enum run_state state; /* STATE_RUNNING is for CPU time that no sample saw */
    enum cause_kind kind;
    const struct syscall *call; /* may be NULL */
    bool is_estimate;           /* short waits, of which a few were seen by chance */
    struct futex_traits futex;
};

/* A label as a number, which is never 0. Labels that have the same name have the same code. */
u32 wait_label_code(struct wait_label label);
/* For 0, or a code that makes no sense, a wait whose cause is unknown. */
struct wait_label wait_label_of_code(u32 code);
/* The caller frees. */
char *wait_label_name(struct wait_label label);

u64 wait_label_address(struct wait_label label);
/* 0 for any other address, and for the labels of format 1, which were merely numbered. */
u32 wait_code_at(u64 address);

static inline bool address_is_wait_label(u64 address)
{
    return address >> 32 == WAIT_LABELS_START >> 32;
}

/* perf's off-CPU samples have this type too. */
static inline bool event_is_waiting(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && strcmp(event->name, WAITING_EVENT) == 0;
}
