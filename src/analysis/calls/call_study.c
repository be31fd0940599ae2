#include "analysis/calls/call_study.h"

#include "analysis/calls/call_caveats.h"
#include "analysis/calls/call_choice.h"
#include "base/clock.h"
#include "base/text.h"
#include "binary/name_match.h"
#include "formats/calls_io.h"
#include "profile/call_ranges.h"

#define LONGEST_INTERRUPT (150 * MICROSECOND) /* of a sample, under a hypervisor */

struct studying {
    struct inquiry *inquiry;
    const struct recording *recording;
    const struct call_choice *choice;
    call_list calls;  /* see calls_sort() */
    string_vec names; /* by function of the symbolizer, as in the source */
};

/* Those of a goroutine have its function on their stacks. */
struct owner_test {
    const struct studying *studying;
    const char *name;
    u32_vec locations;
};

static void name_functions(struct studying *studying)
{
    struct symbolizer *symbolizer = studying->inquiry->lineup.symbolizer;
    for (u32 location = 0; location < symbolizer->locations->all.count; location++)
        symbolizer_name(symbolizer, location);
    vec_each (function, &symbolizer->functions)
        vec_push(&studying->names,
                 name_in_source(function->spellings.count ? function->spellings.items[0].raw
                                                          : function->name));
}

static bool has_function(void *context, u32 sample)
{
    struct owner_test *test = context;
    const struct lineup *lineup = &test->studying->inquiry->lineup;
    profile_list_locations(lineup->profile, lineup->history->samples.items[sample].stack,
                           &test->locations);
    vec_each (location, &test->locations) {
        u32 frame = names_own_frame(symbolizer_name(lineup->symbolizer, *location));
        u32 function = lineup->symbolizer->frames.items[frame].function;
        if (function < test->studying->names.count &&
            text_equal(test->studying->names.items[function], test->name))
            return true;
    }
    return false;
}

/* After a tail jump, a stack may go straight from the callee to the function's caller. */
static bool *find_common(const struct studying *studying, const struct function_study *study,
                         u32 id)
{
    const struct call_log *log = &studying->recording->calls;
    AUTO_FREE bool *is_caller = xzalloc(log->callers.count + 1, sizeof(bool));
    bool *is_common = xzalloc(studying->names.count + 1, sizeof(bool));
    struct strpool names = {0};
    strpool_add(&names, study->name);
    vec_each (call, &studying->calls) {
        if (call->function != id || is_caller[call->caller])
            continue;
        AUTO_FREE char *name = name_in_source(log->callers.items[call->caller].symbol);
        strpool_add(&names, name);
        is_caller[call->caller] = true;
    }
    for (size_t i = 0, known = names.entries.count; i < studying->names.count; i++)
        is_common[i] =
            strpool_id(&names, studying->names.items[i], strlen(studying->names.items[i])) < known;
    strpool_deinit(&names);
    return is_common;
}

/* Goroutines' calls overlap without nesting, so only one that calls itself is known. */
static bool is_nested(const struct studying *studying, const struct call *call, struct call *outer)
{
    const struct call_log *log = &studying->recording->calls;
    const struct timed_function *function = &log->functions.items[call->function];
    if (function->is_of_tasks)
        return log->callers.items[call->caller].symbol == function->symbol;
    if (call->tid == outer->tid && call->end <= outer->end)
        return true;
    *outer = *call;
    return false;
}

static struct span span_of(const struct studying *studying, const struct call *call)
{
    return (struct span){call->start, call->end,
                         history_find_life(studying->inquiry->history, call->tid)};
}

/* A sample's interrupt lengthens a short call, which would then be slow for having been seen. */
static u64 own_length(const struct studying *studying, const struct call *call)
{
    const struct history *history = studying->inquiry->history;
    u32 id = history_find_life(history, call->tid);
    u64 length = call_length(call);
    if (id == NO_LIFE || call_choice_has_limit(studying->choice))
        return length;
    const struct life *life = &history->lives.items[id];
    bool is_sampled = history_count_samples(history, life, call->end) >
                      history_count_samples(history, life, call->start);
    return length - (is_sampled ? MIN(length, LONGEST_INTERRUPT) : 0);
}

static u64 find_slow_from(const struct studying *studying, const struct function_study *study,
                          u32 id)
{
    u64_vec lengths = {0};
    if (call_choice_has_limit(studying->choice))
        return call_choice_least(studying->choice, &studying->calls, id);
    vec_each (call, &studying->calls)
        if (call->function == id && call_is_timed(call))
            vec_push(&lengths, call_length(call) <= study->median
                                   ? call_length(call)
                                   : MAX(own_length(studying, call), study->median));
    vec_sort(&lengths, compare_u64);
    u64 least = lengths.count ? lengths_slow_from(&lengths, SLOW_FACTOR) : UINT64_MAX;
    vec_deinit(&lengths);
    return least;
}

static bool is_hung(const struct studying *studying, const struct function_study *study,
                    const struct call *call)
{
    return call->how == CALL_OPEN &&
           call_length(call) > (studying->choice->over
                                    ? studying->choice->over
                                    : MAX(study->longest, study->median * SLOW_FACTOR));
}

