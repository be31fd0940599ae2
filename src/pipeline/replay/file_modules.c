#include "pipeline/replay/file_modules.h"

#include <errno.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/vdso.h"
#include "binary/jit/jit.h"
#include "binary/jit/jit_makers.h"
#include "binary/kernel/kernel_code.h"
#include "pipeline/replay/origin.h"
#include "runtime/runtimes.h"

static const struct build_id_entry *find_build_id(const struct recording *recording,
                                                  const struct module *module)
{
    vec_each (entry, &recording->build_ids) {
        bool is_kernel =
            entry->is_kernel && (text_equal(entry->path, KERNEL_PATH) ||
                                 (entry->path[0] != '[' && !strstr(entry->path, ".ko") &&
                                  !text_starts(entry->path, "bpf_")));
        if (module->key.kind == MODULE_KERNEL ? is_kernel : text_equal(entry->path, module->path))
            return entry;
    }
    return NULL;
}

/* Paths follow `perf script`: a kernel module has one only if the header lists it. */
static void identify(struct file_modules *files, struct module *module)
{
    const struct stored_module *stored =
        recording_find_module(files->recording, module->path, &module->key);
    if (stored) {
        module->identity = stored->identity;
        module->is_foreign = stored->is_foreign;
        module->language = stored->language;
    }
    if (files->recording->format_version)
        return;
    const struct build_id_entry *entry = find_build_id(files->recording, module);
    if (entry && !module->identity.build_id.size)
        module->identity.build_id = entry->id;
    bool is_in_header = entry && !files->recording->is_pipe;
    if (module->key.kind == MODULE_KERNEL_MODULE && !is_in_header)
        module->path = module->label;
    if (module->key.kind == MODULE_KERNEL && is_in_header &&
        !text_equal(entry->path, KERNEL_PATH)) {
        module->path = entry->path;
        module->label = strpool_add(&files->machine->modules.strings, "[kernel.vmlinux]");
    }
}

void file_modules_mapped(struct file_modules *files, struct module *module,
                         const struct record_mmap *map)
{
    if (module->key.kind == MODULE_JIT && jit_is_dump_path(map->path))
        table_get(&files->dumps, module->id)->path =
            strpool_add(&files->recording->strings, map->path);
    vec_extend_to(&files->seen, (size_t)module->id + 1);
    if (!files->seen.items[module->id])
        identify(files, module);
    files->seen.items[module->id] = true;
}

void file_modules_catch_up(struct file_modules *files)
{
    size_t described = files->recording->modules.count + files->recording->build_ids.count;
    if (described == files->described)
        return;
    files->described = described;
    vec_each (entry, &files->machine->modules.entries) {
        struct module *module = entry->module;
        if (module->id < files->seen.count && files->seen.items[module->id] && !module->names)
            identify(files, module);
    }
}

static const char *mismatch(const struct file_modules *files, const struct module *module,
                            const struct file_identity *found)
{
    static const char *const changed = "it has changed since the recording";
    const struct file_identity *recorded = &module->identity;
    if (recorded->build_id.size)
        return build_id_equal(&recorded->build_id, &found->build_id)
                   ? NULL
                   : "it has changed since the recording (the build id does not match)";
    if (files->search->symfs) /* the user vouches for these copies */
        return recorded->size && recorded->size != found->size ? changed : NULL;
    if (recorded->size)
        return inodes_match(recorded->inode, found->inode) &&
                       file_identity_unchanged(recorded, found)
                   ? NULL
                   : changed;
    if (files->recording->format_version ||
        (!module->key.inode && !origin_is_this_host(&files->recording->host)))
        return "nothing shows that the file here is the one that was recorded";
    bool is_newer = files->recording_date && found->mtime > files->recording_date;
    return is_newer || (module->key.inode && !inodes_match(module->key.inode, found->inode))
               ? changed
               : NULL;
}

/* Sets `*problem` if there is none. Returns through `*is_wrong` whether a file was there but
 * unusable. */
static struct elf_file *open_by_path(const struct file_modules *files, const struct module *module,
                                     const char **problem, bool *is_wrong)
{
    struct search_site site = {files->search, ROOT_OWN};
    int fd = search_site_open(site, module->path);
    if (fd < 0 && files->search->symfs)
        fd = search_site_open(site, path_base(module->path));
    *is_wrong = fd >= 0;
    if (fd < 0) {
        *problem = errno == EACCES ? "you may not read it" : "it is not on this machine";
        return NULL;
    }
    const char *why = file_is_not_elf(fd, &module->identity.build_id)
                          ? module_is_not_elf
                          : "it is damaged or not an ELF file";
    struct elf_file *file = elf_file_open(fd, module->path);
    *problem = file ? mismatch(files, module, &file->identity) : why;
    if (*problem)
        elf_file_close(TAKE(file));
    return file;
}

