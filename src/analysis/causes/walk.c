#include "analysis/causes/walk.h"

#include "analysis/causes/interpreter_lock.h"

#include <math.h>

#define MOST_HOPS 8
#define LONGEST_RING 32
#define MOST_WALKERS 256
#define LIGHTEST_PART 1e-3 /* of a walk */
#define BUSIER_BY 4        /* it is blocked for so many times less */
/* Samples that fall short of their running by more than these leave the rest unsampled. */
#define MOST_DEVIATIONS 3
#define MOST_SHORTFALL 0.05

/* The segments of a life that share a span. */
struct stretch_of_life {
    const struct life_segment *items;
    size_t count;
};

struct leg {
    struct walk *walk;
    u64 from;
    double weight;       /* of the whole walk */
    size_t first_walker; /* those before it are an outer walk's */
    unsigned depth;
};

void walk_init(struct walk *walk, const struct wakers *wakers)
{
    const struct history *history = wakers->history;
    *walk = (struct walk){.wakers = wakers,
                          .history = history,
                          .by_sample = xzalloc(history->samples.count + 1, sizeof(double)),
                          .by_life = xzalloc(history->lives.count + 1, sizeof(*walk->by_life))};
}

void walk_deinit(struct walk *walk)
{
    vec_deinit(&walk->walkers);
    vec_deinit(&walk->samples);
    vec_deinit(&walk->lives);
    free(walk->by_sample);
    free(walk->by_life);
}

static const struct life *life_at(const struct walk *walk, u32 life)
{
    return &walk->history->lives.items[life];
}

static void charge_sample(struct walk *walk, u32 sample, double time)
{
    if (time > 0 && !walk->by_sample[sample])
        vec_push(&walk->samples, sample);
    walk->by_sample[sample] += time;
}

static void charge_wait(struct walk *walk, const struct life_segment *wait, u64 from, u64 to,
                        double weight)
{
    double time = segment_time_within(wait, from, to) * weight;
    charge_sample(walk, wait->sample, time);
    if (walk->path && time >= 1)
        vec_push(
            &walk->path->pieces,
            (struct path_piece){
                wait->sample,
                {.start = from, .end = to, .time = (u64)time, .cpu = -1, .state = wait->state}});
}

/* It ran for `time` between `from` and `to`. */
static void charge_running(struct walk *walk, u32 id, u64 from, u64 to, double time, double weight)
{
    const struct life *life = life_at(walk, id);
    struct life_account *account = &walk->by_life[id];
    if (time * weight <= 0)
        return;
    if (!account->ran)
        vec_push(&walk->lives, id);
    account->ran += time * weight;
    for (size_t i = history_count_samples(walk->history, life, from); i < life->samples.count;
         i++) {
        const struct history_sample *sample = &walk->history->samples.items[life->samples.items[i]];
        if (sample->time > to)
            break;
        charge_sample(walk, life->samples.items[i], (double)sample->worth * weight);
        account->sampled += (double)sample->worth * weight;
        account->samples++;
        walk->steps++;
    }
}

static struct stretch_of_life stretch_before(const struct life *life, u64 time)
{
    size_t end = life_count_before(life, time), first = end;
    while (first && life->segments.items[first - 1].start == life->segments.items[end - 1].start)
        first--;
    return (struct stretch_of_life){end ? life->segments.items + first : NULL, end - first};
}

static double time_in_state(const struct life *life, enum run_state state, u64 from, u64 to)
{
    double time = 0;
    for (size_t i = life_count_before(life, to); i-- && life->segments.items[i].end > from;)
        if (life->segments.items[i].state == state)
            time += segment_time_within(&life->segments.items[i], from, to);
    return time;
}

/* When it last ran, up to the end of a wait; or that wait's start. */
static u64 time_of_waking(const struct history *history, const struct life *waker,
                          const struct life_segment *wait)
{
    bool is_held = segment_awaits_interpreter(history, wait);
    for (size_t i = life_count_before(waker, wait->end + history->blur);
         i-- && waker->segments.items[i].end > wait->start;)
        if (is_held ? segment_may_hold(history, &waker->segments.items[i])
                    : waker->segments.items[i].state == STATE_RUNNING)
            return MIN(waker->segments.items[i].end, wait->end);
    return wait->start;
}

/* Walkers are few, and nearly always one, so they are kept in order by insertion. */
static void go_to(const struct leg *leg, struct walker next)
{
    struct walk *walk = leg->walk;
    size_t place = walk->walkers.count;
    if (next.time <= leg->from)
        return;
    for (; place > leg->first_walker && walk->walkers.items[place - 1].time >= next.time; place--) {
        struct walker *other = &walk->walkers.items[place - 1];
        if (other->time == next.time && other->life == next.life) {
            other->weight += next.weight;
            other->hops = MAX(other->hops, next.hops);
            return;
        }
    }
    vec_insert(&walk->walkers, place, next);
}

