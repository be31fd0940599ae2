#include "capture/perf/pace.h"

#define IDLE_INTERVAL (200 * MILLISECOND)
#define AGENT_INTERVAL (500 * MILLISECOND)
#define CALM_PER_PAUSE 100
#define CALM_PER_PAUSE_ONCE_HURRIED 5000
#define SHORTEST_PAUSE (400 * MICROSECOND)
#define LONGEST_PAUSE (32 * MILLISECOND)
/*
 * Beside tasks of the idle class, the scheduler can leave a woken thread waiting for 100 ms or
 * more. An ordinary user's ring of stacks fills in 64, so the reader stands in before that.
 */
#define LONGEST_ABSENCE (40 * MILLISECOND)
/* Seconds' worth of the ration that can be saved up, and that must be before sampling goes on. */
#define RATION_SAVED 2
#define RATION_TO_RESUME 0.02

void pace_init(struct pace *pace, const struct pace_setup *setup, u64 now)
{
    *pace = (struct pace){.setup = *setup,
                          .last_hurry = now,
                          .calm_per_pause = CALM_PER_PAUSE,
                          .last_visit = now,
                          .ration = RATION_SAVED * (double)setup->wait_stacks_a_second,
                          .ration_time = now};
}

void pace_hurry(struct pace *pace, u64 now)
{
    pace->calm_per_pause = CALM_PER_PAUSE_ONCE_HURRIED;
    pace->last_hurry = now;
}

u64 pace_due(const struct pace *pace)
{
    return pace->setup.copies_stacks && !pace->setup.is_agent ? pace->last_visit + LONGEST_ABSENCE
                                                              : UINT64_MAX;
}

void pace_note_visit(struct pace *pace, u64 wait_stacks, u64 now)
{
    pace->ration -= (double)wait_stacks;
    pace->last_visit = now;
}

u64 pace_next_pause(const struct pace *pace, bool saw_switches, u64 now)
{
    u64 last_hurry = pace->last_hurry, calm = now - MIN(now, last_hurry);
    u64 tick = !pace->setup.has_switches ? IDLE_INTERVAL
               : saw_switches            ? SWITCH_TICK
                                         : 2 * SWITCH_TICK;
    if (pace->setup.is_agent)
        return AGENT_INTERVAL;
    return pace->setup.copies_stacks
               ? MIN(MAX(calm / pace->calm_per_pause, SHORTEST_PAUSE), MIN(tick, LONGEST_PAUSE))
               : tick;
}

/* All switches are sampled or none, in turns of time, so that no call site is favoured. */
bool pace_update_ration(struct pace *pace, u64 now)
{
    double rate = pace->setup.wait_stacks_a_second;
    pace->ration =
        MIN(pace->ration + rate * ns_to_seconds(now - pace->ration_time), RATION_SAVED * rate);
    pace->ration_time = now;
    bool changes =
        pace->is_out_of_ration ? pace->ration > RATION_TO_RESUME * rate : pace->ration < 0;
    pace->is_out_of_ration ^= changes;
    return changes;
}
