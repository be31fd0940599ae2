#include "capture/process/memory_cache.h"

#include <sys/uio.h>

#include "capture/process/process_memory.h"

#define BLOCK_SIZE 512    /* it divides a page */
#define MOST_PLANNED 1024 /* as many pieces as one call takes */
#define OLDEST 8

static u8 *bytes_of(const struct memory_cache *cache, size_t index)
{
    return cache->bytes.items + index * BLOCK_SIZE;
}

static size_t add_block(struct memory_cache *cache, u64 address)
{
    vec_push(&cache->blocks, (struct cached_block){.address = address});
    buffer_append(&cache->bytes, BLOCK_SIZE);
    idmap_set(&cache->places, address, (void *)cache->blocks.count);
    return cache->blocks.count - 1;
}

static size_t read_cached(void *context, u64 address, u8 *bytes, size_t size)
{
    struct memory_cache *cache = context;
    size_t done = 0;
    while (done < size) {
        u64 skip = (address + done) % BLOCK_SIZE, start = address + done - skip;
        size_t place = (size_t)idmap_get(&cache->places, start);
        size_t index = place ? place - 1 : add_block(cache, start);
        struct cached_block *block = &cache->blocks.items[index];
        if (!block->is_read && !block->is_touched)
            block->is_read = process_memory_read(cache->tid, start, bytes_of(cache, index),
                                                 BLOCK_SIZE) == BLOCK_SIZE;
        if (!block->is_touched && block->is_read)
            vec_push(&cache->touched, (u32)index);
        block->is_touched = true;
        if (!block->is_read)
            break;
        size_t part = MIN(size - done, BLOCK_SIZE - skip);
        memcpy(bytes + done, bytes_of(cache, index) + skip, part);
        done += part;
    }
    return done;
}

/* Neighbours are one piece, which is fetched where the first of them is wanted. */
static size_t lay_out(struct memory_cache *cache, const memory_plan *plan, struct iovec *pieces)
{
    memory_plan sorted = {0};
    size_t count = 0;
    vec_each (block, plan)
        vec_push(&sorted, *block);
    if (!sorted.items)
        return 0;
    vec_sort(&sorted, compare_u64);
    vec_each (block, plan) {
        if (idmap_get(&cache->places, block->address))
            continue;
        const struct wanted_block *next =
            sorted.items + vec_count_up_to(&sorted, address, block->address) - 1;
        while (next > sorted.items && next[-1].address + BLOCK_SIZE == next->address)
            next--;
        u64 start = next->address, end = start;
        for (; next <= vec_last(&sorted) && next->address == end; next++, end += BLOCK_SIZE)
            add_block(cache, end);
        pieces[count++] = (struct iovec){(void *)start, end - start};
    }
    vec_deinit(&sorted);
    return count;
}

struct code_reader memory_cache_begin(struct memory_cache *cache, i32 tid, const memory_plan *plan)
{
    struct iovec pieces[MOST_PLANNED];
    vec_each (block, &cache->blocks)
        idmap_remove(&cache->places, block->address);
    cache->tid = tid;
    cache->blocks.count = cache->bytes.count = cache->touched.count = 0;
    size_t count = lay_out(cache, plan, pieces);
    struct iovec here = {cache->bytes.items, cache->bytes.count};
    ssize_t done = count ? process_vm_readv(tid, &here, 1, pieces, count, 0) : 0;
    for (ssize_t i = 0; i < done / BLOCK_SIZE; i++)
        cache->blocks.items[i].is_read = true;
    return (struct code_reader){read_cached, cache};
}

void memory_cache_end(struct memory_cache *cache, memory_plan *plan)
{
    memory_plan next = {0};
    vec_each (index, &cache->touched)
        if (next.count < MOST_PLANNED)
            vec_push(&next, (struct wanted_block){cache->blocks.items[*index].address, 0});
    vec_each (old, plan) {
        const struct cached_block *block =
            &cache->blocks.items[(size_t)idmap_get(&cache->places, old->address) - 1];
        if (block->is_read && !block->is_touched && old->age < OLDEST && next.count < MOST_PLANNED)
            vec_push(&next, (struct wanted_block){old->address, old->age + 1});
    }
    vec_deinit(plan);
    *plan = next;
}

void memory_cache_deinit(struct memory_cache *cache)
{
    vec_deinit(&cache->blocks);
    buffer_deinit(&cache->bytes);
    idmap_deinit(&cache->places);
    vec_deinit(&cache->touched);
}
