#include "machine/functions.h"

#include "base/text.h"

/* The names of one module. */
struct function_names {
    struct name_provider provider;
    const struct machine *machine;
    const struct module *module;
};

static const struct interpreted_function *function_at(struct name_provider *self, u64 offset)
{
    const struct function_names *names = (struct function_names *)self;
    return machine_find_function(names->machine, interpreted_address_in(names->module, offset));
}

static bool provide_symbol(struct name_provider *self, u64 offset, UNUSED u64 time,
                           struct symbol *symbol)
{
    const struct interpreted_function *function = function_at(self, offset);
    if (function)
        *symbol = (struct symbol){.start = offset - offset % INTERPRETED_LINES,
                                  .size = INTERPRETED_LINES,
                                  .name = function->name};
    return function != NULL;
}

static void provide_source(struct name_provider *self, u64 offset, UNUSED u64 time,
                           source_frames *frames)
{
    const struct interpreted_function *function = function_at(self, offset);
    if (function && *function->file)
        vec_push(frames, (struct source_frame){NULL, function->file, offset % INTERPRETED_LINES});
}

static void destroy(struct name_provider *self)
{
    free(self);
}

static struct module *module_of(struct machine *machine, const char *file, enum language language)
{
    static const struct name_provider_ops ops = {provide_symbol, provide_source, NULL, destroy};
    struct module *module = module_set_for_source(&machine->modules, file, language);
    struct function_names names = {{.ops = &ops}, machine, module};
    if (!module->loaded)
        module->names = xclone(&names, sizeof(names));
    module->loaded = true;
    return module;
}

void machine_add_function(struct machine *machine, const struct interpreted_function *function)
{
    u64 address = function->address;
    enum language language = interpreted_language(address);
    if (!language || address % INTERPRETED_LINES || machine_find_function(machine, address))
        return;
    struct known_function known = {{address, address + INTERPRETED_LINES,
                                    address - interpreted_address(language, 0),
                                    module_of(machine, function->file, language), true},
                                   *function};
    known.function.name = strpool_add(&machine->modules.strings, function->name);
    known.function.file = strpool_add(&machine->modules.strings, function->file);
    idmap_set(&machine->functions, address / INTERPRETED_LINES, xclone(&known, sizeof(known)));
}

const struct interpreted_function *machine_find_function(const struct machine *machine, u64 address)
{
    const struct known_function *known =
        idmap_get(&machine->functions, address / INTERPRETED_LINES);
    return known ? &known->function : NULL;
}

static struct walked_frame frame_at(const struct machine *machine, u64 address)
{
    const struct map *map = machine_find_interpreted(machine, address);
    return (struct walked_frame){.address = address,
                                 .module = map->module,
                                 .offset = map_offset_of(map, address),
                                 .kind = FRAME_INTERPRETED};
}

static bool is_same(const struct interpreted_function *a, const struct interpreted_function *b)
{
    return a->first_line == b->first_line && text_equal(a->name, b->name) &&
           text_equal(a->file, b->file);
}

struct walked_frame machine_function_frame(struct machine *machine, enum language language,
                                           struct interpreted_function function)
{
    u64 hash = hash_mix(hash_bytes(function.name, strlen(function.name)) + function.first_line,
                        hash_bytes(function.file, strlen(function.file)));
    for (;; hash++) {
        function.address = interpreted_address(
            language, INTERPRETED_MARKS + hash % (INTERPRETED_FUNCTIONS - INTERPRETED_MARKS));
        machine_add_function(machine, &function);
        if (is_same(machine_find_function(machine, function.address), &function))
            return frame_at(machine, function.address);
    }
}

struct walked_frame machine_builtin_frame(struct machine *machine, enum language language,
                                          const char *name)
{
    return machine_function_frame(
        machine, language,
        (struct interpreted_function){.name = name, .file = "", .kind = INTERPRETED_BUILTIN});
}

static char *name_mark(enum interpreted_mark mark, const struct language_facts *facts)
{
    static const char *const words[MARK_COUNT] = {
        [MARK_UNPAIRED] = "read later",         [MARK_MOVED_ON] = "not read in time",
        [MARK_DAMAGED] = "torn or unreadable",  [MARK_MONITOR] = "waiting for a monitor",
        [MARK_COLLECTOR] = "garbage collector", [MARK_COMPILER] = "compiler"};
    return mark == MARK_GONE   ? xasprintf("[%s function not read in time]", facts->name)
           : mark == MARK_LOCK ? xasprintf("[waiting for %s]", facts->lock)
           : mark > MARK_LOCK  ? xasprintf("[%s]", words[mark])
                               : xasprintf("[%s frames %s]", facts->name, words[mark]);
}

struct walked_frame machine_mark_frame(struct machine *machine, enum language language,
                                       enum interpreted_mark mark)
{
    u64 address = interpreted_address(language, mark);
    if (!machine_find_function(machine, address)) {
        AUTO_FREE char *name = name_mark(mark, language_facts(language));
        machine_add_function(
            machine, &(struct interpreted_function){address, name, "", 0, INTERPRETED_MARK});
    }
    return frame_at(machine, address);
}