static struct image *open_image(const struct file_modules *files, const struct module *module,
                                const char **problem, bool *is_wrong)
{
    const struct build_id *id = &module->identity.build_id;
    struct elf_file *file = open_by_path(files, module, problem, is_wrong);
    if (!file)
        file = binary_find_cached(files->search, id, "elf", module->path);
    if (!file)
        file = binary_download(files->search, id, module->path);
    return file ? runtime_image_create((struct search_site){files->search, ROOT_OWN}, file) : NULL;
}

static void load_file(struct file_modules *files, struct module *module)
{
    /* The others are opened only to see whether a futex is one of their variables. */
    bool is_sampled = !files->recording->format_version ||
                      recording_find_module(files->recording, module->path, &module->key);
    bool is_wrong;
    struct image *image = open_image(files, module, &module->problem, &is_wrong);
    if (image && files->wants_source)
        image_prefetch_source(image);
    if (image)
        module_set_image(module, image);
    else if (is_wrong && is_sampled)
        diag_warn(files->search->diag, "no names for %s: %s", module->path, module->problem);
}

/* A debug package that has been installed since the recording says more than the recording does. */
static bool load_with_new_debug_info(struct file_modules *files, struct module *module,
                                     bool has_names)
{
    const char *problem;
    bool is_wrong;
    if (has_names && !dwarf_allowance_fits(files->search->allowance, 1))
        return false;
    struct image *image = open_image(files, module, &problem, &is_wrong);
    if (image && !image_find_debug_info(image) && has_names)
        image_destroy(TAKE(image));
    if (image)
        module_set_image(module, image);
    return image != NULL;
}

static struct image *open_vdso(const struct file_modules *files, const struct module *module,
                               const char **problem)
{
    const struct build_id *id = &module->identity.build_id;
    struct elf_file *file = binary_find_cached(files->search, id, "vdso", module->path);
    if (!file && !module->key.generation && (file = vdso_open_own()) &&
        !origin_is_this_kernel(&files->recording->host, id, &file->identity.build_id))
        elf_file_close(TAKE(file));
    *problem = file ? NULL : "it belongs to another kernel";
    return file ? runtime_image_create((struct search_site){files->search, ROOT_OWN}, file) : NULL;
}

static void load_vdso(struct file_modules *files, struct module *module)
{
    struct image *image = open_vdso(files, module, &module->problem);
    if (image)
        module_set_image(module, image);
}

struct image *file_modules_open(const struct file_modules *files, const struct module *module,
                                const char **problem)
{
    bool is_wrong;
    return module->key.kind == MODULE_FILE   ? open_image(files, module, problem, &is_wrong)
           : module->key.kind == MODULE_VDSO ? open_vdso(files, module, problem)
                                             : NULL;
}

static int open_jit_file(const struct file_modules *files, const char *path)
{
    AUTO_FREE char *moved =
        xasprintf("%s%s", files->search->symfs ? files->search->symfs : "", path);
    return file_open_direct(ROOT_OWN, moved);
}

static const char *explain_jit(const struct file_modules *files, const struct module *module,
                               const struct jit_files *jit)
{
    struct strpool *strings = &files->machine->modules.strings;
    const char *path =
        jit->dump >= 0 || (jit->dump_path && jit->map < 0) ? jit->dump_path : jit->map_path;
    if (module->jit.covered)
        return NULL; /* which says more than its files do */
    if (module->names)
        return strpool_printf(strings, "%s has no entry for this code. %s", path,
                              jit_advice(module->makers, true));
    return strpool_printf(strings, "%s is not on this machine, or cannot be read. %s", path,
                          jit->dump_path ? "Give a folder that holds it with --symfs."
                                         : jit_advice(module->makers, false));
}

static void load_jit(struct file_modules *files, struct module *module)
{
    const struct perf_event_attr *attr = &files->recording->events.events.items[0].attr;
    const struct dump_file *dump = table_find(&files->dumps, module->id);
    if (!files->search->symfs && files->recording->host.name &&
        !origin_is_this_host(&files->recording->host)) {
        module->problem = strpool_printf(
            &files->machine->modules.strings,
            "it ran on another machine. Give a folder that holds that machine's %s with --symfs.",
            dump ? dump->path : module->path);
        return;
    }
    struct jit_files jit = {
        .map = open_jit_file(files, module->path),
        .dump = dump ? open_jit_file(files, dump->path) : -1,
        .map_path = xstrdup(module->path),
        .dump_path = dump ? xstrdup(dump->path) : NULL,
    };
    if (attr->use_clockid && attr->clockid == CLOCK_MONOTONIC)
        jit.timing = jit_timing_of_monotonic();
    struct name_table *table = jit_names_load(&jit, files->search->diag);
    module->names = table ? &table->provider : NULL;
    module->problem = explain_jit(files, module, &jit);
    jit_files_deinit(&jit);
}

/* A recorder that did not follow forks kept a child's names under the time of its first map. */
static bool load_stored_child(struct file_modules *files, struct module *module)
{
    const struct stored_module *first = NULL;
    vec_each (stored, &files->recording->modules) {
        u64 time = stored->key.details.generation;
        if (stored->names && time > module->key.generation &&
            text_equal(stored->key.path, module->path) &&
            (!first || time < first->key.details.generation))
            first = stored;
    }
    if (!first)
        return false;
    struct name_table *table = name_table_create();
    name_table_merge(table, first->names);
    module->names = &table->provider;
    return true;
}

