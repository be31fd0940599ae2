#include "capture/heap/live_heap.h"

#include "base/alloc.h"
#include "base/clock.h"

#define FIRST_STEP (50 * MICROSECOND)

struct block {
    u64 bytes;
    u32 site;
};

struct live_site *live_heap_site(struct live_heap *heap, u32 number)
{
    vec_extend_to(&heap->sites, (size_t)number + 1);
    struct live_site *site = &heap->sites.items[number];
    site->at_peak = site->peak_number == heap->peak_number ? site->at_peak : site->live;
    site->peak_number = heap->peak_number;
    return site;
}

/* Brings the history up to `time`. */
static void live_heap_advance(struct live_heap *heap, u64 time)
{
    struct heap_history *history = &heap->history;
    if (!history->step)
        *history = (struct heap_history){.start = time, .step = FIRST_STEP};
    while (history->start + history->count * history->step <= time) {
        if (history->count == HISTORY_SIZE) {
            for (size_t i = 0; i < HISTORY_SIZE / 2; i++)
                history->most[i] = MAX(history->most[2 * i], history->most[2 * i + 1]);
            history->count /= 2;
            history->step *= 2;
        }
        history->most[history->count++] = heap->live;
    }
}

void live_heap_add(struct live_heap *heap, struct idmap *blocks, u64 address, u32 site, u64 bytes,
                   u64 time)
{
    live_heap_remove(heap, blocks, address,
                     time); /* in case it was freed behind the library's back */
    idmap_set(blocks, address, xclone(&(struct block){bytes, site}, sizeof(struct block)));
    live_heap_site(heap, site)->live += bytes;
    heap->live += bytes;
    heap->peak_number += heap->live > heap->peak;
    heap->peak = MAX(heap->peak, heap->live);
    u64 *most = &heap->history.most[heap->history.count - 1];
    *most = MAX(*most, heap->live);
}

static void release(struct live_heap *heap, struct block *block)
{
    live_heap_site(heap, block->site)->live -= block->bytes;
    heap->live -= block->bytes;
    free(block);
}

void live_heap_remove(struct live_heap *heap, struct idmap *blocks, u64 address, u64 time)
{
    struct block *block = idmap_get(blocks, address);
    live_heap_advance(heap, time);
    idmap_remove(blocks, address);
    if (block)
        release(heap, block);
}

void live_heap_end_process(struct live_heap *heap, struct idmap *blocks, u64 time)
{
    size_t position = 0;
    live_heap_advance(heap, time);
    for (struct block *block; (block = idmap_next(blocks, &position)); release(heap, block))
        live_heap_site(heap, block->site)->at_exit += block->bytes;
    idmap_deinit(blocks);
}
