#include "analysis/self_test/judge.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"

/* Chance passes this many standard deviations once in 16,000 times. */
#define DEVIATIONS 4
#define SHARE_SLACK 1.0 /* percent */
#define FEWEST_FOR_SHARES 50
#define FEWEST_STACKS 10
#define LEAST_WHOLE_PERCENT 95
#define SHORTEST_WORK (100 * MILLISECOND)
#define TIME_AT_EXIT (20 * MILLISECOND)
#define EVENTS_AT_EXIT 50
#define GAVE_UP "ferv lost samples or was throttled, and said so"

void judgement_deinit(struct judgement *judgement)
{
    free(judgement->expected);
    free(judgement->got);
    free(judgement->reason);
}

struct judgement judge_unmade(enum outcome outcome, const char *reason)
{
    return (struct judgement){.outcome = outcome, .reason = xstrdup(reason)};
}

/* `excuse` is why a wrong answer proves nothing, or NULL. Takes the first two texts. */
static struct judgement conclude(char *expected, char *got, bool is_right, const char *excuse)
{
    if (is_right || !excuse)
        return (struct judgement){is_right ? OUTCOME_PASS : OUTCOME_FAIL, expected, got, NULL};
    return (struct judgement){OUTCOME_SKIP, expected, got, xstrdup(excuse)};
}

/* Time that was taken from the program counts on some clocks and not on others. */
static const char *excuse_for(double miss, bool takes_looks, const struct conditions *conditions)
{
    if (conditions->gave_up_samples)
        return GAVE_UP;
    if ((takes_looks || conditions->looks_for_samples) && conditions->late_time &&
        miss <= (double)(conditions->late_time + conditions->stolen_time))
        return "the machine was too busy for ferv to look in time";
    return miss <= (double)conditions->stolen_time ? "the hypervisor took CPU time meanwhile"
                                                   : NULL;
}

struct judgement judge_shares(const u64 *times, const struct sighting *seen, size_t count,
                              const struct conditions *conditions)
{
    struct sighting all = {0};
    buffer expected = {0}, got = {0};
    double time = 0, worst_miss = 0;
    for (size_t i = 0; i < count; i++) {
        time += (double)times[i];
        sighting_add(&all, seen[i]);
    }
    /* Samples of uneven weight tell only as much as so many even ones. */
    double samples = all.squares ? all.weight * all.weight / all.squares : 0;
    if (samples < FEWEST_FOR_SHARES || !time)
        return judge_unmade(OUTCOME_SKIP, "there are too few samples to judge by");
    for (size_t i = 0; i < count; i++) {
        double own = (double)times[i] / time, share = seen[i].weight / all.weight;
        double margin = DEVIATIONS * sqrt(own * (1 - own) / samples) + SHARE_SLACK / 100;
        worst_miss = MAX(worst_miss, fabs(share - own) - margin);
        buffer_printf(&expected, "%s%.1f%% +-%.1f", i ? ", " : "", 100 * own, 100 * margin);
        buffer_printf(&got, "%s%.1f%%", i ? ", " : "", 100 * share);
    }
    buffer_printf(&got, " of %s samples", printable_count(all.samples).text);
    return conclude(buffer_as_text(&expected), buffer_as_text(&got), worst_miss <= 0,
                    excuse_for(worst_miss * time, false, conditions));
}

