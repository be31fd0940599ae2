#include "analysis/causes/queues.h"

/* Past so many steps, the stretches that were walked stand for the rest. */
#define MOST_STEPS 400000

struct stretch_to_walk {
    u64 order;
    struct wait_ref wait;
    u64 from;
    double waited;
};

typedef VEC(struct stretch_to_walk) stretch_list;

struct change {
    u64 time;
    double queue;
};

static int compare_waits(const void *left, const void *right)
{
    const struct queued_wait *a = left, *b = right;
    return a->lock != b->lock ? COMPARE(a->lock, b->lock) : COMPARE(a->wait.end, b->wait.end);
}

static void add_stretch(stretch_list *stretches, struct wait_ref wait, u64 from, double waited)
{
    if (from < wait.end && waited > 0)
        vec_push(stretches, (struct stretch_to_walk){hash_mix(hash_mix(0, wait.end), wait.life),
                                                     wait, from, waited});
}

/* The waits are of one lock, in order of their ends. */
static void divide_queue(const struct history *history, const struct queued_wait *waits,
                         size_t count, stretch_list *stretches)
{
    VEC(struct change) changes = {0};
    for (size_t i = 0; i < count; i++) {
        const struct life_segment *wait = wait_at(history, waits[i].wait);
        double density = (double)wait->time / (double)(wait->end - wait->start);
        vec_push(&changes, (struct change){wait->start, density});
        vec_push(&changes, (struct change){wait->end, -density});
    }
    vec_sort(&changes, compare_u64);
    double queue = 0;
    u64 time = 0;
    for (size_t i = 0, next = 0; i < count; i++) {
        double waited = 0;
        u64 from = waits[i].wait.end;
        for (; next < changes.count && changes.items[next].time <= waits[i].wait.end; next++) {
            from = queue > 1e-9 ? MIN(from, time) : from;
            waited += queue > 1e-9 ? queue * (double)(changes.items[next].time - time) : 0;
            time = changes.items[next].time;
            queue += changes.items[next].queue;
        }
        add_stretch(stretches, waits[i].wait, MAX(from, wait_at(history, waits[i].wait)->start),
                    waited);
    }
    vec_deinit(&changes);
}

static void list_stretches(const struct history *history, queued_waits *waits,
                           stretch_list *stretches)
{
    vec_sort(waits, compare_waits);
    for (size_t first = 0, next; first < waits->count; first = next) {
        const struct queued_wait *own = &waits->items[first];
        for (next = first + 1;
             own->lock && next < waits->count && waits->items[next].lock == own->lock;)
            next++;
        const struct life_segment *wait = wait_at(history, own->wait);
        if (next - first > 1)
            divide_queue(history, own, next - first, stretches);
        else
            add_stretch(stretches, own->wait, wait->start, (double)wait->time);
    }
}

void queues_walk(struct walk *walk, queued_waits *waits)
{
    stretch_list stretches = {0};
    double all = 0, walked = 0;
    u64 last_step = walk->steps + MOST_STEPS;
    list_stretches(walk->history, waits, &stretches);
    vec_sort(&stretches, compare_u64);
    vec_each (stretch, &stretches) {
        all += stretch->waited;
        if (walk->steps > last_step)
            continue;
        walked += stretch->waited;
        walk_from_wait(walk, stretch->wait, stretch->from,
                       stretch->waited / (double)(stretch->wait.end - stretch->from));
    }
    if (walked < all)
        walk_scale(walk, all / walked);
    vec_deinit(&stretches);
}
