#include "analysis/verdict/name_caveats.h"

#include "base/text.h"
#include "binary/jit/jit_makers.h"

#define WORTH_A_WARNING 5.0

static struct unnamed_event *sums_of(struct unnamed_tally *tally, u32 event)
{
    vec_extend_to(&tally->events, (size_t)event + 1);
    return &tally->events.items[event];
}

void unnamed_add(struct unnamed_tally *tally, const struct function *function, u32 event,
                 u64 period)
{
    struct unnamed_event *sums = sums_of(tally, event);
    sums->all += period;
    sums->folded += function->is_folded ? period : 0;
    sums->doubtful += function->is_doubtful ? period : 0;
    if (function_has_name(function) || (tally->folds && function_is_of_interpreter(function)))
        return;
    sums->unnamed += period;
    struct unnamed_module wanted = {.key = {function->module, event}};
    table_get(&tally->modules, wanted.key)->period += period;
}

void unnamed_add_profile(struct unnamed_tally *tally, const struct profile *profile,
                         struct symbolizer *symbolizer)
{
    const struct sample_filter *filter = tally->filter;
    vec_each (entry, &profile->entries) {
        const struct context *who = &profile->contexts.items[entry->key.context];
        u32 frame = names_own_frame(symbolizer_name(symbolizer, entry->key.location));
        const struct function *function = symbolizer_function(symbolizer, frame);
        if (!filter ||
            (filter_accepts_context(filter, who) && filter_accepts_function(filter, function)))
            unnamed_add(tally, function, who->key.event, entry->weight.period);
        else
            sums_of(tally, who->key.event)->all += entry->weight.period;
    }
}

static char *explain_problem(const struct module *module, const char *problem)
{
    bool is_file = module->key.kind == MODULE_FILE;
    return xasprintf("%s: %s%s", is_file ? module->path : module->label, problem,
                     text_ends(problem, ".") ? ""
                     : is_file ? ". Give a folder that holds the recorded file with --symfs."
                               : ".");
}

static char *how_to_name(const struct module *module)
{
    if (!module)
        return xstrdup("memory of which the recording has no map.");
    if (module_problem(module))
        return explain_problem(module, module_problem(module));
    if (module->jit.covered)
        return xasprintf("%s, which was mapped over the code of %s and may be a copy of that. "
                         "Record it again with this ferv, which compares them.",
                         module->label, module->jit.covered->label);
    if (module->key.kind == MODULE_JIT) /* of a recorder that kept no reason */
        return xasprintf("%s. %s", module->label, jit_advice(module->makers, module->names));
    if (module_is_kernel(module))
        return xasprintf("%s, at addresses that none of the kernel's symbols covers.",
                         module->label);
    if (module->key.kind == MODULE_VDSO)
        return xasprintf("%s, which the kernel provides with only its entry points named.",
                         module->label);
    if (module->key.kind != MODULE_FILE)
        return xasprintf("%s, which is neither a file nor JIT code.", module->label);
    bool is_packaged =
        (text_starts(module->path, "/usr/") && !text_starts(module->path, "/usr/local/")) ||
        text_starts(module->path, "/lib") || text_starts(module->path, "/bin/");
    return xasprintf(
        "%s, which is stripped. %s", module->label,
        is_packaged ? "Install its debug package (-dbgsym or -debuginfo), or set DEBUGINFOD_URLS."
                    : "Build it with -g and do not strip it, or put its debug file beside it.");
}

/* Such as "96% of samples", for the first event in which a sum is large; else NULL. */
static char *first_large_share(const struct unnamed_tally *tally, size_t field, u32 *event)
{
    bool is_first = true;
    vec_each (sums, &tally->events) {
        double share = percent_of(*(const u64 *)((const char *)sums + field), sums->all);
        *event = (u32)(sums - tally->events.items);
        if (share > WORTH_A_WARNING)
            return xasprintf("%.0f%% of samples%s%s", share, is_first ? "" : " of ",
                             is_first       ? ""
                             : tally->names ? tally->names->events.items[*event].name
                                            : "a later event");
        is_first &= !sums->all;
    }
    return NULL;
}

static void add_unnamed(string_vec *caveats, const struct unnamed_tally *tally)
{
    const struct unnamed_module *worst = NULL;
    const struct module *kernel = NULL;
    u32 event;
    AUTO_FREE char *share =
        first_large_share(tally, offsetof(struct unnamed_event, unnamed), &event);
    vec_each (entry, &tally->modules) {
        const struct module *module = entry->key.module;
        if (share && entry->key.event == event && (!worst || entry->period > worst->period))
            worst = entry;
        if (module && module->key.kind == MODULE_KERNEL && module->problem)
            kernel = module;
    }
    if (worst) {
        AUTO_FREE char *remedy = how_to_name(worst->key.module);
        vec_push(caveats, xasprintf("%s have no name, most in %s", share, remedy));
    }
    if (kernel && (!worst || kernel != worst->key.module)) {
        AUTO_FREE char *remedy = how_to_name(kernel);
        vec_push(caveats, xasprintf("no names for %s", remedy));
    }
}

void caveats_of_names(string_vec *caveats, const struct unnamed_tally *tally)
{
    u32 event;
    AUTO_FREE char *folded =
        first_large_share(tally, offsetof(struct unnamed_event, folded), &event);
    AUTO_FREE char *doubtful =
        first_large_share(tally, offsetof(struct unnamed_event, doubtful), &event);
    add_unnamed(caveats, tally);
    if (folded)
        vec_push(
            caveats,
            xasprintf(
                "%s are in identical functions that were folded into one, shown as 'a | b'. Any of "
                "them may have been called, and the source lines are those of just one. To tell "
                "them apart, link with --icf=none, or compile with gcc's -fno-ipa-icf.",
                folded));
    if (doubtful)
        vec_push(caveats,
                 xasprintf("%s may have the wrong name: several JIT functions had their address, "
                           "and no time in the runtime's file can be matched with the samples'. A "
                           "jitdump stamped by CLOCK_MONOTONIC tells them apart, under 'ferv "
                           "record' or 'perf record -k mono'.",
                           doubtful));
}

void name_caveats_update(struct name_caveats *own, string_vec *caveats,
                         const struct profile *profile, struct symbolizer *symbolizer)
{
    struct unnamed_tally tally = {.filter = own->filter, .names = own->events, .folds = own->folds};
    size_t kept = 0;
    for (size_t i = 0; i < caveats->count; i++) {
        if (i - own->first < own->count)
            free(caveats->items[i]);
        else
            caveats->items[kept++] = caveats->items[i];
    }
    own->first = caveats->count = kept;
    unnamed_add_profile(&tally, profile, symbolizer);
    caveats_of_names(caveats, &tally);
    own->count = caveats->count - own->first;
    unnamed_deinit(&tally);
}

void unnamed_deinit(struct unnamed_tally *tally)
{
    vec_deinit(&tally->events);
    table_deinit(&tally->modules);
}
