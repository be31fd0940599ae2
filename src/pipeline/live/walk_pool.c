#include "pipeline/live/walk_pool.h"

#include <pthread.h>
#include <stdatomic.h>

#include "pipeline/live/sample_memory.h"
#include "unwind/unwinder.h"

/* With more, the main thread's own part of each sample would keep them idle. */
#define MOST_HELPERS 7
#define WALKS_AT_ONCE 8

/* One thread's unwinder and results. */
struct hand {
    struct walk_pool *pool;
    pthread_t thread;
    struct unwinder *unwinder;
    buffer chains;
    walked_frame_vec frames;
};

struct result {
    const struct record *record;
    const struct hand *hand; /* NULL if it was not walked */
    u64 version;             /* of the process */
    size_t chain_start, chain_count, first_frame, frame_count;
    enum walk_end end;
    u64 read_lag;
};

struct walk_pool {
    struct hand *hands[1 + MOST_HELPERS]; /* the first is the main thread's */
    size_t hand_count, most_hands;
    const struct machine *machine;
    const struct coming_sample *samples;
    VEC(struct result) results;
    size_t next_result;
    _Atomic size_t next_sample;

    pthread_mutex_t lock; /* over all below */
    pthread_cond_t has_places, is_idle;
    size_t places; /* how many more helpers may join this round */
    size_t busy;
    bool is_ending;
};

static void walk_one(struct hand *hand, const struct coming_sample *coming, struct result *result)
{
    struct record record = *coming->record;
    const struct sample *sample = &record.sample;
    struct process *process = idmap_get(&hand->pool->machine->processes, (u32)record.pid);
    struct live_memory memory = sample_memory(&record, REACH_WHILE_FRESH);
    *result = (struct result){.record = coming->record};
    if (!process || !unwinder_try(hand->unwinder, coming->register_mask, process, &memory, &record))
        return;
    *result = (struct result){coming->record,          hand,
                              process->version,        hand->chains.count,
                              sample->callchain.count, hand->frames.count,
                              sample->frames.count,    sample->walk_end,
                              sample->read_lag};
    buffer_put(&hand->chains, sample->callchain.bytes, sample->callchain.count * sizeof(u64));
    vec_reserve(&hand->frames, sample->frames.count);
    for (size_t i = 0; i < sample->frames.count; i++)
        hand->frames.items[hand->frames.count++] = sample->frames.items[i];
}

static void walk_some(struct hand *hand)
{
    struct walk_pool *pool = hand->pool;
    size_t count = pool->results.count;
    for (size_t first; (first = atomic_fetch_add(&pool->next_sample, WALKS_AT_ONCE)) < count;)
        for (size_t i = first; i < MIN(first + WALKS_AT_ONCE, count); i++)
            walk_one(hand, &pool->samples[i], &pool->results.items[i]);
}

static void *help_walk(void *argument)
{
    struct hand *hand = argument;
    struct walk_pool *pool = hand->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_ending) {
        if (!pool->places) {
            pthread_cond_wait(&pool->has_places, &pool->lock);
            continue;
        }
        pool->places--;
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        walk_some(hand);
        pthread_mutex_lock(&pool->lock);
        pool->places = 0;
        if (!--pool->busy)
            pthread_cond_signal(&pool->is_idle);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static struct hand *hand_create(struct walk_pool *pool)
{
    struct hand hand = {.pool = pool, .unwinder = unwinder_create_borrower()};
    return xclone(&hand, sizeof(hand));
}

static void hand_destroy(struct hand *hand)
{
    unwinder_destroy(hand->unwinder);
    buffer_deinit(&hand->chains);
    vec_deinit(&hand->frames);
    free(hand);
}

static void add_helpers(struct walk_pool *pool, size_t wanted)
{
    while (pool->hand_count < MIN(1 + wanted, pool->most_hands)) {
        struct hand *hand = hand_create(pool);
        if (pthread_create(&hand->thread, NULL, help_walk, hand) == 0) {
            pool->hands[pool->hand_count++] = hand;
        } else {
            hand_destroy(hand);
            pool->most_hands = pool->hand_count;
        }
    }
}

struct walk_pool *walk_pool_create(void)
{
    struct walk_pool *pool = xzalloc(1, sizeof(*pool));
    pool->hands[pool->hand_count++] = hand_create(pool);
    pool->most_hands = 1 + (size_t)MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN) / 2, 1), MOST_HELPERS);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_places, NULL);
    pthread_cond_init(&pool->is_idle, NULL);
    return pool;
}

void walk_pool_destroy(struct walk_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_ending = true;
    pthread_cond_broadcast(&pool->has_places);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->hand_count; i++) {
        if (i)
            pthread_join(pool->hands[i]->thread, NULL);
        hand_destroy(pool->hands[i]);
    }
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->has_places);
    pthread_cond_destroy(&pool->is_idle);
    vec_deinit(&pool->results);
    free(pool);
}

/* A helper that the scheduler has not yet run is not waited for. */
static void walk_all(struct walk_pool *pool, size_t helpers)
{
    pthread_mutex_lock(&pool->lock);
    pool->places = helpers;
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < helpers; i++)
        pthread_cond_signal(&pool->has_places);
    walk_some(pool->hands[0]);
    pthread_mutex_lock(&pool->lock);
    pool->places = 0;
    while (pool->busy)
        pthread_cond_wait(&pool->is_idle, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void walk_pool_run(struct walk_pool *pool, const struct unwinder *unwinder,
                   const struct machine *machine, const struct coming_sample *samples, size_t count)
{
    size_t wanted = count / WALKS_WORTH_SHARING;
    pool->results.count = pool->next_result = 0;
    if (!wanted)
        return;
    add_helpers(pool, wanted);
    for (size_t i = 0; i < pool->hand_count; i++) {
        unwinder_lend(unwinder, pool->hands[i]->unwinder);
        pool->hands[i]->chains.count = pool->hands[i]->frames.count = 0;
    }
    vec_reserve(&pool->results, count);
    pool->results.count = count;
    pool->machine = machine;
    pool->samples = samples;
    pool->next_sample = 0;
    walk_all(pool, MIN(wanted, pool->hand_count - 1));
}

bool walk_pool_take(struct walk_pool *pool, const struct process *process, struct record *record)
{
    size_t at = pool->next_result;
    while (at < pool->results.count && pool->results.items[at].record != record)
        at++;
    if (at == pool->results.count)
        return false;
    pool->next_result = at + 1;
    const struct result *result = &pool->results.items[at];
    if (!result->hand || result->version != process->version)
        return false;
    const struct hand *hand = result->hand;
    record->sample.walk_end = result->end;
    record->sample.read_lag = result->read_lag;
    record->sample.callchain =
        (struct words){hand->chains.items + result->chain_start, result->chain_count, false};
    record->sample.frames =
        (struct walked_frames){hand->frames.items + result->first_frame, result->frame_count};
    return true;
}
