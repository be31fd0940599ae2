/*
 * Waits in groups: by what they wait on, and by the frame that tells them apart from others. Each
 * group is judged idle if its threads only wait there for work.
 */
#pragma once

#include "analysis/causes/wakers.h"
#include "analysis/waits/wait_kinds.h"

#define NO_PLACE UINT32_MAX

struct place {
    struct {
        u32 function; /* of `site`, or NO_FRAME */
        u16 kind;     /* an `enum wait_kind` */
        u16 subject;  /* an `enum wait_subject` */
    } key;
    u32 site;   /* a frame, or NO_FRAME */
    u32 sample; /* one with its heaviest stack */
    const char *label;
    enum language language; /* these two as in `struct wait_story` */
    bool is_of_runtime;
    u64 time;
    u64 count; /* of those after which their threads went on */
    u32 threads, idle_threads;
    bool is_idle;
    bool awaits_client; /* or a task that never came */
};

enum wait_subject {
    ON_UNKNOWN,
    ON_CPU,
    ON_LOCK,
    ON_THREAD,
    ON_CHILD,
    ON_TIMER,
    ON_SOCKET,
    ON_PIPE,
    ON_DISK,
    ON_DEVICE,
    ON_EVENT,
    ON_MEMORY,
};

struct places {
    TABLE(struct place) all;
    u32 *by_sample;   /* NO_PLACE for samples of running */
    u32 idle_threads; /* that had next to nothing to do */
};

void places_init(struct places *places, const struct wakers *wakers, const struct profile *profile,
                 struct symbolizer *symbolizer);
void places_deinit(struct places *places);
/* Once it is settled which places are idle. */
void places_count_idle_threads(struct places *places, const struct history *history);

/* "socket"; NULL if unknown. */
const char *wait_subject_name(enum wait_subject subject);
