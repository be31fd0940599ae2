#include "capture/heap/live_heap.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"

#define FIRST_STEP (50 * MICROSECOND)

struct block {
    struct estimate bytes;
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

/* What the samples show beyond two standard errors. */
static u64 surely_sampled(const struct live_heap *heap)
{
    u64 doubt = (u64)(2 * sqrt(MAX(heap->sampled.variance, 0)));
    return heap->sampled.value - MIN(doubt, heap->sampled.value);
}

static u64 plotted(const struct live_heap *heap)
{
    return heap->exact + (surely_sampled(heap) ? heap->sampled.value : 0);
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
        history->most[history->count++] = plotted(heap);
    }
}

static void raise_history(struct live_heap *heap, u64 bytes)
{
    u64 *most = &heap->history.most[heap->history.count - 1];
    *most = MAX(*most, bytes);
}

static void set_peak(struct live_heap *heap)
{
    heap->peak_number++;
    heap->peak = heap->exact + heap->sampled.value;
    heap->sure_at_peak = MAX(heap->sure_at_peak, heap->exact + surely_sampled(heap));
    raise_history(heap, heap->peak);
}

void live_heap_add(struct live_heap *heap, struct idmap *blocks, u64 address, u32 site,
                   struct estimate bytes, u64 time)
{
    /* In case it was freed behind the library's back. */
    live_heap_remove(heap, blocks, address, time);
    idmap_set(blocks, address, xclone(&(struct block){bytes, site}, sizeof(struct block)));
    estimate_add(&live_heap_site(heap, site)->live, bytes);
    if (bytes.variance)
        estimate_add(&heap->sampled, bytes);
    else
        heap->exact += bytes.value;
    if (heap->exact + surely_sampled(heap) > heap->sure_at_peak)
        set_peak(heap);
    raise_history(heap, plotted(heap));
}

static void take_away(struct estimate *sum, struct estimate part)
{
    sum->value -= part.value;
    sum->variance = sum->value ? MAX(sum->variance - part.variance, 0) : 0;
}

static void release(struct live_heap *heap, struct block *block)
{
    take_away(&live_heap_site(heap, block->site)->live, block->bytes);
    if (block->bytes.variance)
        take_away(&heap->sampled, block->bytes);
    else
        heap->exact -= block->bytes.value;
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
    if (blocks->count && heap->exact + heap->sampled.value > heap->peak) /* no less than at exit */
        set_peak(heap);
    for (struct block *block; (block = idmap_next(blocks, &position)); release(heap, block))
        estimate_add(&live_heap_site(heap, block->site)->at_exit, block->bytes);
    idmap_deinit(blocks);
}

struct heap_history live_heap_history(const struct live_heap *heap)
{
    struct heap_history history = heap->history;
    array_each (most, history.most)
        *most = MIN(*most, heap->peak);
    return history;
}
