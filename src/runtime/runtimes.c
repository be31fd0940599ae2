#include "runtime/runtimes.h"

#include "runtime/go/go.h"
#include "runtime/java/hotspot.h"
#include "runtime/node/v8.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"

static const struct runtime *const runtimes[] = {&runtime_go};
static const struct interpreter *const interpreters[] = {&interpreter_python, &interpreter_php,
                                                         &interpreter_ruby};
static const struct vm_kind *const vms[] = {&vm_hotspot, &vm_v8};

struct image *runtime_image_create(struct search_site site, struct elf_file *file)
{
    struct runtime_code *code = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(runtimes) && !code; i++)
        code = runtimes[i]->detect(file);
    return image_create(site, file, code);
}

struct interpreter_code *runtime_detect_interpreter(struct image *image)
{
    const char *symbols[ARRAY_SIZE(interpreters)];
    struct interpreter_code *code = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++)
        symbols[i] = interpreters[i]->symbol;
    u32 present =
        image->file->arch ? exports_present(image->file, symbols, ARRAY_SIZE(symbols)) : 0;
    for (size_t i = 0; i < ARRAY_SIZE(interpreters) && !code; i++)
        code = present & BIT(i) ? interpreters[i]->detect(image) : NULL;
    return code;
}

struct vm_build *runtime_detect_vm(struct image *image)
{
    array_each (kind, vms)
        if (exports_present(image->file, &(*kind)->symbol, 1))
            return vm_build_create(*kind, image);
    return NULL;
}
