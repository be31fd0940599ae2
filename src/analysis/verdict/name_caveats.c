#include "analysis/verdict/name_caveats.h"

#include "base/text.h"

#define UNNAMED_LIMIT 5.0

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
