#include "binary/kernel/kallsyms_copy.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/kernel/kallsyms.h"

#define BLOCK_SIZE (8 * KIB)
/* Enough for the lines around a block's edge, which give its last symbol a size. */
#define MARGIN (2 * KIB)
#define LARGEST_FILE (1024 * MIB)
/* The reference comes after the per-CPU variables, on older kernels. */
#define EARLY_BLOCKS 64

struct block {
    u64 first; /* the address of its first whole line; UINT64_MAX among the modules */
    bool has_first;
    struct kallsyms *symbols;
};

struct kallsyms_copy {
    struct name_provider provider;
    int fd;
    VEC(struct block) blocks;
    u64 shift;
};

static u64 first_address(struct kallsyms_copy *copy, size_t index)
{
    struct block *block = &copy->blocks.items[index];
    if (block->has_first || !index)
        return block->first;
    char text[MARGIN + 1];
    text[file_read_at(copy->fd, text, MARGIN, index * BLOCK_SIZE)] = '\0';
    const char *line = strchr(text, '\n');
    block->first = line && line[1 + strcspn(line + 1, "\t\n")] == '\n'
                       ? strtoull(line + 1, NULL, 16)
                       : UINT64_MAX;
    block->has_first = true;
    return block->first;
}

static const struct kallsyms *symbols_of(struct kallsyms_copy *copy, size_t index)
{
    struct block *block = &copy->blocks.items[index];
    if (block->symbols)
        return block->symbols;
    char text[BLOCK_SIZE + 2 * MARGIN];
    size_t size =
        file_read_at(copy->fd, text, sizeof(text), index ? index * BLOCK_SIZE - MARGIN : 0);
    char *first_end = memchr(text, '\n', size), *last_end = memrchr(text, '\n', size);
    *(last_end ? last_end : text) = '\0';
    block->symbols = xzalloc(1, sizeof(*block->symbols));
    kallsyms_parse(block->symbols, index && first_end ? first_end : text);
    return block->symbols;
}

static bool provide_symbol(struct name_provider *self, u64 offset, u64 time, struct symbol *symbol)
{
    struct kallsyms_copy *copy = (struct kallsyms_copy *)self;
    size_t low = 0, high = copy->blocks.count;
    while (low + 1 < high) {
        size_t middle = (low + high) / 2;
        *(first_address(copy, middle) <= offset + copy->shift ? &low : &high) = middle;
    }
    if (!provider_find_in(&symbols_of(copy, low)->table, offset + copy->shift, time, symbol))
        return false;
    symbol->start -= copy->shift;
    symbol->order = 0;
    return true;
}

static void destroy_provider(struct name_provider *self)
{
    struct kallsyms_copy *copy = (struct kallsyms_copy *)self;
    vec_each (block, &copy->blocks) {
        if (block->symbols)
            kallsyms_deinit(block->symbols);
        free(block->symbols);
    }
    vec_deinit(&copy->blocks);
    fd_close(&copy->fd);
    free(copy);
}

struct name_provider *kallsyms_copy_open(const char *path, const char *reference_name,
                                         u64 reference)
{
    static const struct name_provider_ops ops = {provide_symbol, NULL, NULL, destroy_provider};
    struct kallsyms_copy *copy = xclone(
        &(struct kallsyms_copy){.provider.ops = &ops, .fd = file_open_confined(ROOT_OWN, path)},
        sizeof(*copy));
    off_t size = lseek(copy->fd, 0, SEEK_END);
    vec_extend_to(&copy->blocks,
                  size > 0 && (u64)size < LARGEST_FILE ? (u64)size / BLOCK_SIZE + 1 : 0);
    for (size_t i = 0; i < MIN(copy->blocks.count, EARLY_BLOCKS); i++) {
        const struct kallsyms *symbols = symbols_of(copy, i);
        u64 found = text_equal(reference_name, "_text") ? symbols->text_start : symbols->stext;
        copy->shift = found - reference;
        if (found)
            return &copy->provider;
    }
    destroy_provider(&copy->provider);
    return NULL;
}
