#include "runtime/runtimes.h"

#include "runtime/go/go.h"

static const struct runtime *const runtimes[] = {&runtime_go};

struct image *runtime_image_create(struct search_site site, struct elf_file *file)
{
    struct runtime_code *code = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(runtimes) && !code; i++)
        code = runtimes[i]->detect(file);
    return image_create(site, file, code);
}
