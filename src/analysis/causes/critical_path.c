#include "analysis/causes/critical_path.h"

#include "base/clock.h"

#define EXIT_TIME (2 * MILLISECOND) /* from a call of exit() to the end of the other threads */
#define LATE_PART 20                /* of a run: what ends within its last twentieth ends with it */
#define NOTABLE_PERCENT 5.0

static bool ends_with(const struct history *history, u64 exit, u64 end)
{
    return exit && exit + (history->end - history->start) / LATE_PART >= end;
}

/* The threads of a language's runtime wake by timers, at any moment, and never end the program. */
static bool serves_scripts(const struct history *history, const struct life *life)
{
    vec_each (other, &history->lives)
        if (other->pid == life->pid && other->runs_scripts)
            return !life->runs_scripts;
    return false;
}

/* It has just come to the end of a sleep or a wait of its own accord, while the first thread ran.
 */
static bool has_called_exit(const struct history *history, const struct life *life,
                            const struct life *first)
{
    const struct life_segment *wait = history_next_wait(history, life, life->segments.count, -1),
                              *firsts =
                                  history_next_wait(history, first, first->segments.count, -1);
    if (!wait || life == first || life->pid != first->pid || !life->exit ||
        (firsts && firsts->end > wait->end))
        return false;
    return (wait->ending.kind == ENDING_TIMEOUT ||
            (wait->ending.kind == ENDING_OUTSIDE && history->heard_wakes)) &&
           wait->time > EXIT_TIME && wait->end + EXIT_TIME + 2 * history->blur >= first->exit;
}

/*
 * When one thread ends its process, the others are killed and exit after it, whatever they did. So
 * the path starts in the first thread, unless that had left long before or another is seen to end
 * it.
 */
static u32 find_ending_life(const struct history *history)
{
    const struct life *last = NULL;
    vec_each (life, &history->lives) {
        const struct life *first = table_find(&history->lives, life->pid);
        if (first && first->exit && first->creator == NO_LIFE && life->segments.count &&
            (!last || life->exit > last->exit))
            last = life;
    }
    if (!last || !ends_with(history, last->exit, history->end))
        return NO_LIFE;
    const struct life *first = table_find(&history->lives, last->pid);
    vec_each (life, &history->lives)
        if (life->exit + EXIT_TIME >= first->exit && ends_with(history, first->exit, last->exit) &&
            has_called_exit(history, life, first) && !serves_scripts(history, life))
            return table_id(&history->lives, life);
    return table_id(&history->lives, ends_with(history, first->exit, last->exit) ? first : last);
}

static u32 find_last_to_run(const struct history *history)
{
    u32 found = NO_LIFE;
    u64 latest = 0;
    vec_each (life, &history->lives) {
        size_t count = life->segments.count;
        while (count && life->segments.items[count - 1].state != STATE_RUNNING)
            count--;
        u64 end = count ? life->segments.items[count - 1].end : life->segments.count != 0;
        found = end > latest ? table_id(&history->lives, life) : found;
        latest = MAX(latest, end);
    }
    return found;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct path_piece *a = left, *b = right;
    return a->sample != b->sample ? COMPARE(a->sample, b->sample)
                                  : COMPARE(a->interval.start, b->interval.start);
}

static void add_gap(struct path *weights, const struct life *life, u64 end, double length,
                    bool is_running)
{
    if (length >= 1)
        vec_push(&weights->gaps, (struct path_gap){life->exit ? MIN(life->exit, end) : end,
                                                   (u64)length, life->pid, life->key, is_running});
}

static void write_weights(const struct critical_path *path, const struct history *history,
                          struct path *weights)
{
    vec_extend_to(&weights->weights, history->samples.count);
    vec_each (charge, &path->charges) {
        if (charge->sample == NO_SAMPLE)
            add_gap(weights, &history->lives.items[charge->life], path->end, charge->time, true);
        else if (!history->samples.items[charge->sample].code)
            weights->weights.items[charge->sample] = (u64)(charge->time + 0.5);
    }
    vec_each (piece, &weights->pieces)
        weights->weights.items[piece->sample] += piece->interval.time;
    add_gap(weights, &history->lives.items[path->last_life], path->end, path->unknown, false);
    vec_sort(&weights->pieces, compare_pieces);
    vec_sort(&weights->gaps, compare_u64);
}

void critical_path_find(struct critical_path *path, const struct wakers *wakers, u64 wall,
                        struct path *weights)
{
    const struct history *history = wakers->history;
    u32 ending = find_ending_life(history);
    *path =
        (struct critical_path){.last_life = ending != NO_LIFE ? ending : find_last_to_run(history),
                               .has_end = ending != NO_LIFE};
    if (path->last_life == NO_LIFE)
        return;
    path->end = path->has_end ? history->lives.items[ending].exit : history->end;
    if (history->is_of_regions && path->end > history->end + history->blur) {
        path->last_life = find_last_to_run(history);
        path->end = history->end;
    }
    path->start = MIN(history->start, path->end);
    wall = wall ? wall + history->paused : path->end - path->start;
    path->start = path->end - MIN(path->end - path->start, wall);
    struct walk walk;
    walk_init(&walk, wakers);
    walk.path = weights;
    walk_back(&walk, path->last_life, path->start, path->end, 1);
    path->unknown = walk.unknown + (double)(wall - (path->end - path->start));
    path->unknown = MAX(path->unknown - (double)history->paused, 0);
    path->inferred = walk.inferred;
    path->divided = walk.divided;
    walk_take_charges(&walk, &path->charges);
    walk_deinit(&walk);
    if (weights)
        write_weights(path, history, weights);
}

void critical_path_deinit(struct critical_path *path)
{
    vec_deinit(&path->charges);
}

char *causes_caveat(const struct wakers *wakers, double inferred, double divided, double whole)
{
    const char *remedy =
        wakers->history->heard_wakes ? "" : " As root, ferv is told by the scheduler.";
    if (100 * divided > NOTABLE_PERCENT * whole)
        return xasprintf("who ended each wait was inferred. Often several threads could have, and "
                         "the time is shared among them.%s",
                         remedy);
    return 100 * inferred > NOTABLE_PERCENT * whole
               ? xasprintf("who ended each wait was inferred.%s", remedy)
               : NULL;
}
