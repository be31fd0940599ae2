#include "capture/perf/ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "base/file.h"
#include "capture/permits.h"
#include "event/record.h"

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int ring_open(struct ring *ring, u64 size, u32 watermark)
{
    struct perf_event_attr attr = event_dummy();
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.watermark = 1;
    attr.wakeup_watermark = watermark;
    if ((ring->fd = event_open(&attr, 0, ring->cpu, -1, 0)) < 0)
        return errno;
    int protection = ring->kind == RING_DOORBELL ? PROT_READ : PROT_READ | PROT_WRITE;
    u8 *memory = mmap(NULL, page_size() + size, protection, MAP_SHARED, ring->fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    ring->control = (struct perf_event_mmap_page *)memory;
    ring->data = memory + page_size();
    ring->size = size;
    return 0;
}

void ring_close(struct ring *ring)
{
    if (ring->control)
        munmap(TAKE(ring->control), page_size() + ring->size);
    fd_close(&ring->fd);
}

void ring_pause(const struct ring *ring, bool is_paused)
{
    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, is_paused);
}

void ring_begin(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

u64 ring_end(struct ring *ring)
{
    u64 old_tail = __atomic_exchange_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
    u64 used = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - old_tail;
    ring->was_full |= used + MIN(UINT16_MAX, ring->size / 2) >= ring->size;
    return ring->size - MIN(used, ring->size);
}

const u8 *ring_peek(const struct ring *ring, buffer *scratch)
{
    if (ring->tail == ring->head)
        return NULL;
    size_t at = ring->tail & (ring->size - 1), size = record_size(ring->data + at, false);
    if (at + size <= ring->size)
        return ring->data + at;
    scratch->count = 0;
    buffer_put(scratch, ring->data + at, ring->size - at);
    buffer_put(scratch, ring->data, size - (ring->size - at));
    return scratch->items;
}
