#include "capture/process/live_modules.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/vdso.h"
#include "binary/kernel/kernel_code.h"
#include "capture/process/moved_text.h"
#include "capture/process/proc.h"
#include "capture/process/process_memory.h"
#include "runtime/runtimes.h"

#define IDLE_FILES_KEPT 256
/* Memory that was once a library's may be a JIT's for ever after. */
#define MOST_COMPARISONS 4

static struct live_module *state_of(struct live_modules *live, const struct module *module)
{
    vec_extend_to(&live->modules, (size_t)module->id + 1);
    return &live->modules.items[module->id];
}

static bool is_the_mapped_file(const struct elf_file *file, const struct record *record)
{
    const struct record_mmap *map = &record->mmap;
    const struct file_identity *identity = &file->identity;
    if (map->build_id.size)
        return build_id_equal(&map->build_id, &identity->build_id);
    bool written_since = record->time && identity->mtime > clock_to_date(record->time) &&
                         identity->mtime <= clock_read(CLOCK_REALTIME);
    return inodes_match(identity->inode, map->inode) && !written_since;
}

static const char *why_not_opened(int error)
{
    switch (error) {
    case ENOENT:
        return "it was deleted before ferv could open it";
    case EACCES:
        return "the user who recorded could not read it";
    case EMFILE:
    case ENFILE:
        return "the recorder had too many files open to open it";
    default:
        return "it could not be opened as a plain file";
    }
}

static struct elf_file *try_path(const struct record *record, int root, const char *path,
                                 const char **problem)
{
    int fd = file_open_confined(root, path);
    const char *why = fd < 0 ? why_not_opened(errno)
                      : file_is_not_elf(fd, &record->mmap.build_id)
                          ? module_is_not_elf
                          : "it was damaged or overwritten before ferv could open it";
    struct elf_file *file = elf_file_open(fd, record->mmap.path);
    if (file && !is_the_mapped_file(file, record)) {
        why = "it was replaced before ferv could open it";
        elf_file_close(TAKE(file));
    }
    *problem = *problem ? *problem : why;
    return file;
}

/*
 * By its path; else through /proc, which has even deleted files; else from the process's memory.
 * Failing all, `*problem` is why the first failed.
 */
static struct elf_file *open_mapped_file(const struct record *record, int root,
                                         const char **problem)
{
    const struct record_mmap *map = &record->mmap;
    *problem = NULL;
    struct elf_file *file = try_path(record, root, map->path, problem);
    if (file)
        return file;
    i32 tid = proc_live_thread(record->pid);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", tid);
    AUTO_FREE char *mapping = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, map->start,
                                        map->start + map->size);
    if ((file = try_path(record, ROOT_OWN, mapping, problem)) ||
        (file = try_path(record, ROOT_OWN, program, problem)))
        return file;
    if (!map->build_id.size && record->time) /* nothing would show that it is still the same file */
        return NULL;
    file = elf_file_open(process_memory_rebuild_file(tid, map->start), map->path);
    if (file && map->build_id.size && !is_the_mapped_file(file, record))
        elf_file_close(TAKE(file));
    if (file)
        file->is_from_memory = true;
    return file;
}

static void identify(struct record_mmap *map, const struct file_identity *identity)
{
    if (identity->build_id.size) {
        map->build_id = identity->build_id;
        map->major = map->minor = 0;
        map->inode = map->generation = 0;
    } else { /* `cp` over a file keeps its inode */
        map->generation = hash_mix(hash_mix(0, identity->size), identity->mtime);
    }
}

/* A build maps thousands of files that are never sampled. */
static void close_idle_files(struct live_modules *live)
{
    for (u32 id = 0; id < live->modules.count; id++) {
        struct live_module *state = &live->modules.items[id];
        if (state->file && !module_set_at(&live->machine->modules, id)->mappings) {
            elf_file_close(TAKE(state->file));
            live->unsampled_files--;
        }
    }
    live->sweep_at = live->unsampled_files + IDLE_FILES_KEPT;
}

