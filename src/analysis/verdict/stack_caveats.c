#include "analysis/verdict/stack_caveats.h"

#include "base/printable.h"
#include "base/text.h"

#define CUT_LIMIT 1.0
#define LONE_CUT_LIMIT 5.0 /* any program has one now and then, as when its stack grows */
#define MAJOR_PERCENT 10.0 /* of the cut stacks */
#define MOST_REASONS 4
#define CALLERLESS_LIMIT 10.0
#define FEWEST_CALLERLESS 20
#define PRECISE_REASON                                                                             \
    "the event is precise, and the thread had moved on by the time that its stack was taken. An "  \
    "event that is not, such as -e cycles, gives whole ones"
#define STOP_THE_THREAD "--sampler ptrace stops a thread to read all of its stack"

/* The stacks that were cut for one reason, and in the code of one runtime. */
struct cause {
    enum walk_end end;
    struct code_maker maker;
    u64 stacks;
    const struct cut_place *commonest; /* may be NULL */
};

typedef VEC(struct cause) cause_vec;

static const struct wording {
    const char *reason;
    const char *remedy; /* may be NULL */
    bool names_module;
} wordings[WALK_END_COUNT] = {
    [WALK_CUT_STACK] = {"they go on past the kernel's copy of the stack, and the process could not "
                        "be read",
                        NULL, true},
    [WALK_CUT_LATE] = {"they are deeper than the kernel's copy, and may have changed before ferv "
                       "could read the rest",
                       STOP_THE_THREAD, true},
    [WALK_CUT_HOLE] =
        {"the kernel's copy stopped at an untouched page of the stack, and ferv could "
         "not read the rest in time",
         "Build with -fstack-clash-protection, which touches each page", true},
    [WALK_CUT_OTHER_STACK] = {"they go on in another stack than the one that the kernel copied, "
                              "and ferv could not read that in time",
                              STOP_THE_THREAD, true},
    [WALK_CUT_CHANGING] = {"they go on past the kernel's copy, and their outer callers change "
                           "faster than ferv can read them",
                           STOP_THE_THREAD, true},
    [WALK_CUT_REMAPPED] =
        {"the kernel walked them by the tables of code that had just been replaced",
         "Use --unwind copy", true},
    [WALK_CUT_NO_RULE] = {"they reach code that has neither unwind tables nor a frame pointer",
                          "Build it with -fasynchronous-unwind-tables, or give its assembly .cfi "
                          "directives",
                          true},
    [WALK_CUT_JIT] = {"they reach JIT code that keeps no frame pointer", NULL, true},
    [WALK_CUT_IN_HEAP] =
        {"they are of virtual threads, whose outer callers Java has left in its heap", NULL, false},
    [WALK_CUT_VM_ENDED] = {"their process ended before ferv could read what it had compiled",
                           "Let it run for longer", false},
    [WALK_CUT_NO_FILE] = {"they reach code whose file could not be read",
                          "Keep the file in place, and readable, while it is profiled", true},
    [WALK_CUT_NOT_ELF] =
        {"they reach code in a file that is not ELF, whose tables ferv cannot read",
         "If that code keeps frame pointers, --call-graph fp follows them", true},
    [WALK_CUT_NO_CODE] = {"they start at an address where no code is known to be mapped", NULL,
                          false},
    [WALK_CUT_BAD_FRAME] = {"the unwind tables lead to no known code: they are wrong there, or the "
                            "stack was being switched",
                            NULL, true},
    [WALK_CUT_NO_REGISTER] = {"the unwind tables need a register whose value ferv did not have",
                              NULL, true},
    [WALK_CUT_DEPTH] = {"they are too deep for a record", NULL, false},
    [WALK_CUT_UNSUPPORTED] = {"ferv unwinds only 64-bit x86 and ARM code", "Try --call-graph fp",
                              false},
    [WALK_CUT_PRECISE] = {PRECISE_REASON, NULL, false},
    [WALK_CUT_BACKLOG] = {"ferv fell behind, and gave up their copies of the stack to keep the "
                          "samples",
                          "Lower the rate with -F", false},
    [WALK_CUT_UNKNOWN] = {"they have a reason that only a later ferv knows", NULL, false},
};

