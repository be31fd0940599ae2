#include "analysis/calls/call_caveats.h"

#include "base/printable.h"
#include "base/text.h"
#include "binary/name_match.h"

#define COSTLY_PART 10 /* of the median */
#define FEW_SAMPLES 10
#define NOTABLE_PART 1000 /* of the calls; fewer that are not timed change no percentile */

static void add_blind_times(string_vec *caveats, const struct call_log *log)
{
    static const char *const sentences[BLIND_REASON_COUNT] = {
        [BLIND_LATE] =
            "newly loaded code had no probes yet. ferv holds only a command for them, and "
            "only until it has the function. With sudo, probes also hold for a file that is loaded "
            "again.",
        [BLIND_FLOOD] = "the probes were taken out, as they took most of a thread's time. The "
                        "figures are of the calls in between. Time a caller that is called less.",
        [BLIND_LOST] = "their records came faster than ferv could take them. Raise -m, or time a "
                       "caller that is called less.",
        [BLIND_LIMIT] = "the recording had as many as it may hold. Record for a shorter time."};
    for (enum blind_reason reason = 0; reason < BLIND_REASON_COUNT; reason++)
        if (log->blind[reason])
            vec_push(caveats,
                     xasprintf("calls were not counted for %s, in which %s",
                               printable_time((double)log->blind[reason]).text, sentences[reason]));
}

static void add_untimed(string_vec *caveats, const struct call_study *study,
                        const struct function_study *function)
{
    u64 jumped = function->by_end[CALL_JUMPED], unseen = function->by_end[CALL_UNSEEN];
    bool has_breakpoints = study->log->method == PROBES_BREAKPOINTS;
    const char *remedy = has_breakpoints ? " A thread has only a few hardware breakpoints: with "
                                           "sudo, uprobes cover every return and many callers."
                                         : "";
    if (jumped > function->count / NOTABLE_PART)
        vec_push(caveats, xasprintf("ferv could not time %s of the calls of %s: it ends in a tail "
                                    "jump, and the place of the return had no probe.%s",
                                    printable_count(jumped).text, function->name, remedy));
    if (unseen > function->count / NOTABLE_PART)
        vec_push(caveats, xasprintf("ferv could not time %s of the calls of %s: no probe covered "
                                    "the way out.%s",
                                    printable_count(unseen).text, function->name, remedy));
}

static void add_doubts(string_vec *caveats, const struct function_study *function)
{
    const struct deed *chief =
        function->contrast.deeds.count ? function->contrast.deeds.items : NULL;
    if (function->timed && function->cost > function->median / COSTLY_PART)
        vec_push(caveats,
                 xasprintf("the probes of %s cost %s a call, over a tenth of its median. They slow "
                           "the program, and make short calls seem longer.",
                           function->name, printable_time((double)function->cost).text));
    if (chief && chief->kind <= DEED_COMMON_WORK && chief->samples < FEW_SAMPLES)
        vec_push(caveats, xasprintf("what the slow calls of %s ran rests on %u samples. Record for "
                                    "longer, or raise -F.",
                                    function->name, (unsigned)chief->samples));
}

void caveats_of_calls(string_vec *caveats, const struct call_study *study)
{
    vec_each (warning, &study->log->warnings)
        vec_push(caveats, xstrdup(*warning));
    add_blind_times(caveats, study->log);
    vec_each (function, &study->functions) {
        add_untimed(caveats, study, function);
        add_doubts(caveats, function);
    }
}

static bool is_called(const struct function *function, const char *name)
{
    if (function_is_interpreted(function) ||
        (function->module && function->module->key.kind == MODULE_JIT))
        return name_match_interpreted(function->name, name) >= MATCH_UNQUALIFIED ||
               name_match_with_inner(function->name, function->name, name) >= MATCH_UNQUALIFIED;
    return function->key.kind == FUNCTION_INLINED &&
           name_match(function->name, function->name, name) >= MATCH_UNQUALIFIED;
}

static bool can_be_timed(const struct function *function)
{
    return function->key.kind == FUNCTION_NAMED && function->module &&
           function->module->key.kind == MODULE_FILE;
}

/* Returns the function of that name in the stack, or NO_FRAME. */
static u32 search_stack(struct symbolizer *symbolizer, const u32_vec *locations, const char *name,
                        string_vec *callers)
{
    u32 found = NO_FRAME;
    vec_each (location, locations) {
        struct location_names names = symbolizer_name(symbolizer, *location);
        for (u32 frame = names.first; frame < names.first + names.count; frame++) {
            const struct function *function = symbolizer_function(symbolizer, frame);
            if (found == NO_FRAME && is_called(function, name))
                found = symbolizer->frames.items[frame].function;
            if (found == NO_FRAME || !can_be_timed(function))
                continue;
            if (!string_vec_contains(callers, function->name))
                vec_push(callers, xstrdup(function->name));
            return found;
        }
    }
    return found;
}

static struct error *refuse(const struct function *function, const char *name,
                            const string_vec *callers)
{
    AUTO_FREE char *list = text_list_briefly(callers);
    AUTO_FREE char *nearest =
        callers->count ? xasprintf("Its nearest callers that would do: %s. ", list) : xstrdup("");
    if (function->key.kind == FUNCTION_INLINED && !function_is_interpreted(function))
        return error_remedy(
            error_new("cannot time %s: it is only inlined, and so is never called", name),
            "%sOr build it with noinline.", nearest);
    AUTO_FREE char *kind =
        !function_is_interpreted(function)
            ? xstrdup("JIT code")
            : xasprintf("%s code, which is interpreted%s",
                        language_facts(function->module->language)->name,
                        module_is_vm(function->module) ? " or compiled by a JIT" : "");
    return error_remedy(
        error_new("cannot time %s: it is %s, and has no place in a file for a probe", name, kind),
        "%s'ferv run' finds a server's slow turns in any language.", nearest);
}

struct error *calls_explain_missing(const struct profile *profile, struct symbolizer *symbolizer,
                                    const char *name)
{
    string_vec callers = {0};
    u32_vec locations = {0};
    u32 found = NO_FRAME;
    vec_each (entry, &profile->entries) {
        profile_list_locations(profile, entry->key.stack, &locations);
        u32 function = search_stack(symbolizer, &locations, name, &callers);
        found = found == NO_FRAME ? function : found;
    }
    struct error *error =
        found != NO_FRAME
            ? refuse(&symbolizer->functions.items[found], name, &callers)
            : error_remedy(error_new("no function that the target loaded is called '%s'", name),
                           "'ferv report' shows those that ran. One that was stripped has no name, "
                           "nor has one that was inlined without -g.");
    string_vec_deinit(&callers);
    vec_deinit(&locations);
    return error;
}
