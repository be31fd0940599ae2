#include "analysis/code/sites.h"

#include "analysis/stacks/scripts.h"
#include "base/text.h"
#include "binary/name_match.h"

#define ANY_FUNCTION UINT32_MAX
#define LARGEST_LISTING (16 * MIB)

struct found {
    struct {
        u64 start, time;
        u32 function, inlined;
    } key;
    struct site site;
    u64 period, other_samples;
};

typedef TABLE(struct found) found_table;

static int compare_found(const void *left, const void *right)
{
    const struct found *a = left, *b = right;
    return a->period != b->period ? COMPARE(b->period, a->period)
                                  : COMPARE(b->other_samples, a->other_samples);
}

static void add_entry(const struct site_search *search, const struct profile_entry *entry, u32 only,
                      found_table *all)
{
    const struct context *context = &search->profile->contexts.items[entry->key.context];
    struct location_names names = symbolizer_name(search->symbolizer, entry->key.location);
    const struct location *location =
        &search->symbolizer->locations->all.items[entry->key.location];
    const struct named_frame *frames = &search->symbolizer->frames.items[names.first];
    const struct function *own = symbolizer_function(search->symbolizer, names_own_frame(names));
    if (own->key.kind == FUNCTION_UNKNOWN || !entry->weight.samples || function_is_script(own) ||
        !filter_accepts_context(search->filter, context) ||
        !filter_accepts_function(search->filter, own))
        return;
    for (u32 i = 0; i < names.count; i++) {
        if (only != ANY_FUNCTION && frames[i].function != only)
            continue;
        struct found wanted = {.key = {location->key.offset - names.symbol_offset,
                                       location->key.time, frames[names.count - 1].function,
                                       i + 1 < names.count ? frames[i].function : NOT_INLINED}};
        struct found *found = table_get(all, wanted.key);
        found->site = (struct site){location->module, location->key.offset, location->key.time,
                                    wanted.key.function, wanted.key.inlined};
        if (context->key.event == search->event)
            found->period += entry->weight.period;
        else
            found->other_samples += entry->weight.samples;
    }
}

/* A script's function ranks by its own time, and the user's by that of the libraries it calls too.
 */
static void add_scripts(const struct site_search *search, const struct profile_entry *entry,
                        u32 only, u32_vec *stack, found_table *all)
{
    struct symbolizer *symbolizer = search->symbolizer;
    const struct context *context = &search->profile->contexts.items[entry->key.context];
    if (!entry->weight.samples || !filter_accepts_context(search->filter, context))
        return;
    script_list_stack(search->profile, entry, stack);
    size_t users = script_find(symbolizer, stack, 0, script_rank_among(symbolizer, stack));
    for (size_t at = 0; (at = script_find(symbolizer, stack, at, RANK_NONE)) < stack->count; at++) {
        const struct location *location = &symbolizer->locations->all.items[stack->items[at]];
        u32 frame = names_own_frame(symbolizer_name(symbolizer, stack->items[at]));
        u32 function = symbolizer->frames.items[frame].function;
        if ((only != ANY_FUNCTION && function != only) ||
            !filter_accepts_function(search->filter, symbolizer_function(symbolizer, frame)))
            continue;
        struct found wanted = {.key = {0, 0, function, NOT_INLINED}};
        struct found *found = table_get(all, wanted.key);
        found->site =
            (struct site){location->module, location->key.offset, 0, function, NOT_INLINED};
        if (context->key.event == search->event && (!at || at == users))
            found->period += entry->weight.period;
        found->other_samples += entry->weight.samples;
    }
}

/* The table is sorted, and can no longer be searched. */
static found_table find_all(const struct site_search *search, u32 only)
{
    found_table all = {0};
    u32_vec stack = {0};
    bool has_scripts = profile_has_scripts(search->profile);
    vec_each (entry, &search->profile->entries) {
        add_entry(search, entry, only, &all);
        if (has_scripts)
            add_scripts(search, entry, only, &stack, &all);
    }
    vec_deinit(&stack);
    vec_sort(&all, compare_found);
    return all;
}

static u32 subject_of(const struct site *site)
{
    return site->inlined == NOT_INLINED ? site->function : site->inlined;
}

/* A function that only calls others has no site among the samples, but has among their stacks. */
static void add_caller(const struct site_search *search, u32 function, site_list *sites)
{
    const struct symbolizer *symbolizer = search->symbolizer;
    for (size_t id = 0; id < symbolizer->by_location.count && !sites->count; id++) {
        struct location_names names = symbolizer->by_location.items[id];
        const struct location *location = &symbolizer->locations->all.items[id];
        const struct named_frame *frames = &symbolizer->frames.items[names.first];
        for (u32 i = 0; i < names.count && location->module && !sites->count; i++)
            if (frames[i].function == function)
                vec_push(sites, (struct site){location->module, location->key.offset,
                                              location->key.time, frames[names.count - 1].function,
                                              i + 1 < names.count ? function : NOT_INLINED});
    }
}

void sites_of_function(const struct site_search *search, u32 function, site_list *sites)
{
    found_table all = find_all(search, function);
    vec_each (found, &all)
        vec_push(sites, found->site);
    table_deinit(&all);
    add_caller(search, function, sites);
}