static void map_file(struct live_modules *live, struct process *process, struct record *record)
{
    struct elf_file *file = NULL;
    const char *problem = NULL;
    int root = ROOT_OWN;
    bool is_identified = record->mmap.build_id.size;
    if (!is_identified) {
        root = roots_find(&live->roots, process, record->tid);
        if ((file = open_mapped_file(record, root, &problem)))
            identify(&record->mmap, &file->identity);
    }
    struct module *module = machine_apply(live->machine, record);
    struct live_module *state = state_of(live, module);
    if (state->file && elf_file_changed(state->file)) {
        elf_file_close(TAKE(state->file));
        live->unsampled_files--;
    }
    if (module->names || state->file || module->key.kind != MODULE_FILE) {
        elf_file_close(file);
        return;
    }
    if (is_identified) {
        root = roots_find(&live->roots, process, record->tid);
        file = open_mapped_file(record, root, &problem);
    }
    *state = (struct live_module){
        .file = file,
        .root = root,
        .problem = file ? "it was no longer mapped, and so had been closed, when its sample came"
                        : problem};
    module->is_foreign = root != ROOT_OWN;
    module->loaded = false;
    if (file && ++live->unsampled_files > live->sweep_at)
        close_idle_files(live);
}

static struct jit_watch *watch_of(struct live_modules *live, struct module *module, i32 tid)
{
    if (state_of(live, module)->jit)
        return state_of(live, module)->jit;
    struct process *process = idmap_get(&live->machine->processes, (u32)module->jit.pid);
    struct jit_watch *parent = module->jit.parent ? state_of(live, module->jit.parent)->jit : NULL;
    if (parent) /* what it names later is not the child's */
        jit_watch_look(parent, false);
    vec_push(&live->jit_modules, module->id);
    return state_of(live, module)->jit = jit_watch_create(
               process->pid, roots_find(&live->roots, process, tid), process->birth, parent);
}

static void note_fork(void *context, struct module *module)
{
    watch_of(context, module, module->jit.pid);
}

static void map_jit(struct live_modules *live, const struct record *record)
{
    struct jit_watch *watch = watch_of(live, machine_apply(live->machine, record), record->tid);
    if (jit_is_dump_path(record->mmap.path))
        jit_watch_add_dump(watch, record->mmap.path);
}

/* A program may map the memory first, and make it executable once the copy is made. */
static enum text_verdict restore_text(struct live_modules *live, struct process *process,
                                      struct record *record)
{
    struct record_mmap *copy = &record->mmap;
    u64 end = copy->start + copy->size;
    const struct map *text = address_space_find_text(&process->space, copy->start, end);
    bool is_first = text != NULL;
    text = text ? text : &process->displaced;
    if (!text->module || copy->start >= text->end || end <= text->start ||
        (text_starts(copy->path, text->module->path) && mmap_module_kind(record) == MODULE_FILE))
        return TEXT_IS_UNREADABLE;
    if (!is_first && ++process->comparisons > MOST_COMPARISONS)
        return TEXT_DIFFERS;
    struct record original = *record;
    const char *problem;
    original.mmap = mmap_of_file(text->module, text->start, text->end, text->offset);
    struct elf_file *file =
        open_mapped_file(&original, roots_find(&live->roots, process, record->tid), &problem);
    enum text_verdict verdict =
        file && !file->is_from_memory
            ? moved_text_restore(proc_live_thread(record->pid), copy, &original.mmap, file,
                                 process->comparisons <= 1)
            : TEXT_IS_UNREADABLE;
    elf_file_close(file);
    return verdict;
}

void live_modules_map(struct live_modules *live, struct record *record)
{
    const char **path = &record->mmap.path;
    if (record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL) {
        struct module *module = machine_apply(live->machine, record);
        if (module && module->key.kind == MODULE_KERNEL)
            module->identity.build_id = kernel_build_id();
        return;
    }
    struct process *process = machine_thread(live->machine, record->pid, record->tid)->process;
    bool differs = moved_text_may_be(record) && restore_text(live, process, record) == TEXT_DIFFERS;
    enum module_kind kind = mmap_module_kind(record);
    if (kind == MODULE_FILE && text_ends(*path, PROC_DELETED))
        *path = strpool_add_n(&live->machine->modules.strings, *path,
                              strlen(*path) - strlen(PROC_DELETED));
    if (kind == MODULE_JIT || jit_is_dump_path(*path))
        map_jit(live, record);
    else if (kind == MODULE_FILE)
        map_file(live, process, record);
    else
        machine_apply(live->machine, record);
    if (differs && process->jit)
        process->jit->jit.covered = NULL;
}

