#include "capture/heap/live_heap.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"

#define FIRST_STEP (50 * MICROSECOND)
/* A correction takes so many samples, and a count that is within so many standard errors of theirs.
 */
#define LEAST_SAMPLES 20
#define MOST_ERRORS 4

struct block {
    struct estimate bytes;
    double stands_for;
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

/* What is exact, and what the samples show beyond two standard errors. */
static u64 surely(struct estimate live)
{
    u64 doubt = (u64)(2 * sqrt(live.variance));
    return live.value - MIN(doubt, live.sampled);
}

static u64 plotted(const struct live_heap *heap)
{
    u64 exact = heap->live.value - heap->live.sampled;
    return surely(heap->live) > exact ? heap->live.value : exact;
}

/* It keeps the old variance: with less, a rough estimate would too often displace a fine one. */
static struct estimate corrected(const struct live_heap *heap, i64 skipped)
{
    struct estimate live = heap->live;
    double variance = heap->skipped_variance, missing = (double)skipped - heap->skipped;
    if (skipped < 0 || variance < 1 || heap->skipped * heap->skipped < LEAST_SAMPLES * variance ||
        missing * missing > MOST_ERRORS * MOST_ERRORS * variance)
        return live;
    double slope = heap->covariance / variance;
    u64 sampled = (u64)MAX((double)live.sampled + slope * missing, 0);
    return (struct estimate){live.value - live.sampled + sampled, live.variance, sampled};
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

static void set_peak(struct live_heap *heap, struct estimate live)
{
    heap->peak_number++;
    heap->peak = live.value;
    heap->peak_scale = heap->live.sampled ? (double)live.sampled / (double)heap->live.sampled : 1;
    heap->sure_at_peak = MAX(heap->sure_at_peak, surely(live));
    raise_history(heap, heap->peak);
}

/* `sign` is 1 for a block that comes, and -1 for one that goes. */
static void count_skipped(struct live_heap *heap, const struct block *block, double sign)
{
    double skipped = sign * (block->stands_for - 1);
    heap->skipped += skipped;
    heap->skipped_variance += skipped * block->stands_for;
    heap->covariance += skipped * (double)block->bytes.value;
}

void live_heap_add(struct live_heap *heap, struct idmap *blocks, const struct live_sample *sample,
                   u64 time)
{
    struct block block = {sample->bytes, sample->stands_for, sample->site};
    /* In case it was freed behind the library's back. */
    live_heap_remove(heap, blocks, sample->address, time);
    idmap_set(blocks, sample->address, xclone(&block, sizeof(block)));
    estimate_add(&live_heap_site(heap, block.site)->live, block.bytes);
    estimate_add(&heap->live, block.bytes);
    count_skipped(heap, &block, 1);
    struct estimate live = corrected(heap, sample->skipped);
    if (surely(live) > heap->sure_at_peak)
        set_peak(heap, live);
    raise_history(heap, plotted(heap));
}

static void take_away(struct estimate *sum, struct estimate part)
{
    sum->value -= part.value;
    sum->sampled -= part.sampled;
    sum->variance = sum->sampled ? MAX(sum->variance - part.variance, 0) : 0;
}

static void release(struct live_heap *heap, struct block *block)
{
    take_away(&live_heap_site(heap, block->site)->live, block->bytes);
    take_away(&heap->live, block->bytes);
    count_skipped(heap, block, -1);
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
    if (blocks->count && heap->live.value > heap->peak) /* no less than at exit */
        set_peak(heap, heap->live);
    for (struct block *block; (block = idmap_next(blocks, &position)); release(heap, block))
        estimate_add(&live_heap_site(heap, block->site)->at_exit, block->bytes);
    idmap_deinit(blocks);
}

u64 live_heap_at_peak(const struct live_heap *heap, const struct live_site *site)
{
    struct estimate part = site->at_peak;
    return part.value - part.sampled + (u64)((double)part.sampled * heap->peak_scale);
}

struct heap_history live_heap_history(struct live_heap *heap)
{
    struct heap_history history = heap->history;
    u64 peak = 0;
    for (u32 number = 0; number < heap->sites.count; number++)
        peak += live_heap_at_peak(heap, live_heap_site(heap, number));
    array_each (most, history.most)
        *most = *most >= heap->peak ? peak : MIN(*most, peak);
    return history;
}