static void cross(const struct leg *leg, struct walker at, u32 life, u64 time, double weight)
{
    go_to(leg, (struct walker){time, life, time == at.time ? at.hops + 1 : 0, weight});
}

static void run_leg(struct leg leg);

static size_t ways_on(const struct leg *leg, struct walker at, const struct life_segment *wait)
{
    if (at.hops >= MOST_HOPS)
        return 0;
    return at.weight < LIGHTEST_PART * leg->weight || leg->walk->walkers.count > MOST_WALKERS
               ? MIN(wait->waker_count, 1)
               : wait->waker_count;
}

static void note_crossing(struct walk *walk, const struct life_segment *wait, double time)
{
    walk->inferred += wait->is_inferred ? time : 0;
    walk->divided += wait->waker_count > 1 ? time : 0;
}

/* The time from its waker's last turn to its own is the wait's. */
// NOLINTNEXTLINE(misc-no-recursion): for waits that are an aside, at most MOST_HOPS deep
static void follow_wait(const struct leg *leg, struct walker at, const struct life_segment *wait)
{
    struct walk *walk = leg->walk;
    u64 start = MAX(wait->start, leg->from);
    size_t ways = ways_on(leg, at, wait);
    at.weight *= (double)wait->time / (double)(wait->end - wait->start) / (double)MAX(ways, 1);
    for (size_t i = 0; i < MAX(ways, 1); i++) {
        u32 waker = ways ? waker_of(walk->wakers, wait, i) : at.life;
        u64 woken = ways
                        ? MIN(MAX(time_of_waking(walk->history, life_at(walk, waker), wait), start),
                              at.time)
                        : start;
        charge_wait(walk, wait, woken, at.time,
                    at.weight * (double)(wait->end - wait->start) / (double)wait->time);
        note_crossing(walk, wait, (double)(woken - start) * at.weight);
        if (woken > start && wait->is_aside && leg->depth < MOST_HOPS) {
            struct leg aside = {walk, start, at.weight, walk->walkers.count, leg->depth + 1};
            cross(&aside, at, waker, woken, at.weight);
            run_leg(aside);
            woken = start;
        }
        cross(leg, at, woken > start ? waker : at.life, woken, at.weight);
    }
}

static bool is_crossed(const struct walk *walk, const struct life_segment *wait)
{
    return wait->state == STATE_BLOCKED && wait->waker_count &&
           !(walk->stops && walk->stops[wait->sample]);
}

/* Its longest wait there that has a waker, or NULL. */
static const struct life_segment *chief_wait(const struct walk *walk,
                                             struct stretch_of_life stretch)
{
    const struct life_segment *chief = NULL;
    vec_each (part, &stretch)
        chief = is_crossed(walk, part) && (!chief || part->time > chief->time) ? part : chief;
    return chief;
}

/* Charges up to `time` to the running of a waker, of its waker, and so on round. Returns how much.
 */
static double charge_ring(struct walk *walk, struct walker at, const struct life_segment *wait,
                          u64 from, double time)
{
    u32 ring[LONGEST_RING] = {at.life};
    double lent = 0;
    for (size_t count = 1; wait && lent < time && count < LONGEST_RING; count++, walk->steps++) {
        u32 waker = ring[count] = waker_of(walk->wakers, wait, 0);
        for (size_t i = 0; i < count; i++)
            if (ring[i] == waker)
                return lent;
        double ran = time_in_state(life_at(walk, waker), STATE_RUNNING, from, at.time);
        double part = MIN(ran, time - lent);
        charge_running(walk, waker, from, at.time, ran, ran > 0 ? at.weight * part / ran : 0);
        lent += part;
        wait = chief_wait(walk, stretch_before(life_at(walk, waker), at.time));
    }
    return lent;
}

/*
 * Where turns are too short to be told apart, the walk goes on in the busier thread. Threads that
 * take turns are all charged for their running.
 */
static void follow_mixture(const struct leg *leg, struct walker at, struct stretch_of_life stretch)
{
    struct walk *walk = leg->walk;
    u64 from = MAX(stretch.items->start, leg->from), to = at.time;
    const struct life_segment *chief = chief_wait(walk, stretch);
    double blocked = 0, lent = 0;
    vec_each (part, &stretch)
        blocked += part->state == STATE_BLOCKED ? segment_time_within(part, from, to) : 0;
    if (chief && at.hops < MOST_HOPS && blocked > 0) {
        u32 waker = waker_of(walk->wakers, chief, 0);
        double active = time_in_state(life_at(walk, waker), STATE_RUNNING, from, to) +
                        time_in_state(life_at(walk, waker), STATE_RUNNABLE, from, to);
        note_crossing(walk, chief, blocked * at.weight);
        if (!chief->is_aside && ((double)(to - from) - active) * BUSIER_BY < blocked) {
            cross(leg, at, waker, to, at.weight);
            return;
        }
        lent = charge_ring(walk, at, chief, from, blocked);
    }
    double left = (double)(to - from);
    vec_each (part, &stretch) {
        left -= segment_time_within(part, from, to);
        if (part->state == STATE_RUNNING)
            charge_running(walk, at.life, from, to, segment_time_within(part, from, to), at.weight);
        else
            charge_wait(walk, part, from, to,
                        at.weight *
                            (part->state == STATE_BLOCKED && lent ? 1 - lent / blocked : 1));
    }
    walk->unknown += MAX(left, 0) * at.weight;
    cross(leg, at, at.life, from, at.weight);
}

