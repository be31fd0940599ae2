#include "view/script/instructions.h"

#include "base/file.h"
#include "binary/elf/image.h"

#define LARGEST_FUNCTION (16 * MIB)

/* A recording keeps whole functions, and the kernel gives its code by them too. */
static size_t read_from_function(struct module *module, const struct location *place, u8 *bytes)
{
    struct symbol symbol;
    if (!module_symbol(module, place->key.offset, place->key.time, &symbol) ||
        !symbol_holds(&symbol, place->key.offset) || symbol.size > LARGEST_FUNCTION)
        return 0;
    AUTO_FREE u8 *code = xalloc(symbol.size);
    if (!module_code(module, &symbol, code)) {
        struct name_provider *detail = module_detail(module);
        if (!detail || !detail->ops->code || !detail->ops->code(detail, &symbol, code))
            return 0;
    }
    u64 at = place->key.offset - symbol.start, size = MIN(symbol.size - at, INSTRUCTION_MAX_SIZE);
    memcpy(bytes, code + at, size);
    return size;
}

static void find(struct located_instruction *found, const struct location *place,
                 const struct arch *arch)
{
    struct image *image = module_image(place->module);
    bool has_file = image && image->file->fd >= 0;
    size_t size = has_file ? file_read_at(image->file->fd, found->bytes, INSTRUCTION_MAX_SIZE,
                                          place->key.offset)
                           : read_from_function(place->module, place, found->bytes);
    struct instruction instruction;
    arch = image ? image->file->arch : arch;
    if (arch && size && arch->decode(found->bytes, size, place->key.offset, &instruction))
        found->size = instruction.size;
}

const struct located_instruction *instruction_at(located_instructions *known,
                                                 const struct locations *locations, u32 location,
                                                 const struct arch *arch)
{
    const struct location *place = &locations->all.items[location];
    bool is_new;
    struct located_instruction *found = table_add(known, location, &is_new);
    if (is_new && place->module)
        find(found, place, arch);
    return found;
}