void live_modules_watch(struct live_modules *live)
{
    size_t kept = 0;
    vec_each (id, &live->jit_modules) {
        struct module *module = module_set_at(&live->machine->modules, *id);
        struct jit_watch *watch = live->modules.items[*id].jit;
        const struct thread *first = idmap_get(&live->machine->threads, (u32)module->jit.pid);
        jit_watch_look(watch, !first || first->exit_time);
        module->code_epoch++;
        if (module->mappings || watch->files.dump >= 0 ||
            (module->loaded && module->jit.has_read_more))
            live->jit_modules.items[kept++] = *id;
    }
    live->jit_modules.count = kept;
}

static void load_file(struct live_modules *live, struct module *module)
{
    struct live_module *state = state_of(live, module);
    struct elf_file *file = TAKE(state->file);
    live->unsampled_files -= file != NULL;
    if (file && !elf_file_changed(file)) {
        module_set_image(
            module, runtime_image_create((struct search_site){live->search, state->root}, file));
        return;
    }
    module->problem = file ? "it was overwritten while in use" : state->problem;
    elf_file_close(file);
}

static void *read_kallsyms(void *kallsyms)
{
    if (kernel_text_address())
        kallsyms_load(kallsyms, KALLSYMS_LIVE);
    return NULL;
}

void live_modules_prefetch_kernel(struct live_modules *live)
{
    task_start(&live->kallsyms_task, read_kallsyms, &live->kallsyms);
}

static void load_kernel(struct live_modules *live, struct module *module)
{
    task_finish(&live->kallsyms_task, read_kallsyms, &live->kallsyms);
    if (live->kallsyms.table.symbols.count) {
        module->names = kallsyms_provider_create(&live->kallsyms, 0);
        return;
    }
    AUTO_FREE char *obstacle = permits_obstacle(live->permits, PRIVILEGE_KERNEL_ADDRESSES);
    module->problem =
        strpool_printf(&live->machine->modules.strings, "kernel addresses were hidden, as %s. %s",
                       obstacle, permits_remedy(live->permits, PRIVILEGE_KERNEL_ADDRESSES));
}

static void load_module(void *context, struct module *module)
{
    struct live_modules *live = context;
    struct elf_file *vdso;
    if (module->key.kind == MODULE_FILE) {
        load_file(live, module);
    } else if (module->key.kind == MODULE_VDSO && !module->key.generation &&
               (vdso = vdso_open_own())) {
        module_set_image(module,
                         runtime_image_create((struct search_site){live->search, ROOT_OWN}, vdso));
    } else if (module->key.kind == MODULE_JIT) {
        jit_watch_load(state_of(live, module)->jit, module, &live->machine->modules.strings,
                       live->search->diag);
    } else if (module_is_kernel(module)) {
        load_kernel(live, module);
    }
}

static struct name_provider *load_detail(void *context, struct module *module)
{
    const struct live_modules *live = context;
    struct utsname names;
    if (!module_is_kernel(module) || uname(&names) != 0)
        return NULL;
    struct kernel_origin origin = {live->vmlinux,
                                   names.release,
                                   live->machine->kernel_reference_name,
                                   live->machine->kernel_reference,
                                   true,
                                   false};
    if (live->ignores_vmlinux)
        origin.vmlinux = origin.release = NULL;
    return kernel_code_create(module, &origin, live->search);
}

void live_modules_reload_jit(struct live_modules *live)
{
    vec_each (id, &live->jit_modules) {
        struct module *module = module_set_at(&live->machine->modules, *id);
        if (jit_watch_has_grown(live->modules.items[*id].jit) || module->jit.has_read_more)
            module_drop_names(module);
    }
}

void live_modules_init(struct live_modules *live, struct machine *machine,
                       const struct debug_search *search, const struct permits *permits)
{
    *live = (struct live_modules){.loader = {load_module, load_detail, live, note_fork},
                                  .machine = machine,
                                  .search = search,
                                  .permits = permits,
                                  .sweep_at = IDLE_FILES_KEPT};
    roots_init(&live->roots);
    machine->modules.loader = &live->loader;
}

void live_modules_deinit(struct live_modules *live)
{
    vec_each (state, &live->modules) {
        elf_file_close(state->file);
        jit_watch_destroy(state->jit);
    }
    vec_deinit(&live->modules);
    vec_deinit(&live->jit_modules);
    task_finish(&live->kallsyms_task, NULL, NULL);
    kallsyms_deinit(&live->kallsyms);
    roots_deinit(&live->roots);
}
