#include "binary/module.h"

#include "binary/elf/image.h"

_Static_assert(sizeof(struct module_key) == 48, "a key is hashed as bytes");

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

void module_deinit(struct module *module)
{
    if (module->detail)
        module->detail->ops->destroy(module->detail);
    if (module->names)
        module->names->ops->destroy(module->names);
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

bool module_symbol(struct module *module, u64 offset, u64 time, struct symbol *symbol)
{
    struct name_provider *names = names_of(module);
    return names && names->ops->symbol(names, offset, time, symbol);
}

void module_source(struct module *module, u64 offset, u64 time, source_frames *frames)
{
    struct name_provider *names = names_of(module);
    frames->count = 0;
    if (names && names->ops->source)
        names->ops->source(names, offset, time, frames);
}

bool module_code(struct module *module, const struct symbol *symbol, u8 *bytes)
{
    struct name_provider *names = names_of(module);
    return names && names->ops->code && names->ops->code(names, symbol, bytes);
}
