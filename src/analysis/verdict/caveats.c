#include "analysis/verdict/caveats.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"
#include "event/waiting.h"

#define UNSEEN_KERNEL_LIMIT 10.0
#define OFF_COUNTER_LIMIT 2.0
#define MEASURABLE_TIME 20000000

static void add_lost_samples(string_vec *caveats, const struct tally *tally, bool has_rate)
{
    u64 lost = tally_lost(tally), dropped = MIN(tally->given_up[GIVEN_UP_DROPPED], lost);
    u64 thinned = tally->given_up[GIVEN_UP_THINNED], all = tally->samples + lost + thinned;
    if (lost > dropped)
        vec_push(caveats,
                 xasprintf("%" PRIu64 " samples were lost (%.1f%%), as the kernel's "
                           "buffers filled before the recorder came. %s the buffers with -m.",
                           lost - dropped, percent_of(lost - dropped, all),
                           has_rate ? "Lower the rate with -F, or enlarge" : "Enlarge"));
    if (dropped)
        vec_push(caveats, xasprintf("%" PRIu64 " samples were lost (%.1f%%), as they came faster "
                                    "than ferv could unwind and write them.%s",
                                    dropped, percent_of(dropped, all),
                                    has_rate ? " Lower the rate with -F or -c." : ""));
    if (thinned)
        vec_push(caveats, xasprintf("%" PRIu64 " samples (%.1f%%) were left out at random, to keep "
                                    "up. The rest were given their weight, so shares and totals "
                                    "hold. A lower rate (-F) would cost the program less.",
                                    thinned, percent_of(thinned, all)));
}

static void add_other_losses(string_vec *caveats, const u64 *given_up)
{
    u64 missed = given_up[GIVEN_UP_TIME], due = MAX(given_up[GIVEN_UP_OUT_OF], missed);
    if (given_up[GIVEN_UP_SIDE_BAND])
        vec_push(caveats,
                 xasprintf("%" PRIu64 " records of processes and their maps were lost, so some "
                           "samples may have no name.",
                           given_up[GIVEN_UP_SIDE_BAND]));
    if (given_up[GIVEN_UP_SWITCHES])
        vec_push(caveats, xasprintf("%" PRIu64 " records of context switches were lost, so some "
                                    "waits are missing or too long.",
                                    given_up[GIVEN_UP_SWITCHES]));
    if (missed >= MEASURABLE_TIME && percent_of(missed, due) >= OFF_COUNTER_LIMIT)
        vec_push(caveats, xasprintf("an event was sampled for only %.0f%% of the time, as it had "
                                    "to share the CPU's counters, so its totals are too low. Ask "
                                    "for fewer events, or stop other users of the counters.",
                                    floor(percent_of(due - missed, due))));
}

static void add_sampling(string_vec *caveats, const struct tally *tally, u64 busy_time,
                         bool has_rate)
{
    add_lost_samples(caveats, tally, has_rate);
    add_other_losses(caveats, tally->given_up);
    if (tally->throttles)
        vec_push(caveats,
                 xasprintf("the kernel throttled sampling %" PRIu64 " times, for %s (%.1f%% "
                           "of the time). Lower the rate with -F or -c.",
                           tally->throttles, printable_duration(tally->throttled_time).text,
                           MIN(percent_of(tally->throttled_time, busy_time), 100.0)));
}

void caveats_of_sampling(string_vec *caveats, const struct tally *tally, u64 busy_time)
{
    add_sampling(caveats, tally, busy_time, true);
}

/* Locks, wake-ups and waits are taken one by one. */
static bool has_rate(const struct recording *recording)
{
    vec_each (event, &recording->events.events)
        if (!event_is_waiting(event) && !event_is_dummy(&event->attr) &&
            (event->attr.type != PERF_TYPE_TRACEPOINT || event->attr.sample_period > 1))
            return true;
    return false;
}

static void add_gaps(string_vec *caveats, const char *name, const struct reader_gaps *gaps)
{
    if (gaps->is_damaged)
        vec_push(caveats, xasprintf("%s is damaged at byte %" PRIu64
                                    ": only the samples before that are shown.",
                                    name, gaps->damage_offset));
    else if (gaps->is_cut)
        vec_push(caveats, xasprintf("%s is cut short (truncated), so its end is missing.", name));
    else if (gaps->is_unfinished)
        vec_push(caveats,
                 xasprintf("%s is incomplete: its recorder was killed, ran out of room or is "
                           "still running, so its last moments are missing.",
                           name));
    if (gaps->unplaced_wait_time > MILLISECOND)
        vec_push(caveats,
                 xasprintf("%s has the total of its short waits (%s) but not their times, so they "
                           "may be shown up to 2 s late. A new recording has them.",
                           name, printable_duration(gaps->unplaced_wait_time).text));
    if (gaps->bad_records)
        vec_push(caveats,
                 xasprintf("%" PRIu64 " damaged records were skipped.", gaps->bad_records));
    if (gaps->unknown_records)
        vec_push(caveats, xasprintf("%" PRIu64 " records of unknown types were skipped.",
                                    gaps->unknown_records));
}

static bool misses_kernel(const struct recording *recording)
{
    bool misses = false;
    vec_each (event, &recording->events.events) {
        if (event_is_waiting(event) || event_is_dummy(&event->attr))
            continue;
        if (!event->attr.exclude_kernel)
            return false;
        misses = true;
    }
    return misses;
}

void caveats_of_file(string_vec *caveats, const char *name, const struct recording *recording,
                     const struct reader_gaps *gaps, const struct tally *tally)
{
    const u64 *facts = recording->facts;
    u64 cpu_time = facts[FACT_USER_TIME] + facts[FACT_KERNEL_TIME];
    add_gaps(caveats, name, gaps);
    vec_each (sentence, &recording->omissions)
        vec_push(caveats, xstrdup(*sentence));
    add_sampling(caveats, tally,
                 cpu_time ? cpu_time
                          : (tally->last_time - tally->first_time) * tally->throttled.count,
                 has_rate(recording));
    if (recording->has_hardware_trace)
        vec_push(caveats,
                 xstrdup("the hardware trace in this file (Intel PT, CoreSight or the like) is "
                         "skipped: only its other samples are shown."));
    double in_kernel = percent_of(facts[FACT_KERNEL_TIME], cpu_time);
    if (!recording->books.cpu_time && misses_kernel(recording) &&
        in_kernel >= UNSEEN_KERNEL_LIMIT && cpu_time >= MEASURABLE_TIME)
        vec_push(
            caveats,
            xasprintf("%.0f%% of the CPU time was in the kernel, which was not sampled: shares "
                      "are of the rest. Seeing it takes kernel.perf_event_paranoid=1 or sudo.",
                      in_kernel));
}
