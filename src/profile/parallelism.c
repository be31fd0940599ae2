#include "profile/parallelism.h"

#define WHOLE_CPU 65536

static bool is_merged(const struct life_segment *segment)
{
    return segment->time < segment->end - segment->start;
}

static i64 load_of(const struct life_segment *segment)
{
    return is_merged(segment)
               ? (i64)((double)segment->time / (double)(segment->end - segment->start) * WHOLE_CPU)
               : WHOLE_CPU;
}

static int compare_steps(const void *left, const void *right)
{
    return COMPARE(((const struct parallelism_step *)left)->time,
                   ((const struct parallelism_step *)right)->time);
}

void parallelism_init(struct parallelism *parallelism, struct history *history, u32 cpus)
{
    u64 ran = 0, merged = 0;
    *parallelism = (struct parallelism){.history = *history, .cpus = cpus ? cpus : UINT32_MAX};
    *history = (struct history){0};
    vec_each (life, &parallelism->history.lives) {
        vec_each (segment, &life->segments) {
            if (segment->state != STATE_RUNNING || segment->end <= segment->start)
                continue;
            i32 turns = !is_merged(segment);
            i64 load = turns ? 0 : load_of(segment);
            vec_push(&parallelism->steps, (struct parallelism_step){segment->start, load, turns});
            vec_push(&parallelism->steps, (struct parallelism_step){segment->end, -load, -turns});
            ran += segment->time;
            merged += turns ? 0 : segment->time;
        }
    }
    vec_sort(&parallelism->steps, compare_steps);
    struct parallelism_step *steps = parallelism->steps.items;
    for (size_t i = 1; i < parallelism->steps.count; i++) { /* from changes to sums */
        steps[i].load += steps[i - 1].load;
        steps[i].turns += steps[i - 1].turns;
    }
    parallelism->merged_percent = percent_of(merged, ran);
}

void parallelism_deinit(struct parallelism *parallelism)
{
    history_deinit(&parallelism->history);
    vec_deinit(&parallelism->steps);
}

static struct parallelism_step step_at(const struct parallelism *parallelism, u64 moment)
{
    size_t count = moment ? vec_count_up_to(&parallelism->steps, time, moment - 1) : 0;
    return count ? parallelism->steps.items[count - 1] : (struct parallelism_step){0};
}

/* The thread's own part of step_at(), where a turn is WHOLE_CPU. */
static i64 own_load(const struct life *life, u64 time)
{
    for (size_t i = life_count_before(life, time); i-- && life->segments.items[i].end >= time;)
        if (life->segments.items[i].state == STATE_RUNNING)
            return load_of(&life->segments.items[i]);
    return 0;
}

/*
 * The time decides, as a die would, whether the merged threads were one more than usual. A moment
 * at which one of them is known to have run is the likelier to be so, and is never one with none.
 */
static u32 level_of(const struct parallelism *parallelism, struct parallelism_step step,
                    bool is_counted, u64 time)
{
    i64 usual = step.load / WHOLE_CPU, chance = step.load % WHOLE_CPU;
    if (!is_counted)
        chance = usual ? chance * (usual + 1) * WHOLE_CPU / step.load : WHOLE_CPU;
    i64 die = (i64)(hash_mix(hash_mix(1, time), time >> 17) >> 48);
    return (u32)MIN(MAX(step.turns + usual + (die < chance), 1), (i64)parallelism->cpus);
}

u32 parallelism_at(const struct parallelism *parallelism, i32 tid, u64 time)
{
    const struct life *life = table_find(&parallelism->history.lives, tid);
    bool is_idle = !tid;
    return level_of(parallelism, step_at(parallelism, time),
                    is_idle || (life && own_load(life, time) == WHOLE_CPU), time);
}

static size_t add_share(struct level_share *shares, size_t count, struct level_share more)
{
    for (size_t i = 0; i < count; i++) {
        if (shares[i].level == more.level) {
            shares[i].share += more.share;
            return count;
        }
    }
    shares[count] = more;
    return count + 1;
}

size_t parallelism_divide(const struct parallelism *parallelism, i32 tid, u64 start, u64 end,
                          struct level_share shares[PARALLELISM_PROBES])
{
    const struct life *life = table_find(&parallelism->history.lives, tid);
    u64 stride = (end - MIN(start, end)) / PARALLELISM_PROBES;
    size_t count = 0;
    double sum = 0;
    for (u64 i = 0; i < PARALLELISM_PROBES; i++) {
        u64 time = start + stride * i + stride / 2;
        struct parallelism_step step = step_at(parallelism, time);
        i64 load = life ? own_load(life, time) : (i64)step.turns * WHOLE_CPU + step.load;
        if (!load)
            continue;
        u32 level = level_of(parallelism, step, life ? load == WHOLE_CPU : step.turns > 0, time);
        count = add_share(shares, count, (struct level_share){level, (double)load});
        sum += (double)load;
    }
    for (size_t i = 0; i < count; i++)
        shares[i].share /= sum;
    if (!count)
        shares[count++] = (struct level_share){parallelism_at(parallelism, tid, end), 1};
    return count;
}
