#include "analysis/verdict/script_caveats.h"

#include "analysis/stacks/scripts.h"
#include "base/text.h"

#define FEWEST_MARKED 25 /* the first few of any run come before ferv is ready for them */
#define FEWEST_GONE 250  /* frames; node starts while ferv is still reading its binary */
#define NOTABLE_GONE_PERCENT 5.0
#define FEWEST_SAMPLES 5
#define BUSY_PERCENT 20.0
#define EXACT_READING "They are exact with --sampler ptrace, and as root from about 0.1 s on."

void caveats_of_marks(string_vec *caveats, const struct tally *tally)
{
    static const struct {
        enum interpreted_mark mark;
        double limit;
        const char *words;
    } marks[] = {
        {MARK_DAMAGED, 2,
         "have none, as they were torn or unreadable, and the rest may give very brief calls' time "
         "to their callers"},
        {MARK_MOVED_ON, 5, "have none, as the thread had stopped before they were read"},
        {MARK_UNPAIRED, 10, "lack the native code that they called, as they were read later"},
    };
    AUTO_BUFFER text = {0};
    array_each (each, marks) {
        u64 count = tally->marks[each->mark];
        double share = percent_of(count, tally->interpreted);
        if (count >= FEWEST_MARKED && share >= each->limit)
            buffer_printf(&text, "%s %.0f%% %s", text.count ? ";" : "", share, each->words);
    }
    if (text.count)
        vec_push(caveats,
                 xasprintf("of the samples that should have a script's frames,%s. " EXACT_READING,
                           buffer_as_text(&text)));
    double gone = percent_of(tally->marks[MARK_GONE], tally->interpreted);
    if (tally->marks[MARK_GONE] >= FEWEST_GONE && gone >= NOTABLE_GONE_PERCENT)
        vec_push(
            caveats,
            xasprintf("for each 100 samples, %.0f frames have no name, as their functions had been "
                      "moved or freed, or their process had ended, before ferv could read them.",
                      gone));
}

enum language profile_busy_interpreter(const struct profile *profile)
{
    const struct module_set *modules = &profile->locations.machine->modules;
    AUTO_FREE u64 *by_module = xzalloc(modules->entries.count + 1, sizeof(u64));
    u64 samples[LANGUAGE_COUNT] = {0}, all = 0;
    vec_each (entry, &profile->entries) {
        const struct location *location = &profile->locations.all.items[entry->key.location];
        if (!location->module || location->key.cpu_mode != PERF_RECORD_MISC_USER)
            continue;
        by_module[location->module->id] += entry->weight.samples;
        all += entry->weight.samples;
    }
    vec_each (entry, &modules->entries)
        if (entry->module->key.kind == MODULE_FILE)
            samples[language_of_file(entry->module->label)] += by_module[entry->module->id];
    for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (samples[language] >= FEWEST_SAMPLES &&
            percent_of(samples[language], all) >= BUSY_PERCENT)
            return language;
    return LANGUAGE_NONE;
}

void caveats_of_bare_interpreter(string_vec *caveats, const struct profile *profile)
{
    enum language language = profile_busy_interpreter(profile);
    if (language)
        vec_push(caveats, xasprintf("much of the time is in the %s interpreter. With -g, ferv "
                                    "records the functions that it runs.",
                                    language_facts(language)->name));
}

static bool sounds_native(const char *name)
{
    for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (language_has_prefix(language, name))
            return true;
    return false;
}

/* A few samples, from before and after the script, still have the interpreter's frames. */
static bool finds_any(const struct sample_filter *filter, const struct profile *profile,
                      struct symbolizer *symbolizer)
{
    for (u32 location = 0; location < profile->locations.all.count; location++)
        symbolizer_name(symbolizer, location);
    vec_each (function, &symbolizer->functions)
        if (!function_is_of_interpreter(function) && filter_accepts_function(filter, function))
            return true;
    return false;
}

void caveats_of_folding(string_vec *caveats, const struct sample_filter *filter,
                        const struct profile *profile, struct symbolizer *symbolizer)
{
    if (!filter->symbols.count || !profile_has_scripts(profile))
        return;
    bool is_missed = !finds_any(filter, profile, symbolizer);
    vec_each (name, &filter->symbols)
        is_missed |= filter->symbols.count > 1 && sounds_native(*name);
    if (is_missed)
        vec_push(caveats, xstrdup("-S may name a function that is folded away. " NATIVE_ADVICE));
}
