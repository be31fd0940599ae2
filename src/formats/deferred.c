#include "formats/deferred.h"

#define COOKIE_WORDS 2

bool deferred_hold(struct deferred_joiner *joiner, const struct record *sample, const u8 *bytes,
                   bool swap)
{
    struct words chain = sample->sample.callchain;
    if (chain.count < COOKIE_WORDS ||
        words_at(chain, chain.count - COOKIE_WORDS) != CONTEXT_USER_DEFERRED)
        return false;
    u64 cookie = words_at(chain, chain.count - 1);
    size_t size = record_size(bytes, swap);
    struct deferred_sample *held = xalloc(sizeof(*held) + size);
    held->next = idmap_get(&joiner->waiting, cookie);
    memcpy(held->bytes, bytes, size);
    idmap_set(&joiner->waiting, cookie, held);
    return true;
}

static void make_ready(struct deferred_joiner *joiner, struct deferred_sample *latest)
{
    while (latest) {
        struct deferred_sample *earlier = latest->next;
        latest->next = joiner->ready;
        joiner->ready = latest;
        latest = earlier;
    }
}

void deferred_supply(struct deferred_joiner *joiner, const struct record_deferred *stack)
{
    joiner->user_stack.count = 0;
    for (size_t i = 0; i < stack->callchain.count; i++)
        vec_push(&joiner->user_stack, words_at(stack->callchain, i));
    make_ready(joiner, idmap_get(&joiner->waiting, stack->cookie));
    idmap_remove(&joiner->waiting, stack->cookie);
}

bool deferred_give_up(struct deferred_joiner *joiner)
{
    size_t position = 0;
    for (struct deferred_sample *latest; (latest = idmap_next(&joiner->waiting, &position));)
        make_ready(joiner, latest);
    idmap_deinit(&joiner->waiting);
    joiner->user_stack.count = 0;
    return joiner->ready != NULL;
}

bool deferred_next(struct deferred_joiner *joiner, const struct evlist *events,
                   struct record *record)
{
    if (!joiner->ready)
        return false;
    free(joiner->current);
    joiner->current = joiner->ready;
    joiner->ready = joiner->ready->next;
    record_decode(events, joiner->current->bytes, record);
    joiner->chain.count = 0;
    for (size_t i = 0; i + COOKIE_WORDS < record->sample.callchain.count; i++)
        vec_push(&joiner->chain, words_at(record->sample.callchain, i));
    vec_push(&joiner->chain, PERF_CONTEXT_USER);
    vec_each (address, &joiner->user_stack)
        vec_push(&joiner->chain, *address);
    record->sample.callchain = words_of(&joiner->chain);
    if (!joiner->user_stack.count)
        record->sample.walk_end = WALK_CUT_STACK;
    return true;
}

void deferred_deinit(struct deferred_joiner *joiner)
{
    deferred_give_up(joiner);
    for (free(joiner->current); (joiner->current = joiner->ready); free(joiner->current))
        joiner->ready = joiner->ready->next;
    vec_deinit(&joiner->user_stack);
    vec_deinit(&joiner->chain);
}
