#include "capture/perf/pace.h"

#include "capture/perf/sizing.h"

#define IDLE_INTERVAL (200 * MILLISECOND)
#define AGENT_INTERVAL (500 * MILLISECOND)
#define CALM_PER_PAUSE 100
#define CALM_PER_PAUSE_ONCE_HURRIED 5000
#define CALM_FOR_WALKING 10 /* time in which no stack is copied counts as so much calm */
#define SHORTEST_PAUSE (400 * MICROSECOND)
#define LONGEST_PAUSE (32 * MILLISECOND)
/*
 * Beside tasks of the idle class, the scheduler can leave a woken thread waiting for 100 ms or
 * more, so the reader stands in before a ring of stacks is full.
 */
#define LONGEST_ABSENCE (40 * MILLISECOND)
#define SHORTEST_SPAN (8 * MILLISECOND)
#define LONGEST_GLANCE MILLISECOND
#define RINGS_A_SECOND 500
#define RINGS_SAVED 64
#define RINGS_FOR_AN_EXEC 32
#define RATE_WINDOW (100 * MILLISECOND)
#define FINE_SWITCHES_A_SECOND 8000 /* records, of which a switch has two */
#define MOST_DOUBLINGS 3
/* Seconds' worth of the ration that can be saved up, and that must be before sampling goes on. */
#define RATION_SAVED 2
#define RATION_TO_RESUME 0.02

void coarseness_update(struct coarseness *coarseness, u64 switches, u64 now)
{
    u64 elapsed = now - MIN(now, coarseness->since);
    coarseness->switches += switches;
    if (elapsed < RATE_WINDOW)
        return;
    double load = (double)(coarseness->switches >> coarseness->doublings) /
                  (FINE_SWITCHES_A_SECOND * ns_to_seconds(elapsed));
    if (load > 1 && coarseness->doublings < MOST_DOUBLINGS)
        coarseness->doublings++;
    else if (load < 0.25 && coarseness->doublings)
        coarseness->doublings--;
    coarseness->switches = 0;
    coarseness->since = now;
}

void pace_init(struct pace *pace, const struct pace_setup *setup, u64 now)
{
    *pace = (struct pace){.setup = *setup,
                          .last_hurry = now,
                          .calm_per_pause = CALM_PER_PAUSE,
                          .last_visit = now,
                          .ration = RATION_SAVED * (double)setup->wait_stacks_a_second,
                          .ration_time = now,
                          .rings_left = RINGS_SAVED,
                          .work_since = now,
                          .thinning = 1};
}

void pace_hurry(struct pace *pace, u64 now)
{
    pace->calm_per_pause = CALM_PER_PAUSE_ONCE_HURRIED;
    pace->last_hurry = now;
}

/* So many eighths of the time that a ring lasts. */
static u64 part_of_span(const struct pace *pace, u64 eighths)
{
    return pace->setup.span ? MAX(pace->setup.span, SHORTEST_SPAN) / 8 * eighths : UINT64_MAX;
}

/* While the kernel walks every stack, none is in a hurry and the rings last far longer. */
static u64 pause_for_walks(const struct pace *pace)
{
    return MIN(pace->walking_time * CALM_FOR_WALKING / pace->calm_per_pause, IDLE_INTERVAL);
}

u64 pace_due(const struct pace *pace)
{
    return pace->setup.copies_stacks && !pace->setup.is_agent
               ? pace->last_visit + pause_for_walks(pace) +
                     MIN(part_of_span(pace, 5), LONGEST_ABSENCE)
               : UINT64_MAX;
}

/* An eighth more than the most is let pass, so that a rate that only just fits is left alone. */
static void update_thinning(struct pace *pace, u64 work, u64 now)
{
    u64 elapsed = now - pace->work_since;
    pace->work += work;
    if (!pace->setup.most_samples || elapsed < RATE_WINDOW)
        return;
    double most =
        (double)pace->setup.most_samples * WALKS_FOR_A_COPY * ns_to_seconds(elapsed) * 9 / 8;
    pace->thinning = (u16)MIN(1 + (double)pace->work / most, UINT8_MAX);
    pace->work = 0;
    pace->work_since = now;
}

void pace_note_visit(struct pace *pace, const struct pace_finds *finds, u64 now)
{
    double earned = RINGS_A_SECOND * ns_to_seconds(now - pace->last_visit);
    double left = MIN(pace->rings_left + earned, RINGS_SAVED) +
                  (double)(finds->execs * RINGS_FOR_AN_EXEC) - (double)finds->side_band;
    pace->rings_left = MAX(left, 0);
    pace->saw_side_band = finds->side_band;
    pace->ration -= (double)(finds->wait_stacks << pace->coarseness.doublings);
    if (pace->setup.may_coarsen)
        coarseness_update(&pace->coarseness, finds->switches, now);
    if (finds->walked)
        pace->walking_time += now - pace->last_visit;
    if (finds->copies)
        pace->walking_time = 0;
    pace->last_visit = now;
    update_thinning(pace, (finds->samples - finds->walked) * WALKS_FOR_A_COPY + finds->walked, now);
}

bool pace_update_doorbell(struct pace *pace)
{
    bool changes = pace->is_muted ? pace->rings_left >= RINGS_SAVED / 2.0 : pace->rings_left <= 0;
    pace->is_muted ^= changes;
    return changes;
}

u64 pace_next_glance(const struct pace *pace)
{
    if (pace->setup.is_agent || (pace->setup.has_doorbell && !pace->is_muted))
        return UINT64_MAX;
    return pace->saw_side_band ? SHORTEST_PAUSE : LONGEST_GLANCE;
}

u64 pace_next_pause(const struct pace *pace, bool saw_switches, u64 now)
{
    u64 last_hurry = pace->last_hurry, calm = now - MIN(now, last_hurry);
    u64 tick = !pace->setup.has_switches ? IDLE_INTERVAL
               : saw_switches            ? coarseness_tick(&pace->coarseness)
                                         : 2 * SWITCH_TICK;
    if (pace->setup.is_agent)
        return AGENT_INTERVAL;
    u64 longest = MIN(part_of_span(pace, 4), LONGEST_PAUSE);
    u64 for_copies = MIN(MAX(calm / pace->calm_per_pause, SHORTEST_PAUSE), longest);
    return pace->setup.copies_stacks ? MIN(MAX(for_copies, pause_for_walks(pace)), tick) : tick;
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
