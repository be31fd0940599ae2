/*
 * One CPU's ring buffer. It belongs to a dummy event on ferv itself, into which the real events
 * are redirected, so that it outlives any thread that is being measured.
 */
#pragma once

#include "base/buffer.h"
#include "event/abi.h"

enum ring_kind {
    RING_SAMPLES,
    RING_SWITCH_STACKS, /* samples at switches, where they do not share that of the others */
    RING_SWITCHES,
    RING_PROBES, /* the hits of those that time calls */
    RING_SIDE_BAND,
    RING_DOORBELL, /* it is never read: the kernel writes over it, and wakes whoever polls it */
    RING_KINDS,
};

struct ring {
    int fd;
    i32 cpu;
    enum ring_kind kind;
    struct perf_event_mmap_page *control;
    const u8 *data;
    u64 size;
    u64 head, tail;
    bool was_full; /* at some time, a record may not have fitted */
};

/* `size` is a power of two pages. The reader wakes at each `watermark` bytes. Returns an errno. */
int ring_open(struct ring *ring, u64 size, u32 watermark);
void ring_close(struct ring *ring);

/* While it is paused, the kernel drops all that is meant for it. */
void ring_pause(const struct ring *ring, bool is_paused);

static inline bool ring_has_news(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) != ring->tail;
}

/* Between these two, ring_peek() yields what had been written at the first. */
void ring_begin(struct ring *ring);
/* Returns the least room that the kernel has had since the last time. */
u64 ring_end(struct ring *ring);

/* The next record, or NULL. One that wraps is put together in `scratch`. */
const u8 *ring_peek(const struct ring *ring, buffer *scratch);

static inline void ring_skip(struct ring *ring, u16 size)
{
    ring->tail += size;
}
