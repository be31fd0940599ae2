#include "analysis/calls/call_choice.h"

#include <math.h>

#include "binary/name_match.h"

static enum name_match match_of(const struct timed_function *function, const char *wanted)
{
    AUTO_FREE char *name = name_in_source(function->symbol);
    return function->is_dropped
               ? MATCH_NONE
               : name_match(function->symbol, name, wanted_name_of(wanted).function);
}

static enum name_match best_match(const struct call_log *log, const char *wanted)
{
    enum name_match best = MATCH_NONE;
    vec_each (function, &log->functions) {
        enum name_match match = match_of(function, wanted);
        best = MAX(best, match);
    }
    return best;
}

static struct error *not_timed(const struct call_log *log, const char *path, const char *wanted)
{
    AUTO_BUFFER names = {0};
    vec_each (function, &log->functions) {
        AUTO_FREE char *name = name_in_source(function->symbol);
        if (!function->is_dropped)
            buffer_printf(&names, "%s%s", names.count ? ", " : "", name);
    }
    return error_remedy(error_new("%s has no calls of '%s'", path, wanted),
                        "It has those of %s. Record others with 'ferv calls'.",
                        names.count ? buffer_as_text(&names) : "no function");
}

struct error *call_choice_check(const struct call_choice *choice, const struct recording *recording,
                                const char *path)
{
    if (!recording->calls.method)
        return error_remedy(error_new("%s has no timed calls", path),
                            "Record them with 'ferv calls FUNCTION -- COMMAND'.");
    vec_each (name, &choice->names)
        if (!best_match(&recording->calls, *name))
            return not_timed(&recording->calls, path, *name);
    return NULL;
}

bool call_choice_has_function(const struct call_choice *choice, const struct call_log *log,
                              u32 function)
{
    vec_each (name, &choice->names) {
        enum name_match match = match_of(&log->functions.items[function], *name);
        if (match && match == best_match(log, *name))
            return true;
    }
    return !choice->names.count && !log->functions.items[function].is_dropped;
}

u64 call_choice_least(const struct call_choice *choice, const call_list *calls, u32 function)
{
    u64_vec lengths = {0};
    u64 least = choice->over ? choice->over + 1 : 0;
    if (!choice->slowest)
        return least;
    vec_each (call, calls)
        if (call->function == function && call_is_timed(call))
            vec_push(&lengths, call_length(call));
    vec_sort(&lengths, compare_u64);
    size_t taken = (size_t)ceil((double)lengths.count * choice->slowest / 100 * (1 - 1e-12));
    least = taken && lengths.count ? MAX(least, lengths.items[lengths.count - taken]) : UINT64_MAX;
    vec_deinit(&lengths);
    return least;
}

void call_choice_apply(const struct call_choice *choice, const struct call_log *log,
                       call_list *calls)
{
    AUTO_FREE u64 *least = xzalloc(log->functions.count + 1, sizeof(u64));
    size_t kept = 0;
    for (u32 function = 0; function < log->functions.count; function++)
        least[function] = call_choice_has_function(choice, log, function)
                              ? call_choice_least(choice, calls, function)
                              : UINT64_MAX;
    vec_each (call, calls)
        if (call_length(call) >= MAX(least[call->function], 1) &&
            (call_is_timed(call) || !choice->slowest))
            calls->items[kept++] = *call;
    calls->count = kept;
}
