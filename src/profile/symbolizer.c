#include "profile/symbolizer.h"

#include <inttypes.h>

#include "binary/demangle.h"

static u32 find_function(struct symbolizer *symbolizer, const struct location *location,
                         enum function_kind kind, const char *name, u64 start)
{
    struct strpool *strings = &symbolizer->strings;
    const char *dso = kind == FUNCTION_CUT ? name
                      : location->module   ? location->module->label
                                           : "[unknown]";
    struct function wanted = {.key = {strpool_add(strings, name), strpool_add(strings, dso), start,
                                      kind, location->key.cpu_mode}};
    bool is_new;
    struct function *function = table_add(&symbolizer->functions, wanted.key, &is_new);
    if (is_new) {
        AUTO_FREE char *readable = symbolizer->demangles ? demangle(name) : NULL;
        function->name = readable ? strpool_add(strings, readable) : wanted.key.name;
        function->module = location->module;
    }
    return table_id(&symbolizer->functions, function);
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
    return find_function(symbolizer, location, FUNCTION_UNKNOWN, label, 0);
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
    return find_function(symbolizer, location, symbol.made_up ? FUNCTION_STRIPPED : FUNCTION_NAMED,
                         symbol.name, location->module->key.kind == MODULE_JIT ? 0 : symbol.start);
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
    if (location->module && (symbolizer->inlines || symbolizer->lines))
        module_source(location->module, location->key.offset, location->key.time, source);
    const struct source_frame *innermost = source->count ? source->items : NULL;
    add_frame(symbolizer, real, innermost);
    names.first = (u32)symbolizer->frames.count;
    for (size_t i = 0; symbolizer->inlines && i + 1 < source->count; i++) {
        const char *name = source->items[i].function ? source->items[i].function : "[unknown]";
        add_frame(symbolizer, find_function(symbolizer, location, FUNCTION_INLINED, name, 0),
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
        add_frame(symbolizer, find_function(symbolizer, &nowhere, FUNCTION_CUT, "[cut]", 0), NULL);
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
    table_deinit(&symbolizer->functions);
    vec_deinit(&symbolizer->frames);
    vec_deinit(&symbolizer->by_location);
    strpool_deinit(&symbolizer->strings);
    vec_deinit(&symbolizer->source);
}
