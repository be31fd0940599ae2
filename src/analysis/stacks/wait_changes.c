#include "analysis/stacks/wait_changes.h"

#include "base/clock.h"

#define LEAST_DELAY (20.0 * MILLISECOND)
/* A wait lasts until its thread has a CPU again, which takes about a turn of each rival. */
#define WAKING (3.0 * MILLISECOND)
#define MOST_RIVALS 4.0
/* What differs by itself between two runs, as a part of a wait and of the wall time. */
#define TIMER_DRIFT 0.08
#define OTHER_DRIFT 0.25
#define WALL_DRIFT 0.10
/* A wait is new if it had less than this much of what it has, and of the old run. */
#define NEW_BELOW 0.1
/* Threads are idle in a wait that has this much of both runs. */
#define IDLE_ABOVE 0.8

/* In the order in which they are given the delay. */
enum suspicion {
    SUSPECT_NEW_SLEEP,   /* or a longer one; no other thread can have brought that about */
    SUSPECT_MORE_SLEEPS, /* which may be polling */
    SUSPECT_OUTSIDE,
    SUSPECT_LOCK, /* or a new wait for a signal, which may have timed out */
    SUSPECT_IDLE,
    SUSPECT_SIGNAL,
    SUSPECT_END, /* of a thread or a child, which has waits of its own */
    SUSPECT_NEVER,
};

/* A gain is found as a delay from the new run to the old. */
struct inquiry {
    int from, to;
    const struct run_times *old, *new;
    double waking;
    double delay;    /* that no wait has been given yet */
    double doubtful; /* what the machine may have added to that */
    double sleeping; /* new sleeps, less those that are gone and what queueing explains */
};

static double growth_of(const struct inquiry *inquiry, const struct wait_change *wait)
{
    return (double)wait->costs[inquiry->to].period - (double)wait->costs[inquiry->from].period;
}

/* How many threads were in it at once. */
static double overlap_of(const struct inquiry *inquiry, const struct wait_change *wait)
{
    return MAX((double)wait->costs[inquiry->to].period / (double)MAX(inquiry->new->wall, 1), 1);
}

static double noise_of(const struct inquiry *inquiry, const struct wait_change *wait)
{
    struct weight old = wait->costs[inquiry->from];
    return (wait->key.kind == WAIT_SLEEP ? TIMER_DRIFT : OTHER_DRIFT) * (double)old.period +
           inquiry->waking * (double)MIN(old.samples, wait->costs[inquiry->to].samples);
}

static bool is_new(const struct inquiry *inquiry, const struct wait_change *wait)
{
    return (double)wait->costs[inquiry->from].period <
           NEW_BELOW * (double)MIN(wait->costs[inquiry->to].period, inquiry->old->wall);
}

static double mean_of(struct weight cost)
{
    return (double)cost.period / (double)MAX(cost.samples, 1);
}

static bool each_is_longer(const struct inquiry *inquiry, const struct wait_change *wait)
{
    return mean_of(wait->costs[inquiry->to]) >
           (1 + TIMER_DRIFT) * mean_of(wait->costs[inquiry->from]) + inquiry->waking;
}

static bool fills_run(const struct wait_change *wait, int side, const struct run_times *times)
{
    return (double)wait->costs[side].period >
           IDLE_ABOVE * (double)wait->threads[side] * (double)times->wall;
}

static bool is_idle(const struct inquiry *inquiry, const struct wait_change *wait)
{
    if (!fills_run(wait, inquiry->to, inquiry->new))
        return false;
    if (!wait->threads[inquiry->from]) /* it came with threads of its own */
        return inquiry->new->threads >= inquiry->old->threads + wait->threads[inquiry->to];
    /* A thread that is never woken has one wait, which is as long as the run. */
    bool ends_by_itself = wait->key.kind == WAIT_SLEEP ||
                          wait->costs[inquiry->to].samples > 2 * wait->threads[inquiry->to];
    return fills_run(wait, inquiry->from, inquiry->old) &&
           !(ends_by_itself && each_is_longer(inquiry, wait));
}