static struct wording wording_of(const struct cause *cause, bool unwound_live)
{
    struct wording wording = wordings[cause->end];
    if (cause->maker.name && walk_family(cause->end) == WALK_CUT_NO_RULE)
        wording.remedy = cause->maker.remedy;
    if (cause->end == WALK_CUT_NO_FILE && !unwound_live)
        wording.remedy = "Point --symfs at a copy of the recorded machine's files";
    if (cause->end == WALK_CUT_STACK && !unwound_live)
        return (struct wording){"they were deeper than the part that was recorded",
                                "'ferv record -g' takes whole ones", false};
    return wording;
}

static struct cause *cause_for(cause_vec *causes, enum walk_end end, struct code_maker maker)
{
    vec_each (cause, causes)
        if (cause->end == end &&
            (cause->maker.name && maker.name ? text_equal(cause->maker.name, maker.name)
                                             : cause->maker.name == maker.name))
            return cause;
    vec_push(causes, (struct cause){.end = end, .maker = maker});
    return vec_last(causes);
}

static int compare_causes(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->stacks != b->stacks ? COMPARE(b->stacks, a->stacks) : COMPARE(a->end, b->end);
}

/* The commonest first. */
static void list_causes(const struct tally *tally, cause_vec *causes)
{
    u64 placed[WALK_END_COUNT] = {0};
    vec_each (place, &tally->cut_places) {
        struct cause *cause = cause_for(causes, (enum walk_end)place->key.end, place->maker);
        cause->stacks += place->stacks;
        placed[cause->end] += place->stacks;
        if (!cause->commonest || place->stacks > cause->commonest->stacks)
            cause->commonest = place;
    }
    for (enum walk_end end = WALK_CUT_STACK; end < WALK_END_COUNT; end++)
        if (tally->walks[end] > placed[end])
            cause_for(causes, end, (struct code_maker){0})->stacks +=
                tally->walks[end] - placed[end];
    vec_sort(causes, compare_causes);
}

static void put_place(buffer *text, const struct cause *cause)
{
    const struct cut_place *place = cause->commonest;
    if (cause->maker.name) {
        buffer_printf(text, " (%s's)", cause->maker.name);
    } else if (place && place->key.module) {
        buffer_text(text, place->stacks == cause->stacks ? " (in " : " (most in ");
        printable_put(text, place->key.module);
        buffer_u8(text, ')');
    }
}

static char *describe_cuts(const struct tally *tally, bool unwound_live)
{
    buffer text = {0};
    cause_vec causes = {0};
    list_causes(tally, &causes);
    buffer_printf(&text, "%.1f%% of stacks are cut, and hang under [cut].",
                  percent_of(tally_cut(tally), tally_walked(tally)));
    for (size_t i = 0; i < MIN(causes.count, MOST_REASONS); i++) {
        const struct cause *cause = &causes.items[i];
        struct wording wording = wording_of(cause, unwound_live);
        if (i && percent_of(cause->stacks, tally_cut(tally)) < MAJOR_PERCENT)
            break;
        if (i)
            buffer_printf(&text, " %.1f%% are cut because ",
                          percent_of(cause->stacks, tally_walked(tally)));
        else
            buffer_text(&text, " Mostly ");
        buffer_text(&text, wording.reason);
        if (wording.names_module)
            put_place(&text, cause);
        buffer_u8(&text, '.');
        if (wording.remedy)
            buffer_printf(&text, " %s.", wording.remedy);
    }
    vec_deinit(&causes);
    return buffer_as_text(&text);
}

void caveats_of_stacks(string_vec *caveats, const struct tally *tally, bool unwound_live)
{
    if (percent_of(tally_cut(tally), tally_walked(tally)) >=
        (tally_cut(tally) > 1 ? CUT_LIMIT : LONE_CUT_LIMIT))
        vec_push(caveats, describe_cuts(tally, unwound_live));
    double callerless = percent_of(tally->callerless_chains, tally->chains);
    if (unwound_live && callerless >= CALLERLESS_LIMIT &&
        tally->callerless_chains >= FEWEST_CALLERLESS)
        vec_push(caveats,
                 xasprintf("%.1f%% of stacks have no callers, as their code keeps no frame pointer "
                           "for the kernel to follow. Use -g in place of --call-graph fp.",
                           callerless));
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