struct judgement judge_coverage(const struct coverage *parts, size_t count, bool is_exact,
                                const struct conditions *conditions)
{
    /* A counter feels its way to the rate, from far too many samples, whenever it changes CPU. */
    double least = is_exact ? 0.75 : 0.6, most = is_exact ? 1.25 : INFINITY;
    double lowest = INFINITY, highest = 0, worst_miss = 0;
    size_t judged = 0;
    for (const struct coverage *part = parts; part < parts + count; part++) {
        double own = (double)part->own, seen = (double)part->seen;
        if (part->own < SHORTEST_WORK)
            continue;
        judged++;
        lowest = MIN(lowest, seen / own);
        highest = MAX(highest, seen / own);
        worst_miss = MAX(worst_miss, MAX(least * own - seen, seen - most * own));
    }
    if (!judged)
        return judge_unmade(OUTCOME_SKIP, "the program was given too little CPU time");
    return conclude(
        is_exact ? xasprintf("%.0f%% to %.0f%% of its CPU time", 100 * least, 100 * most)
                 : xasprintf("%.0f%% or more of the samples that are due", 100 * least),
        judged == 1 ? xasprintf("%.0f%%", 100 * lowest)
                    : xasprintf("%.0f%% to %.0f%%, over %zu", 100 * lowest, 100 * highest, judged),
        worst_miss <= 0, excuse_for(worst_miss, false, conditions));
}

void stack_counts_add(struct stack_counts *counts, const string_vec *expected,
                      const char *const *got, size_t got_count, bool is_cut, u64 samples)
{
    bool agrees = is_cut || got_count >= expected->count;
    for (size_t i = 0; i < MIN(got_count, expected->count); i++)
        agrees &= text_equal(got[i], expected->items[i]);
    *(!agrees ? &counts->wrong : is_cut ? &counts->cut : &counts->right) += samples;
}

struct judgement judge_stacks(struct stack_counts counts, bool takes_haste,
                              const struct conditions *conditions)
{
    u64 all = counts.right + counts.cut + counts.wrong;
    bool are_whole =
        takes_haste ? counts.right : percent_of(counts.right, all) >= LEAST_WHOLE_PERCENT;
    const char *excuse = counts.wrong                 ? NULL
                         : all < FEWEST_STACKS        ? "there are too few samples to judge by"
                         : conditions->gave_up_stacks ? "ferv fell behind, and said so"
                         : takes_haste ? "ferv could not read the running process in time"
                                       : NULL;
    return conclude(takes_haste ? xstrdup("some whole, none wrong")
                                : xasprintf("%d%% whole, none wrong", LEAST_WHOLE_PERCENT),
                    xasprintf("%" PRIu64 " whole, %" PRIu64 " cut, %" PRIu64 " wrong", counts.right,
                              counts.cut, counts.wrong),
                    !counts.wrong && all >= FEWEST_STACKS && are_whole, excuse);
}

/* `conditions` may be NULL, if none can excuse it. */
static struct judgement judge_range(double least, double most, u64 got,
                                    struct short_text (*show)(u64),
                                    const struct conditions *conditions)
{
    double miss = MAX(least - (double)got, (double)got - most);
    return conclude(xasprintf("%s to %s", show((u64)least).text, show((u64)most).text),
                    xstrdup(show(got).text), miss <= 0,
                    conditions ? excuse_for(miss, true, conditions) : NULL);
}

struct judgement judge_wait(struct bounds own, u64 got, const struct conditions *conditions)
{
    return judge_range(0.85 * (double)own.least, 1.1 * (double)own.most, got, printable_duration,
                       conditions);
}

struct judgement judge_cpu_time(struct bounds own, u64 got, const struct conditions *conditions)
{
    return judge_range(0.9 * (double)own.least, 1.1 * (double)own.most + TIME_AT_EXIT, got,
                       printable_duration, conditions);
}

struct judgement judge_events(struct bounds own, u64 got)
{
    return judge_range(0.98 * (double)own.least, 1.02 * (double)own.most + EVENTS_AT_EXIT, got,
                       printable_count, NULL);
}

struct judgement judge_instructions(u64 in_loop, struct bounds time, u64 got, bool is_estimate)
{
    if (!in_loop || !time.least)
        return judge_unmade(OUTCOME_SKIP, "ferv has no known loop for this processor");
    /* The rest of the program, and interrupts, add some. A count that took turns is scaled up. */
    double rest = 2 * (double)(time.most - MIN(time.least, time.most)) / (double)time.least;
    double margin = is_estimate ? 0.25 : 0.02;
    return judge_range((1 - margin) * (double)in_loop, (1.03 + margin + rest) * (double)in_loop,
                       got, printable_count, NULL);
}
