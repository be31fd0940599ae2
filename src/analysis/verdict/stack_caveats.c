#include "analysis/verdict/stack_caveats.h"

#include "base/text.h"

#define CUT_LIMIT 1.0
#define PRECISE_REASON                                                                             \
    "the event is precise, and the thread had moved on by the time that its stack was taken. An "  \
    "event that is not, such as -e cycles, gives whole ones"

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
