#include "runtime/java/hotspot.h"

#include "base/text.h"
#include "runtime/java/hotspot_frames.h"
#include "runtime/java/hotspot_methods.h"
#include "runtime/java/hotspot_scopes.h"
#include "runtime/java/hotspot_threads.h"

/* Frames and encodings are not in its tables, so these do not vouch for other versions. */
#define OLDEST 11
#define NEWEST 25

static void note_export(void *context, const char *name, struct export symbol)
{
    struct hotspot_build *build = context;
    if (!text_starts(name, "gHotSpot") && !text_starts(name, "_ZN12StubCodeDesc"))
        return;
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        if (text_equal(name, hotspot_exports[i]))
            build->exports[i] = symbol.address;
}

static struct vm_build *detect(struct image *image)
{
    struct hotspot_build build = {.build.kind = &vm_hotspot};
    exports_visit(image->file, note_export, &build);
    return xclone(&build, sizeof(build));
}

static enum interpreted_mark mark_of(const char *name)
{
    /* The loops of the collectors' threads, and what they have the VM's own thread do. */
    static const char *const collectors[] = {"GangWorker",
                                             "WorkerThread3run",
                                             "GCTaskThread3run",
                                             "ConcurrentGCThread3run",
                                             "VM_G1",
                                             "VM_Gen",
                                             "VM_Serial",
                                             "VM_Parallel",
                                             "VM_Z",
                                             "VM_X",
                                             "VM_Shenandoah",
                                             "VM_CMS",
                                             "VM_CGC",
                                             "VM_GC_Op",
                                             "AbstractGangWorker3run"};
    if (!text_starts(name, "_ZN"))
        return MARK_NONE;
    name += strlen("_ZN");
    name += strspn(name, "0123456789");
    array_each (collector, collectors)
        if (*name == **collector && text_starts(name, *collector))
            return MARK_COLLECTOR;
    return text_starts(name, "CompileBroker20compiler_thread_loop")          ? MARK_COMPILER
           : text_starts(name, "ObjectMonitor") && strcasestr(name, "enter") ? MARK_MONITOR
                                                                             : MARK_NONE;
}

struct vm *hotspot_create(const struct vm_setup *setup, const struct hotspot_layout *layout,
                          u32 major)
{
    struct hotspot *java =
        xclone(&(struct hotspot){.layout = *layout, .major = major}, sizeof(*java));
    vm_init(&java->vm, setup);
    return &java->vm;
}

static struct vm *attach(const struct vm_setup *setup, char **refusal)
{
    struct hotspot_layout layout;
    struct vm vm;
    if (!setup->has_code) /* its tables may not have been filled in */
        return NULL;
    vm_init(&vm, setup);
    const char *lacking =
        hotspot_layout_read(&vm, ((const struct hotspot_build *)setup->build)->exports, &layout);
    u32 major = (u32)vm_number(&vm, layout.major, sizeof(u32));
    if (layout.major != ABSENT && layout.heaps == ABSENT) /* then its version is HotSpot's own */
        *refusal = xstrdup("Java 8 or older");
    else if (major && (major < OLDEST || major > NEWEST))
        *refusal = xasprintf("Java %u", major);
    else if (lacking && vm_word(&vm, setup->bias)) /* else the process has gone */
        *refusal = xasprintf("a build of Java whose tables lack %s", lacking);
    return *refusal || lacking || !major ? NULL : hotspot_create(setup, &layout, major);
}

static void destroy(struct vm *vm)
{
    struct hotspot *java = (struct hotspot *)vm;
    hotspot_forget_methods(java);
    vec_deinit(&java->threads);
    table_deinit(&java->objects.fields);
    free(java);
}

const struct vm_kind vm_hotspot = {
    .language = LANGUAGE_JAVA,
    .symbol = "gHotSpotVMStructs",
    .versions = "Java 11 to 25",
    .detect = detect,
    .mark_of = mark_of,
    .attach = attach,
    .destroy = destroy,
    .read_code = hotspot_read_blob,
    .still_has = hotspot_has_blob,
    .destroy_code = hotspot_destroy_blob,
    .describe = hotspot_describe,
    .step = hotspot_step,
    .name_thread = hotspot_name_thread,
    .find_holder = hotspot_find_holder,
};