/* Only the outermost of nested calls has a span. */
static void compare_slow(const struct studying *studying, struct function_study *study, u32 id)
{
    struct owner_test test = {studying, study->name, {0}};
    span_list others = {0};
    struct call outer = {0}, outer_hung = {0};
    vec_each (call, &studying->calls) {
        if (call->function != id)
            continue;
        if (is_hung(studying, study, call) && !is_nested(studying, call, &outer_hung))
            vec_push(&study->hung, span_of(studying, call));
        if (!call_is_timed(call) || is_nested(studying, call, &outer))
            continue;
        bool is_slow =
            call_length(call) >= study->slow_from && own_length(studying, call) >= study->slow_from;
        vec_push(is_slow ? &study->slow : &others, span_of(studying, call));
    }
    AUTO_FREE bool *is_common = find_common(studying, study, id);
    struct contrast_setup setup = {
        .inquiry = studying->inquiry,
        .recording = studying->recording,
        .slow = &study->slow,
        .others = &others,
        .other_count = others.count,
        .is_common = is_common,
        .function_count = studying->names.count,
        .rules = {.owns = study->function->is_of_tasks ? has_function : NULL, .context = &test}};
    if (study->slow.count)
        contrast_init(&study->contrast, &setup);
    setup.slow = &study->hung;
    if (study->hung.count)
        contrast_init(&study->hang, &setup);
    vec_deinit(&test.locations);
    vec_deinit(&others);
}

static void offer_slowest(call_list *slowest, const struct call *call)
{
    if (slowest->count == SLOWEST_CALLS && call_length(call) <= call_length(vec_last(slowest)))
        return;
    slowest->count -= slowest->count == SLOWEST_CALLS;
    vec_push(slowest, *call);
    for (struct call *at = vec_last(slowest);
         at > slowest->items && call_length(at - 1) < call_length(at); at--) {
        at[0] = at[-1];
        at[-1] = *call;
    }
}

static void count_calls(const struct studying *studying, struct function_study *study, u32 id,
                        u64_vec *lengths)
{
    struct call outer = {0};
    vec_each (call, &studying->calls) {
        if (call->function != id)
            continue;
        bool is_inner = is_nested(studying, call, &outer);
        study->count++;
        study->nested += is_inner;
        study->by_end[call->how]++;
        if (call_is_timed(call))
            vec_push(lengths, call_length(call));
        study->total += call_is_timed(call) && !is_inner ? call_length(call) : 0;
        if (call_is_timed(call) || call->how == CALL_OPEN)
            offer_slowest(&study->slowest, call);
    }
}

static void describe_lengths(struct function_study *study, u64_vec *lengths)
{
    vec_sort(lengths, compare_u64);
    study->timed = lengths->count;
    study->median = lengths_quantile(lengths, 500);
    study->p90 = lengths_quantile(lengths, 900);
    study->p99 = lengths_quantile(lengths, 990);
    study->p999 = lengths_quantile(lengths, 999);
    study->longest = *vec_last(lengths);
    lengths_histogram(lengths, &study->histogram);
    if (study->median < study->cost_inside) {
        study->cost = part_of(study->cost, study->median, study->cost_inside);
        study->cost_inside = study->median;
    }
}

static struct function_study study_function(const struct studying *studying, u32 id)
{
    const struct timed_function *function = &studying->recording->calls.functions.items[id];
    struct function_study study = {.function = function,
                                   .name = name_in_source(function->symbol),
                                   .cost = function->cost,
                                   .cost_inside = function->cost_inside};
    u64_vec lengths = {0};
    count_calls(studying, &study, id, &lengths);
    if (lengths.count)
        describe_lengths(&study, &lengths);
    vec_deinit(&lengths);
    study.slow_from = find_slow_from(studying, &study, id);
    compare_slow(studying, &study, id);
    return study;
}

void call_study_init(struct call_study *study, struct inquiry *inquiry,
                     const struct recording *recording, const struct call_choice *choice,
                     string_vec *caveats)
{
    const struct call_log *log = &recording->calls;
    struct studying studying = {.inquiry = inquiry, .recording = recording, .choice = choice};
    *study = (struct call_study){.log = log, .history = inquiry->history};
    if (!log->method)
        return;
    if (!calls_unpack(log, &studying.calls) && !string_vec_contains(caveats, CALLS_ARE_DAMAGED))
        vec_push(caveats, xstrdup(CALLS_ARE_DAMAGED));
    calls_sort(&studying.calls);
    name_functions(&studying);
    for (u32 id = 0; id < log->functions.count; id++)
        if (call_choice_has_function(choice, log, id))
            vec_push(&study->functions, study_function(&studying, id));
    caveats_of_calls(caveats, study);
    string_vec_deinit(&studying.names);
    vec_deinit(&studying.calls);
}

void call_study_deinit(struct call_study *study)
{
    vec_each (function, &study->functions) {
        free(function->name);
        vec_deinit(&function->histogram);
        vec_deinit(&function->slow);
        vec_deinit(&function->hung);
        contrast_deinit(&function->hang);
        vec_deinit(&function->slowest);
        contrast_deinit(&function->contrast);
    }
    vec_deinit(&study->functions);
}
