#include "profile/symbolizer.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/aliases.h"
#include "binary/demangle.h"
#include "binary/script_text.h"
#include "machine/functions.h"

#define MOST_FOLDED_SHOWN 7

static const char *add_spelling(struct symbolizer *symbolizer, struct function *function,
                                const char *raw)
{
    AUTO_FREE char *readable = !symbolizer->demangles         ? NULL
                               : symbolizer->omits_parameters ? demangle_briefly(raw)
                                                              : demangle(raw);
    if (!readable && symbolizer->demangles && function->may_be_ada)
        readable = demangle_ada(raw);
    const char *name = readable ? strpool_add(&symbolizer->strings, readable) : raw;
    vec_push(&function->spellings, (struct spelling){raw, name});
    return name;
}

/* Nothing tells which of the functions that share their code was called, so the name has all. */
static void name_function(struct symbolizer *symbolizer, struct function *function,
                          const char *aliases)
{
    AUTO_BUFFER shown = {0};
    size_t folded = 0;
    function->name = add_spelling(symbolizer, function, function->key.name);
    for (struct alias alias; aliases_next(&aliases, &alias);) {
        const char *name = add_spelling(
            symbolizer, function, strpool_add_n(&symbolizer->strings, alias.name, alias.length));
        if (alias.kind == ALIAS_FOLDED && ++folded <= MOST_FOLDED_SHOWN)
            buffer_printf(&shown, FOLD_MARK "%s", name);
    }
    if (folded > MOST_FOLDED_SHOWN)
        buffer_printf(&shown, FOLD_MARK "%zu more", folded - MOST_FOLDED_SHOWN);
    function->is_folded = folded;
    if (folded)
        function->name =
            strpool_printf(&symbolizer->strings, "%s%s", function->name, buffer_as_text(&shown));
}

/* Each of Python's packages has an __init__.py, which is known by its folder. */
static const char *telling_end(const struct module *script)
{
    const char *end = script->path + strlen(script->path);
    if (!text_ends(script->path, "/__init__.py"))
        return script->label;
    for (end -= strlen("/__init__.py"); end > script->path && end[-1] != '/';)
        end--;
    return end;
}

static void describe_script(struct symbolizer *symbolizer, struct function *function)
{
    const struct interpreted_function *script =
        function_is_script(function)
            ? machine_find_function(symbolizer->locations->machine,
                                    interpreted_address_in(function->module, function->key.start))
            : NULL;
    function->first_line = script ? script->first_line : 0;
    function->is_top_level = script && script_is_top_level(function->name);
    function->label = function->is_top_level
                          ? strpool_printf(&symbolizer->strings, "%s (%s)", function->name,
                                           telling_end(function->module))
                          : function->name;
}

static u32 function_of_symbol(struct symbolizer *symbolizer, const struct location *location,
                              enum function_kind kind, const struct symbol *symbol)
{
    struct strpool *strings = &symbolizer->strings;
    const char *dso = kind == FUNCTION_CUT ? symbol->name
                      : location->module   ? location->module->label
                                           : "[unknown]";
    struct function wanted = {.key = {strpool_add(strings, symbol->name), strpool_add(strings, dso),
                                      symbol->start, kind, location->key.cpu_mode}};
    bool is_new;
    struct function *function = table_add(&symbolizer->functions, wanted.key, &is_new);
    if (is_new) {
        function->may_be_ada = symbol->may_be_ada;
        name_function(symbolizer, function, symbol->aliases);
        function->module = location->module;
        describe_script(symbolizer, function);
    }
    function->is_doubtful |= symbol->is_doubtful;
    return table_id(&symbolizer->functions, function);
}

static u32 find_function(struct symbolizer *symbolizer, const struct location *location,
                         enum function_kind kind, const char *name)
{
    return function_of_symbol(symbolizer, location, kind, &(struct symbol){.name = name});
}

/* Addresses in a file can be looked up later. Those of nameless kernel or JIT code cannot. */
static u32 unknown_function(struct symbolizer *symbolizer, const struct location *location)
{
    const struct module *module = location->module;
    AUTO_FREE char *name = xasprintf("0x%016" PRIx64, location->key.offset);
    const char *label = name;
    if (module && module->key.kind == MODULE_JIT)
        label = "[JIT code with no name]";
    else if (module ? module_is_kernel(module) && !module->names
                    : location->key.cpu_mode == PERF_RECORD_MISC_KERNEL)
        label = "[kernel code with no name]";
    return find_function(symbolizer, location, FUNCTION_UNKNOWN, label);
}

