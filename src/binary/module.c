#include "binary/module.h"

#include "binary/elf/image.h"
#include "binary/name_table.h"

#define MOST_ANCESTORS 64

_Static_assert(sizeof(struct module_key) == 48, "a key is hashed as bytes");

const char module_is_not_elf[] = "it is not an ELF file, so it has no symbols that ferv can read.";

static struct name_provider *names_of(struct module *module)
{
    if (!module->loaded && module->loader) {
        module->loaded = true;
        module->loader->load(module->loader->context, module);
    }
    return module->names;
}

void module_set_image(struct module *module, struct image *image)
{
    module->image = image;
    module->names = &image->provider;
    module->identity = image->file->identity;
    module->problem = NULL;
}

struct name_table *module_read_names(struct module *module)
{
    module->jit.has_read_more = true;
    return module->jit.read = module->jit.read ? module->jit.read : name_table_create();
}

void module_drop_names(struct module *module)
{
    if (module->detail)
        module->detail->ops->destroy(module->detail);
    if (module->names)
        module->names->ops->destroy(module->names);
    module->names = module->detail = NULL;
    module->loaded = module->has_sought_detail = false;
}

void module_deinit(struct module *module)
{
    vec_deinit(&module->source);
    name_table_destroy(module->jit.read);
    module_drop_names(module);
}

const char *module_problem(const struct module *module)
{
    return module->image ? module->image->problem : module->problem;
}

struct image *module_image(struct module *module)
{
    names_of(module);
    return module->image;
}

struct name_provider *module_detail(struct module *module)
{
    if (names_of(module) && !module->image && module->loader && !module->has_sought_detail)
        module->detail = module->loader->load_detail(module->loader->context, module);
    module->has_sought_detail = true;
    return module->detail ? module->detail : module->names;
}

static bool own_symbol(struct module *module, u64 offset, u64 time, struct symbol *symbol)
{
    struct name_provider *names = names_of(module);
    return names && names->ops->symbol(names, offset, time, symbol);
}

/*
 * A forked child has its parent's JIT code as it was at the fork, until it announces its own.
 * Returns the module whose symbol it is, or NULL.
 */
static struct module *find_symbol(struct module *module, u64 offset, u64 time,
                                  struct symbol *symbol)
{
    struct module *owner = own_symbol(module, offset, time, symbol) ? module : NULL;
    if (!module->jit.parent || (owner && symbol->time <= time))
        return owner;
    struct symbol inherited;
    for (size_t i = 0; module->jit.parent && i < MOST_ANCESTORS; i++) {
        if (!module->jit.is_shared)
            time = MIN(time, module->key.generation);
        module = module->jit.parent;
        if (own_symbol(module, offset, time, &inherited) && inherited.time <= time) {
            *symbol = inherited;
            return module;
        }
    }
    return owner;
}

bool module_symbol(struct module *module, u64 offset, u64 time, struct symbol *symbol)
{
    return find_symbol(module, offset, time, symbol) != NULL;
}

/* The names that hold what is known of this place. */
static struct name_provider *names_at(struct module *module, u64 offset, u64 time)
{
    struct module *owner =
        module->jit.parent ? find_symbol(module, offset, time, &(struct symbol){0}) : module;
    return owner ? names_of(owner) : NULL;
}

void module_source(struct module *module, u64 offset, u64 time, source_frames *frames)
{
    struct name_provider *names = names_at(module, offset, time);
    frames->count = 0;
    if (names && names->ops->source)
        names->ops->source(names, offset, time, frames);
}

bool module_code(struct module *module, const struct symbol *symbol, u8 *bytes)
{
    struct name_provider *names = names_at(module, symbol->start, symbol->time);
    return names && names->ops->code && names->ops->code(names, symbol, bytes);
}