/* The functions that a frame of generated code runs follow it. */
static bool runs_function(struct symbolizer *symbolizer, const u32_vec *stack, u32 function)
{
    for (size_t i = 0; i < stack->count && stack->items[i] != LOCATION_CUT; i++) {
        const struct module *module = symbolizer->locations->all.items[stack->items[i]].module;
        if (!module || module->key.kind != (i ? MODULE_INTERPRETED : MODULE_JIT))
            return false;
        u32 frame = names_own_frame(symbolizer_name(symbolizer, stack->items[i]));
        if (symbolizer->frames.items[frame].function == function)
            return true;
    }
    return false;
}

/* Not the interpreter's, and not those that had too few samples to be kept. */
static bool has_listing(const struct site *site)
{
    struct name_provider *names = module_detail(site->module);
    struct symbol symbol;
    if (!names || !names->ops->code ||
        !names->ops->symbol(names, site->offset, site->time, &symbol) ||
        text_equal(symbol.name, "Interpreter"))
        return false;
    AUTO_FREE u8 *code = symbol.size <= LARGEST_LISTING ? xalloc(symbol.size + 1) : NULL;
    return code && names->ops->code(names, &symbol, code);
}

void sites_of_compiled(const struct site_search *search, u32 function, site_list *sites)
{
    found_table all = {0};
    u32_vec stack = {0};
    vec_each (entry, &search->profile->entries) {
        script_list_stack(search->profile, entry, &stack);
        if (runs_function(search->symbolizer, &stack, function))
            add_entry(search, entry, ANY_FUNCTION, &all);
    }
    vec_sort(&all, compare_found);
    vec_each (found, &all)
        if (found->site.inlined == NOT_INLINED && has_listing(&found->site))
            vec_push(sites, found->site);
    vec_deinit(&stack);
    table_deinit(&all);
}

void sites_hottest(const struct site_search *search, size_t count, site_list *sites)
{
    found_table all = find_all(search, ANY_FUNCTION);
    vec_each (found, &all)
        if (found->site.inlined == NOT_INLINED && sites->count < count &&
            (found->site.module->key.kind != MODULE_INTERPRETED ||
             module_is_script(found->site.module)))
            vec_push(sites, found->site);
    table_deinit(&all);
}

static enum name_match match_of(const struct function *function, const char *wanted)
{
    enum name_match best = text_equal(function->name, wanted) ? MATCH_WHOLE : MATCH_NONE;
    if (function_is_interpreted(function))
        return text_equal(function->label, wanted) ? MATCH_WHOLE
                                                   : name_match_interpreted(function->name, wanted);
    vec_each (spelling, &function->spellings) {
        enum name_match match = name_match_with_inner(spelling->raw, spelling->name, wanted);
        best = MAX(best, match);
    }
    return best;
}

static struct error *no_such_function(const struct site_search *search, const found_table *all,
                                      const char *name)
{
    const struct function *functions = search->symbolizer->functions.items;
    struct nearest nearest;
    nearest_init(&nearest, name);
    AUTO_BUFFER hottest = {0};
    size_t listed = 0;
    vec_each (found, all) {
        const char *whole = functions[subject_of(&found->site)].name;
        bool is_script = module_is_script(found->site.module);
        AUTO_FREE char *bare =
            xstrndup(whole, is_script ? strlen(whole) : MAX(strcspn(whole, "(<"), 1));
        const char *last = strrchr(bare, ':');
        nearest_offer(&nearest, bare);
        nearest_offer(&nearest, last ? last + 1 : bare);
        if (found->site.inlined == NOT_INLINED && listed++ < NEAREST_LIMIT)
            buffer_printf(&hottest, "%s'%s'", hottest.count ? ", " : "", bare);
    }
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    struct error *error = error_new("no sample fell in a function called '%s'", name);
    if (!listed)
        return error_remedy(error, "No sample here has a function's name.");
    return error_remedy(error, "%sThe hottest are %s. %s", suggestion, buffer_as_text(&hottest),
                        profile_has_scripts(search->profile)
                            ? NATIVE_ADVICE
                            : "An inlined function is known only in code built with -g.");
}

/* Of functions that match equally well, the user's own is the one that is meant. */
static unsigned grade_of(const struct function *function, const char *wanted)
{
    enum name_match match = match_of(function, wanted);
    enum script_rank rank = function_is_script(function) ? script_rank_of(function)
                            : function->module && function->module->language ? RANK_NONE
                                                                             : RANK_OWN;
    return match ? match * (RANK_OWN + 1) + rank : 0;
}

struct error *sites_named(const struct site_search *search, const char *name, site_list *sites)
{
    found_table all = find_all(search, ANY_FUNCTION);
    unsigned best = 0;
    vec_each (found, &all) {
        unsigned match =
            grade_of(&search->symbolizer->functions.items[subject_of(&found->site)], name);
        if (match > best)
            sites->count = 0;
        if (match && match >= best)
            vec_push(sites, found->site);
        best = MAX(best, match);
    }
    struct error *error = best ? NULL : no_such_function(search, &all, name);
    table_deinit(&all);
    return error;
}