static u32 real_function(struct symbolizer *symbolizer, const struct location *location,
                         u64 *symbol_offset)
{
    struct symbol symbol;
    if (!location->module ||
        !module_symbol(location->module, location->key.offset, location->key.time, &symbol))
        return unknown_function(symbolizer, location);
    *symbol_offset = location->key.offset - symbol.start;
    /* A runtime compiles one function many times, at many addresses. */
    if (location->module->key.kind == MODULE_JIT)
        symbol.start = 0;
    return function_of_symbol(symbolizer, location,
                              symbol.made_up ? FUNCTION_STRIPPED : FUNCTION_NAMED, &symbol);
}

static void add_frame(struct symbolizer *symbolizer, u32 function,
                      const struct source_frame *source)
{
    bool has_line = source && source->file;
    vec_push(
        &symbolizer->frames,
        (struct named_frame){function, has_line ? source->line : 0,
                             has_line ? strpool_add(&symbolizer->strings, source->file) : NULL});
}

static struct location_names look_up(struct symbolizer *symbolizer, const struct location *location)
{
    struct location_names names = {0};
    source_frames *source = &symbolizer->source;
    u32 real = real_function(symbolizer, location, &names.symbol_offset);
    source->count = 0;
    if (location->module &&
        (symbolizer->inlines || symbolizer->lines || module_is_script(location->module)))
        module_source(location->module, location->key.offset, location->key.time, source);
    const struct source_frame *innermost = source->count ? source->items : NULL;
    add_frame(symbolizer, real, innermost);
    names.first = (u32)symbolizer->frames.count;
    for (size_t i = 0; symbolizer->inlines && i + 1 < source->count; i++) {
        const char *name = source->items[i].function ? source->items[i].function : "[unknown]";
        struct symbol call = {.name = name,
                              .may_be_ada = symbolizer->functions.items[real].may_be_ada};
        add_frame(symbolizer, function_of_symbol(symbolizer, location, FUNCTION_INLINED, &call),
                  &source->items[i]);
    }
    add_frame(symbolizer, real, innermost && symbolizer->inlines ? vec_last(source) : innermost);
    names.count = (u32)symbolizer->frames.count - names.first;
    return names;
}

static struct location_names name_cut(struct symbolizer *symbolizer)
{
    if (!symbolizer->cut.count) {
        struct location nowhere = {.key.cpu_mode = PERF_RECORD_MISC_USER};
        symbolizer->cut =
            (struct location_names){.first = (u32)symbolizer->frames.count, .count = 1};
        add_frame(symbolizer, find_function(symbolizer, &nowhere, FUNCTION_CUT, "[cut]"), NULL);
    }
    return symbolizer->cut;
}

struct location_names symbolizer_name(struct symbolizer *symbolizer, u32 location)
{
    if (location == LOCATION_CUT)
        return name_cut(symbolizer);
    vec_extend_to(&symbolizer->by_location, (size_t)location + 1);
    struct location_names *names = &symbolizer->by_location.items[location];
    if (!names->count)
        *names = look_up(symbolizer, &symbolizer->locations->all.items[location]);
    return *names;
}

void symbolizer_init(struct symbolizer *symbolizer, const struct locations *locations,
                     struct symbolizer_setup setup)
{
    *symbolizer = (struct symbolizer){.locations = locations,
                                      .inlines = setup.inlines,
                                      .lines = setup.lines,
                                      .demangles = setup.demangles};
}

void symbolizer_deinit(struct symbolizer *symbolizer)
{
    vec_each (function, &symbolizer->functions)
        vec_deinit(&function->spellings);
    table_deinit(&symbolizer->functions);
    vec_deinit(&symbolizer->frames);
    vec_deinit(&symbolizer->by_location);
    strpool_deinit(&symbolizer->strings);
    vec_deinit(&symbolizer->source);
}

const char *function_file_label(const struct function *function, const char *file)
{
    return function_is_script(function) ? function->key.dso : path_base(file);
}