static bool load_stored(struct file_modules *files, struct module *module)
{
    struct stored_module *stored =
        recording_find_module(files->recording, module->path, &module->key);
    if (!stored && module->jit.parent)
        return load_stored_child(files, module);
    if (!stored || !stored->is_finished ||
        (module_is_kernel(module) && !stored->names && files->kernel.given_path))
        return false;
    if (module->key.kind == MODULE_FILE && !stored->had_debug_info &&
        load_with_new_debug_info(files, module, stored->names))
        return true;
    module->names = stored->names ? &TAKE(stored->names)->provider : NULL;
    module->problem = stored->problem;
    return true;
}

/* Whether only the names at the end of a live pipe will do for it. */
static bool needs_stored_names(const struct file_modules *files, const struct module *module)
{
    const char *problem;
    bool is_wrong;
    if (!recording_find_module(files->recording, module->path, &module->key))
        return false;
    if (module->key.kind != MODULE_FILE)
        return !origin_is_this_host(&files->recording->host);
    struct elf_file *file = open_by_path(files, module, &problem, &is_wrong);
    bool is_missing = !file && problem != module_is_not_elf;
    elf_file_close(file);
    return is_missing;
}

static void wait_if_need_be(struct file_modules *files, const struct module *module)
{
    if (!reader_lacks_names(files->live_reader) || !needs_stored_names(files, module))
        return;
    diag_warn(files->search->diag,
              "%s is not on this machine as it was recorded, so the rest is "
              "shown when the input ends, and brings its names",
              module->path);
    reader_wait_for_names(files->live_reader, files->search->diag);
    file_modules_catch_up(files);
}

static struct name_provider *open_kernel_code(const struct file_modules *files,
                                              struct module *module, bool gives_names)
{
    const struct machine *machine = files->machine;
    struct build_id running = kernel_build_id();
    struct kernel_origin origin = {files->vmlinux,
                                   files->recording->host.os_release,
                                   machine->kernel_reference_name,
                                   machine->kernel_reference,
                                   false,
                                   gives_names};
    if (files->ignores_vmlinux)
        origin.vmlinux = origin.release = NULL;
    /* A module or a BPF program may have been replaced since. */
    origin.is_running =
        module == machine->kernel.module &&
        origin_is_this_kernel(&files->recording->host, &module->identity.build_id, &running) &&
        kernel_lies_at(origin.reference_name, origin.reference);
    return kernel_code_create(module, &origin, files->search);
}

static bool load_vmlinux(const struct file_modules *files, struct module *module)
{
    if (module->key.kind != MODULE_KERNEL || !files->vmlinux ||
        !(module->names = open_kernel_code(files, module, true)))
        return false;
    module->problem = NULL;
    return true;
}

static void load_names(struct file_modules *files, struct module *module)
{
    if (load_stored(files, module))
        return;
    if (module->key.kind == MODULE_FILE)
        load_file(files, module);
    else if (module->key.kind == MODULE_VDSO)
        load_vdso(files, module);
    else if (module->key.kind == MODULE_JIT)
        load_jit(files, module);
    else if (module_is_kernel(module))
        kernel_names_load(&files->kernel, module);
}

static void load_module(void *context, struct module *module)
{
    struct file_modules *files = context;
    if (files->live_reader)
        wait_if_need_be(files, module);
    if (files->prefers_vmlinux && load_vmlinux(files, module))
        return;
    load_names(files, module);
    if (!module->names)
        load_vmlinux(files, module);
}

static struct name_provider *load_detail(void *context, struct module *module)
{
    const struct file_modules *files = context;
    const char *problem;
    bool is_wrong;
    if (module_is_kernel(module) && files->machine->kernel.module)
        return open_kernel_code(files, module, false);
    struct image *image =
        module->key.kind == MODULE_FILE ? open_image(files, module, &problem, &is_wrong) : NULL;
    const struct stored_module *stored =
        recording_find_module(files->recording, module->path, &module->key);
    /* A copy that has been stripped says less than the recording does. */
    if (image && stored && stored->had_debug_info && !image_find_debug_info(image))
        image_destroy(TAKE(image));
    return image ? &image->provider : NULL;
}

void file_modules_init(struct file_modules *files, const struct file_modules_setup *setup)
{
    *files = (struct file_modules){.loader = {load_module, load_detail, files, NULL},
                                   .machine = setup->machine,
                                   .recording = setup->recording,
                                   .search = setup->search,
                                   .recording_date = setup->recording_date,
                                   .ignores_vmlinux = setup->ignores_vmlinux};
    kernel_names_init(&files->kernel, setup->machine, setup->recording, setup->search,
                      setup->kallsyms_path);
    files->machine->modules.loader = &files->loader;
}

void file_modules_deinit(struct file_modules *files)
{
    vec_deinit(&files->seen);
    table_deinit(&files->dumps);
    kernel_names_deinit(&files->kernel);
}