/* What waits for a CPU or for the page cache tells of the machine, and not of the program. */
static enum suspicion suspicion_of(const struct inquiry *inquiry, const struct wait_change *wait)
{
    enum wait_kind kind = (enum wait_kind)wait->key.kind;
    if (kind == WAIT_RUNNABLE || kind == WAIT_PAGE_FAULT || wait->is_unexplained)
        return SUSPECT_NEVER;
    if (kind == WAIT_JOIN || kind == WAIT_CHILD)
        return SUSPECT_END;
    bool is_outside = kind == WAIT_IO || kind == WAIT_UNKNOWN;
    if (is_idle(inquiry, wait))
        return kind == WAIT_SLEEP || is_outside ? SUSPECT_IDLE : SUSPECT_SIGNAL;
    if (kind == WAIT_SLEEP)
        return is_new(inquiry, wait) || each_is_longer(inquiry, wait) ? SUSPECT_NEW_SLEEP
                                                                      : SUSPECT_MORE_SLEEPS;
    return is_outside                                       ? SUSPECT_OUTSIDE
           : wait_is_on_lock(kind) || is_new(inquiry, wait) ? SUSPECT_LOCK
                                                            : SUSPECT_SIGNAL;
}

static double more(u64 old, u64 new)
{
    return MAX((double)new - (double)old, 0);
}

static void inquiry_init(struct inquiry *inquiry, const wait_changes *waits,
                         const struct run_times times[2], int from)
{
    const struct run_times *old = &times[from], *new = &times[!from];
    double rivals = (double)new->runnable / (double)MAX(new->running, 1);
    double longer = more(old->wall, new->wall);
    /* Either all threads stood still for longer, or they took turns where they had run together. */
    *inquiry = (struct inquiry){
        .from = from,
        .to = !from,
        .old = old,
        .new = new,
        .waking = WAKING *(1 + MIN(rivals, MOST_RIVALS)),
        .delay = MAX(MIN(more(old->all_blocked, new->all_blocked), longer),
                     longer - more(old->running + old->runnable, new->running + new->runnable)),
        .sleeping = -more(old->runnable, new->runnable)};
    vec_each (wait, waits) {
        double growth = growth_of(inquiry, wait);
        bool may_have_moved = !wait->costs[!from].period;
        if (wait->key.kind == WAIT_SLEEP)
            inquiry->sleeping +=
                may_have_moved || (is_new(inquiry, wait) && !is_idle(inquiry, wait)) ? growth : 0;
        else if (wait->key.kind == WAIT_RUNNABLE || growth <= 0)
            continue;
        else if (suspicion_of(inquiry, wait) == SUSPECT_NEVER)
            inquiry->doubtful += growth;
        else if (wait->key.kind != WAIT_IO || !is_new(inquiry, wait))
            inquiry->doubtful += MIN(growth, inquiry->waking * (double)wait->costs[!from].samples);
    }
}

/* What it is sure to have added to the wall time, or 0. `own` is the most that it can have. */
static double delay_by(const struct inquiry *inquiry, const struct wait_change *wait,
                       enum suspicion suspicion, double own)
{
    double delay = MIN(own, inquiry->delay);
    if (suspicion != SUSPECT_NEW_SLEEP) {
        double sure = MIN(own, inquiry->delay - inquiry->doubtful);
        return sure > MAX(own / 2, WALL_DRIFT * (double)inquiry->old->wall) ? delay : 0;
    }
    /* It holds up its thread even if others work meanwhile, or if the run's length is fixed. */
    if (!inquiry->new->is_path && is_new(inquiry, wait) &&
        inquiry->sleeping > growth_of(inquiry, wait) / 2)
        return own;
    return delay;
}

/* Equal suspects cannot be told apart, so each is offered all that is left. */
static void question(struct inquiry *inquiry, wait_changes *waits, enum suspicion suspicion)
{
    double taken = 0;
    vec_each (wait, waits) {
        double growth = growth_of(inquiry, wait), overlap = overlap_of(inquiry, wait);
        if (growth <= 0 || suspicion_of(inquiry, wait) != suspicion)
            continue;
        taken += growth / overlap;
        double noise = MAX(noise_of(inquiry, wait) / overlap, LEAST_DELAY);
        double delay = delay_by(inquiry, wait, suspicion, growth / overlap);
        if (delay > noise) {
            wait->verdict = CHANGE_REAL;
            wait->delay = inquiry->to == AFTER ? delay : -delay;
        } else if (growth / overlap > noise) {
            wait->verdict = CHANGE_FOLLOWS;
        }
    }
    inquiry->delay -= MIN(taken, inquiry->delay);
}

void wait_changes_judge(wait_changes *waits, const struct run_times times[2])
{
    for (int from = BEFORE; from <= AFTER; from++) {
        struct inquiry inquiry;
        inquiry_init(&inquiry, waits, times, from);
        for (enum suspicion suspicion = 0; suspicion < SUSPECT_NEVER; suspicion++)
            question(&inquiry, waits, suspicion);
    }
}