/* A thread's first moment goes back to the one that started it, even when no wait is crossed now.
 */
static void follow_gap(const struct leg *leg, struct walker at, u64 last_end)
{
    const struct life *life = life_at(leg->walk, at.life);
    bool is_born = life->creator != NO_LIFE && life->birth > last_end && at.hops < 2 * MOST_HOPS;
    u64 until = MAX(is_born ? MIN(life->birth, at.time) : last_end, leg->from);
    leg->walk->unknown += (double)(at.time - until) * at.weight;
    cross(leg, at, is_born ? life->creator : at.life, until, at.weight);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void step(const struct leg *leg, struct walker at)
{
    struct stretch_of_life stretch = stretch_before(life_at(leg->walk, at.life), at.time);
    u64 blocked = 0;
    vec_each (part, &stretch)
        blocked += is_crossed(leg->walk, part) ? part->time : 0;
    if (!stretch.count || stretch.items->end < at.time)
        follow_gap(leg, at, stretch.count ? stretch.items->end : 0);
    else if (blocked != stretch.items->end - stretch.items->start)
        follow_mixture(leg, at, stretch);
    else
        vec_each (wait, &stretch)
            if (is_crossed(leg->walk, wait))
                follow_wait(leg, at, wait);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void run_leg(struct leg leg)
{
    struct walk *walk = leg.walk;
    for (; walk->walkers.count > leg.first_walker; walk->steps++)
        step(&leg, walk->walkers.items[--walk->walkers.count]);
}

void walk_back(struct walk *walk, u32 life, u64 from, u64 to, double weight)
{
    struct leg leg = {walk, from, weight, 0, 0};
    go_to(&leg, (struct walker){to, life, 0, weight});
    run_leg(leg);
}

void walk_from_wait(struct walk *walk, struct wait_ref ref, u64 from, double weight)
{
    const struct life_segment *wait = wait_at(walk->history, ref);
    struct leg leg = {walk, from, weight, 0, 0};
    struct life_segment whole = *wait;
    whole.time = wait->end - wait->start;
    whole.is_aside = false;
    follow_wait(&leg, (struct walker){wait->end, ref.life, 0, weight}, &whole);
    run_leg(leg);
}

void walk_all_running(struct walk *walk, u32 life)
{
    charge_running(walk, life, 0, UINT64_MAX, (double)life_at(walk, life)->ran, 1);
}

void walk_scale(struct walk *walk, double factor)
{
    vec_each (id, &walk->samples)
        walk->by_sample[*id] *= factor;
    vec_each (id, &walk->lives) {
        walk->by_life[*id].ran *= factor;
        walk->by_life[*id].sampled *= factor;
    }
    walk->unknown *= factor;
    walk->inferred *= factor;
    walk->divided *= factor;
}

/* What its samples are multiplied by, so that they add up to its running. */
static double fit_of(const struct life_account *account)
{
    double margin = MAX(MOST_SHORTFALL * account->ran, MOST_DEVIATIONS * account->sampled /
                                                           sqrt((double)MAX(account->samples, 1)));
    return account->samples && account->ran - account->sampled <= margin
               ? account->ran / account->sampled
               : 1;
}

void walk_take_charges(struct walk *walk, charge_list *charges)
{
    vec_each (id, &walk->samples) {
        const struct history_sample *sample = &walk->history->samples.items[*id];
        double fit = sample->code ? 1 : fit_of(&walk->by_life[sample->life]);
        vec_push(charges, (struct charge){*id, sample->life, walk->by_sample[*id] * fit});
        walk->by_sample[*id] = 0;
    }
    vec_each (id, &walk->lives) {
        struct life_account *account = &walk->by_life[*id];
        double unsampled = account->ran - account->sampled * fit_of(account);
        if (unsampled >= 1)
            vec_push(charges, (struct charge){NO_SAMPLE, *id, unsampled});
        *account = (struct life_account){0};
    }
    walk->samples.count = walk->lives.count = 0;
    walk->unknown = walk->inferred = walk->divided = 0;
}
