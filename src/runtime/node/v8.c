#include "runtime/node/v8.h"

#include "base/text.h"
#include "runtime/node/v8_code.h"
#include "runtime/node/v8_frames.h"
#include "runtime/node/v8_functions.h"

static struct vm_build *detect(struct image *image)
{
    struct v8_build build = {.build.kind = &vm_v8};
    v8_build_read(image, &build);
    return xclone(&build, sizeof(build));
}

static enum interpreted_mark mark_of(const char *name)
{
    /* Classes and namespaces in v8::internal, by the start of their names. */
    static const struct {
        const char *start;
        enum interpreted_mark mark;
    } parts[] = {
        {"Heap14CollectGarbage", MARK_COLLECTOR},
        {"Scavenger", MARK_COLLECTOR},
        {"MarkCompactCollector", MARK_COLLECTOR},
        {"MinorMark", MARK_COLLECTOR},
        {"ConcurrentMarking", MARK_COLLECTOR},
        {"IncrementalMarking", MARK_COLLECTOR},
        {"Sweeper", MARK_COLLECTOR},
        {"ArrayBufferSweeper", MARK_COLLECTOR},
        {"PageEvacuationJob", MARK_COLLECTOR},
        {"PointersUpdatingJob", MARK_COLLECTOR},
        {"MemoryAllocator8Unmapper", MARK_COLLECTOR},
        {"Compiler", MARK_COMPILER},
        {"OptimizedCompilationJob", MARK_COMPILER},
        {"OptimizingCompile", MARK_COMPILER},
        {"maglev26MaglevConcurrentDispatcher", MARK_COMPILER},
        {"baseline", MARK_COMPILER},
    };
    if (!text_starts(name, "_ZN2v88internal"))
        return MARK_NONE;
    name += strlen("_ZN2v88internal");
    name += strspn(name, "0123456789");
    array_each (part, parts)
        if (*name == *part->start && text_starts(name, part->start))
            return part->mark;
    return MARK_NONE;
}

static struct vm *attach(const struct vm_setup *setup, char **refusal)
{
    const struct v8_build *build = (const struct v8_build *)setup->build;
    if ((*refusal = v8_build_refusal(build)))
        return NULL;
    struct v8 *v8 = xclone(&(struct v8){.build = build, .layout = &build->layout}, sizeof(*v8));
    vm_init(&v8->vm, setup);
    v8->maps = xzalloc(V8_KNOWN_MAPS, sizeof(*v8->maps));
    v8->builtins = xzalloc(1, sizeof(*v8->builtins));
    return &v8->vm;
}

static void destroy(struct vm *vm)
{
    struct v8 *v8 = (struct v8 *)vm;
    vm_code_destroy(vm, &v8->builtins->code);
    v8_forget_functions(v8);
    table_deinit(&v8->misses);
    free(v8->maps);
    free(v8);
}

const struct vm_kind vm_v8 = {
    .language = LANGUAGE_JAVASCRIPT,
    .symbol = "v8dbg_SmiTag",
    .versions = "node 18 to 26",
    .detect = detect,
    .mark_of = mark_of,
    .attach = attach,
    .destroy = destroy,
    .read_code = v8_read_code,
    .still_has = v8_has_code,
    .destroy_code = v8_destroy_code,
    .describe = v8_describe,
    .step = v8_step,
};
