#include "analysis/verdict/caveats.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"
#include "event/waiting.h"

#define UNNAMED_LIMIT 5.0
#define CUT_LIMIT 1.0
#define UNSEEN_KERNEL_LIMIT 10.0
#define OFF_COUNTER_LIMIT 2.0
#define MEASURABLE_TIME 20000000
#define PRECISE_REASON                                                                             \
    "the event is precise, and the thread had moved on by the time that its stack was taken. An "  \
    "event that is not, such as -e cycles, gives whole ones"

static void add_lost_samples(string_vec *caveats, const struct tally *tally)
{
    u64 lost = tally_lost(tally), dropped = MIN(tally->given_up[GIVEN_UP_DROPPED], lost);
    u64 thinned = tally->given_up[GIVEN_UP_THINNED], all = tally->samples + lost + thinned;
    if (lost > dropped)
        vec_push(caveats, xasprintf("%" PRIu64 " samples were lost (%.1f%%), as the kernel's "
                                    "buffers filled before the recorder came. Lower the rate with "
                                    "-F, or enlarge the buffers with -m.",
                                    lost - dropped, percent_of(lost - dropped, all)));
    if (dropped)
        vec_push(caveats, xasprintf("%" PRIu64 " samples were lost (%.1f%%), as they came faster "
                                    "than ferv could unwind and write them. Lower the rate with -F "
                                    "or -c.",
                                    dropped, percent_of(dropped, all)));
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

void caveats_of_sampling(string_vec *caveats, const struct tally *tally, u64 busy_time)
{
    add_lost_samples(caveats, tally);
    add_other_losses(caveats, tally->given_up);
    if (tally->throttles)
        vec_push(caveats,
                 xasprintf("the kernel throttled sampling %" PRIu64 " times, for %s (%.1f%% "
                           "of the time). Lower the rate with -F or -c.",
                           tally->throttles, printable_duration(tally->throttled_time).text,
                           MIN(percent_of(tally->throttled_time, busy_time), 100.0)));
}

static const char *reason_for_cut(enum walk_end end, bool unwound_live)
{
    static const char *const reasons[WALK_END_COUNT] = {
        [WALK_CUT_STACK] =
            "they were deeper than the kernel's copy, and the process could not be read",
        [WALK_CUT_LATE] =
            "they were deeper than the kernel's copy, and had changed before they could be read",
        [WALK_CUT_NO_RULE] = "they pass through code that is missing, or has neither unwind tables "
                             "nor frame pointers",
        [WALK_CUT_BAD_FRAME] = "they pass through code whose unwind tables are wrong",
        [WALK_CUT_DEPTH] = "they are too deep for a record",
        [WALK_CUT_UNSUPPORTED] = "ferv unwinds only 64-bit x86 and ARM code; try --call-graph fp",
        [WALK_CUT_PRECISE] = PRECISE_REASON,
        [WALK_CUT_BACKLOG] = "ferv fell behind, and gave up their copies of the stack to keep the "
                             "samples. Lower the rate with -F",
        [WALK_CUT_UNKNOWN] = "for a reason that only a later ferv knows",
    };
    if (end == WALK_CUT_STACK && !unwound_live)
        return "they were deeper than the part that was recorded; 'ferv record -g' takes whole "
               "ones";
    return reasons[end];
}

void caveats_of_stacks(string_vec *caveats, const struct tally *tally, bool unwound_live)
{
    double share = percent_of(tally_cut(tally), tally_walked(tally));
    enum walk_end commonest = WALK_CUT_STACK;
    for (enum walk_end end = WALK_CUT_STACK; end < WALK_END_COUNT; end++)
        commonest = tally->walks[end] > tally->walks[commonest] ? end : commonest;
    if (share >= CUT_LIMIT)
        vec_push(caveats, xasprintf("%.1f%% of stacks are cut, and hang under [cut]. Mostly %s.",
                                    share, reason_for_cut(commonest, unwound_live)));
    if (!unwound_live &&
        percent_of(tally->walks[WALK_CUT_PRECISE], tally_walked(tally)) >= CUT_LIMIT)
        vec_push(caveats,
                 xstrdup("perf took these stacks later than their precise addresses, and did not "
                         "note where. ferv has checked every caller against the code, but one that "
                         "calls through a pointer can still be wrong."));
}

void caveats_of_profile(string_vec *caveats, const struct profile *profile)
{
    double share = percent_of(profile->unjoined_stacks, profile->stacks);
    if (share >= CUT_LIMIT)
        vec_push(caveats, xasprintf("%.1f%% of the kernel's call chains lack the sampled function, "
                                    "which hangs under [cut]: " PRECISE_REASON ".",
                                    share));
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

static bool sees_kernel(const struct recording *recording)
{
    vec_each (event, &recording->events.events)
        if (!event->attr.exclude_kernel && !event_is_waiting(event))
            return true;
    return false;
}

void caveats_of_file(string_vec *caveats, const char *name, const struct recording *recording,
                     const struct reader_gaps *gaps, const struct tally *tally)
{
    const u64 *facts = recording->facts;
    u64 cpu_time = facts[FACT_USER_TIME] + facts[FACT_KERNEL_TIME];
    add_gaps(caveats, name, gaps);
    caveats_of_sampling(caveats, tally,
                        cpu_time ? cpu_time
                                 : (tally->last_time - tally->first_time) * tally->throttled.count);
    if (recording->has_hardware_trace)
        vec_push(caveats,
                 xstrdup("the hardware trace in this file (Intel PT, CoreSight or the like) is "
                         "skipped: only its other samples are shown."));
    double in_kernel = percent_of(facts[FACT_KERNEL_TIME], cpu_time);
    if (!sees_kernel(recording) && in_kernel >= UNSEEN_KERNEL_LIMIT && cpu_time >= MEASURABLE_TIME)
        vec_push(
            caveats,
            xasprintf("%.0f%% of the CPU time was in the kernel, which was not sampled: shares "
                      "are of the rest. Seeing it takes kernel.perf_event_paranoid=1 or sudo.",
                      in_kernel));
}

void unnamed_add(struct unnamed_tally *tally, const struct function *function, u64 samples)
{
    tally->samples += samples;
    if (function_has_name(function))
        return;
    tally->unnamed += samples;
    table_get(&tally->modules, function->module)->samples += samples;
}

void unnamed_add_profile(struct unnamed_tally *tally, const struct profile *profile,
                         struct symbolizer *symbolizer)
{
    vec_each (entry, &profile->entries) {
        u32 frame = names_own_frame(symbolizer_name(symbolizer, entry->key.location));
        unnamed_add(tally, symbolizer_function(symbolizer, frame), entry->weight.samples);
    }
}

static char *how_to_name(const struct module *module)
{
    if (!module)
        return xstrdup("memory of which the recording has no map.");
    if (module->key.kind == MODULE_JIT)
        return xasprintf(
            "%s. Have the runtime write a perf map: node --perf-basic-prof, python -X perf, "
            "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit.",
            module->label);
    if (module->problem && module->key.kind == MODULE_FILE)
        return xasprintf("%s: %s. Give a folder that holds the recorded file with --symfs.",
                         module->path, module->problem);
    if (module->problem)
        return xasprintf("%s: %s%s", module->label, module->problem,
                         text_ends(module->problem, ".") ? "" : ".");
    if (module->key.kind != MODULE_FILE)
        return xasprintf("%s.", module->label);
    bool is_packaged =
        (text_starts(module->path, "/usr/") && !text_starts(module->path, "/usr/local/")) ||
        text_starts(module->path, "/lib") || text_starts(module->path, "/bin/");
    return xasprintf(
        "%s, which is stripped. %s", module->label,
        is_packaged ? "Install its debug package (-dbgsym or -debuginfo), or set DEBUGINFOD_URLS."
                    : "Build it with -g and do not strip it, or put its debug file beside it.");
}

void caveats_of_names(string_vec *caveats, const struct unnamed_tally *tally)
{
    const struct unnamed_module *worst = NULL, *kernel = NULL;
    vec_each (entry, &tally->modules) {
        worst = !worst || entry->samples > worst->samples ? entry : worst;
        if (entry->key && entry->key->key.kind == MODULE_KERNEL && entry->key->problem)
            kernel = entry;
    }
    double share = percent_of(tally->unnamed, tally->samples);
    if (worst && share > UNNAMED_LIMIT) {
        AUTO_FREE char *remedy = how_to_name(worst->key);
        vec_push(caveats, xasprintf("%.0f%% of samples have no name, most in %s", share, remedy));
    }
    if (kernel && (kernel != worst || share <= UNNAMED_LIMIT)) {
        AUTO_FREE char *remedy = how_to_name(kernel->key);
        vec_push(caveats, xasprintf("no names for %s", remedy));
    }
}

void unnamed_deinit(struct unnamed_tally *tally)
{
    table_deinit(&tally->modules);
}
