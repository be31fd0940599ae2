/*
 * The run is played again in order of time. Each thread has a lead: how much sooner it would be
 * where it is. What is removed adds to the lead. A wait for another thread ends when that one gets
 * there, so it passes on that one's lead, as far as the wait can shrink. And the run cannot end
 * before any thread that finished by itself.
 */
#include "analysis/causes/saving.h"

#define LATE_PART 50 /* of a run: a thread that exits this near its end was told to */

enum event_kind {
    BIRTH,
    REMOVED,
    WAIT,
    EXIT,
};

struct step {
    u64 time;
    u32 life, kind;
    union {
        double removed;
        const struct life_segment *wait;
    };
};

typedef VEC(struct step) step_list;

static int compare_steps(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->kind, b->kind);
}

static void add_removed(step_list *steps, u64 time, u32 life, double removed)
{
    if (removed > 0)
        vec_push(steps,
                 (struct step){.time = time, .life = life, .kind = REMOVED, .removed = removed});
}

static void list_steps(const struct history *history, const struct removal *removal, u32 id,
                       step_list *steps)
{
    const struct life *life = &history->lives.items[id];
    double sampled = 0;
    if (life->creator != NO_LIFE)
        vec_push(steps, (struct step){.time = life->birth, .life = id, .kind = BIRTH});
    if (life->exit)
        vec_push(steps, (struct step){.time = life->exit, .life = id, .kind = EXIT});
    vec_each (segment, &life->segments) {
        if (segment->state == STATE_BLOCKED && segment->waker_count)
            vec_push(steps, (struct step){
                                .time = segment->end, .life = id, .kind = WAIT, .wait = segment});
        else if (segment->state != STATE_RUNNING)
            add_removed(steps, segment->end, id,
                        (double)segment->time * removal->by_sample[segment->sample]);
        else if (removal->by_life[id]) /* before what it does at the end of its turn */
            add_removed(steps, segment->start + 1, id, (double)segment->time);
    }
    vec_each (number, &life->samples)
        sampled += (double)history->samples.items[*number].worth;
    double fit = MIN((double)life->ran / MAX(sampled, 1), 1.25);
    vec_each (number, &life->samples) {
        const struct history_sample *sample = &history->samples.items[*number];
        if (!removal->by_life[id])
            add_removed(steps, sample->time, id,
                        (double)sample->worth * fit * removal->by_sample[*number]);
    }
}

/* One who comes sooner to a lock takes it first, and loses nothing. */
static double lead_after(const struct wakers *wakers, const struct removal *removal,
                         const struct life_segment *wait, const double *leads, double own)
{
    double theirs = 0;
    for (size_t i = 0; i < wait->waker_count; i++)
        theirs += leads[waker_of(wakers, wait, i)] / wait->waker_count;
    double lead = wait->is_poll ? theirs : MIN(own + (double)wait->time, theirs);
    return removal->is_lock[wait->sample] || wait->is_aside ? MAX(lead, own) : lead;
}

double saving_estimate(const struct wakers *wakers, const struct critical_path *path,
                       const struct removal *removal)
{
    const struct history *history = wakers->history;
    AUTO_FREE double *leads = xzalloc(history->lives.count + 1, sizeof(double));
    AUTO_FREE bool *was_stopped = xzalloc(history->lives.count + 1, sizeof(bool));
    step_list steps = {0};
    double most = (double)(path->end - path->start);
    for (u32 life = 0; life < history->lives.count; life++)
        list_steps(history, removal, life, &steps);
    vec_each (step, &steps)
        if (step->kind == WAIT && step->wait->is_aside)
            was_stopped[waker_of(wakers, step->wait, 0)] = true;
    vec_sort(&steps, compare_steps);
    vec_each (step, &steps) {
        double *lead = &leads[step->life];
        if (step->kind == BIRTH)
            *lead = leads[history->lives.items[step->life].creator];
        else if (step->kind == REMOVED)
            *lead += step->removed;
        else if (step->kind == WAIT)
            *lead = lead_after(wakers, removal, step->wait, leads, *lead);
        else if (!was_stopped[step->life] &&
                 step->time + (path->end - path->start) / LATE_PART < path->end)
            most = MIN(most, *lead + (double)(path->end - step->time));
    }
    vec_deinit(&steps);
    return MIN(most, leads[path->last_life]);
}
