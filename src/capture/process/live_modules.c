#include "capture/process/live_modules.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/elf/vdso.h"
#include "binary/kernel/kernel_code.h"
#include "capture/process/proc.h"
#include "capture/process/process_memory.h"
#include "runtime/runtimes.h"

#define DELETED " (deleted)"
#define IDLE_FILES_KEPT 256
/* File dates come from a coarse clock, and /proc gives a process's start in ticks. */
#define DATE_SLACK (50 * MILLISECOND)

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

static struct elf_file *try_path(const struct record *record, int root, const char *path)
{
    struct elf_file *file = elf_file_open(file_open_confined(root, path), record->mmap.path);
    if (file && !is_the_mapped_file(file, record))
        elf_file_close(TAKE(file));
    return file;
}

/* By its path; else through /proc, which has even deleted files; else from the process's memory. */
static struct elf_file *open_mapped_file(const struct record *record, int root)
{
    const struct record_mmap *map = &record->mmap;
    struct elf_file *file = try_path(record, root, map->path);
    if (file)
        return file;
    i32 tid = proc_live_thread(record->pid);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", tid);
    AUTO_FREE char *mapping = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, map->start,
                                        map->start + map->size);
    if ((file = try_path(record, ROOT_OWN, mapping)) ||
        (file = try_path(record, ROOT_OWN, program)))
        return file;
    if (!map->build_id.size && record->time) /* nothing would show that it is still the same file */
        return NULL;
    file = elf_file_open(process_memory_rebuild_file(tid, map->start), map->path);
    if (file && map->build_id.size && !is_the_mapped_file(file, record))
        elf_file_close(TAKE(file));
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
    int root = ROOT_OWN;
    bool is_identified = record->mmap.build_id.size;
    if (!is_identified) {
        root = roots_find(&live->roots, process, record->tid);
        if ((file = open_mapped_file(record, root)))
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
        file = open_mapped_file(record, root);
    }
    *state = (struct live_module){.file = file, .root = root};
    module->is_foreign = root != ROOT_OWN;
    module->loaded = false;
    if (file && ++live->unsampled_files > live->sweep_at)
        close_idle_files(live);
}

/* Only a file that the process could have written, or can read: a hard link may lead to any. */
static int open_jit_file(const struct live_module *state, const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = file_open_direct(state->root, path);
    return fd >= 0 && fstat(fd, status) == 0 &&
                   (status->st_uid == state->uid || status->st_uid == state->file_uid ||
                    (!status->st_uid && (status->st_mode & S_IROTH)))
               ? fd_take(&fd)
               : -1;
}

static void look_at_map(struct live_module *state)
{
    struct jit_files *jit = state->jit;
    struct stat status;
    u64 now = clock_now();
    if (jit->map < 0) {
        AUTO_CLOSE int fd = open_jit_file(state, jit->map_path, &status);
        if (fd >= 0 && timespec_to_ns(status.st_mtim) + DATE_SLACK >= state->earliest_map_date)
            jit->map = fd_take(&fd);
    }
    if (jit->map < 0 || fstat(jit->map, &status) != 0)
        return;
    while (jit->growth.count && vec_last(&jit->growth)->size >= (u64)status.st_size)
        jit->growth.count--;
    vec_push(&jit->growth, (struct map_growth){(u64)status.st_size, now});
}

static void start_watching(struct live_modules *live, struct module *module,
                           struct process *process, i32 tid)
{
    struct proc_status status = {
        .inner_pid = process->pid, .uid = geteuid(), .file_uid = geteuid()};
    struct proc_times times;
    struct live_module *state = state_of(live, module);
    proc_read_status(process->pid, &status);
    state->jit = xclone(&JIT_FILES_NONE, sizeof(*state->jit));
    state->jit->same_clock = true;
    state->jit->map_path = xasprintf("/tmp/perf-%d.map", status.inner_pid);
    state->root = roots_find(&live->roots, process, tid);
    state->uid = status.uid;
    state->file_uid = status.file_uid;
    state->earliest_map_date =
        proc_read_times(process->pid, false, &times)
            ? clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + times.start
            : clock_to_date(process->birth);
    vec_push(&live->jit_modules, module->id);
}

static void map_jit(struct live_modules *live, struct process *process, const struct record *record)
{
    struct module *module = machine_apply(live->machine, record);
    if (!state_of(live, module)->jit)
        start_watching(live, module, process, record->tid);
    struct live_module *state = state_of(live, module);
    if (jit_is_dump_path(record->mmap.path) && state->jit->dump < 0) {
        free(state->jit->dump_path);
        state->jit->dump_path = xstrdup(record->mmap.path);
        state->jit->dump = open_jit_file(state, record->mmap.path, &(struct stat){0});
    }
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
    enum module_kind kind = mmap_module_kind(record);
    if (kind == MODULE_FILE && text_ends(*path, DELETED))
        *path =
            strpool_add_n(&live->machine->modules.strings, *path, strlen(*path) - strlen(DELETED));
    if (kind == MODULE_JIT || jit_is_dump_path(*path))
        map_jit(live, process, record);
    else if (kind == MODULE_FILE)
        map_file(live, process, record);
    else
        machine_apply(live->machine, record);
}

void live_modules_watch(struct live_modules *live)
{
    size_t kept = 0;
    vec_each (id, &live->jit_modules) {
        look_at_map(&live->modules.items[*id]);
        if (module_set_at(&live->machine->modules, *id)->mappings ||
            live->modules.items[*id].jit->dump >= 0)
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
    module->problem = file ? "it was overwritten while in use"
                           : "it was replaced, deleted, unreadable or damaged when it was mapped";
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
        struct name_table *table = jit_names_load(state_of(live, module)->jit, live->search->diag);
        module->names = table ? &table->provider : NULL;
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
    struct kernel_origin origin = {live->vmlinux, names.release,
                                   live->machine->kernel_reference_name,
                                   live->machine->kernel_reference, true};
    return kernel_code_create(module, &origin, live->search);
}

void live_modules_reload_jit(struct live_modules *live)
{
    vec_each (id, &live->jit_modules) {
        struct module *module = module_set_at(&live->machine->modules, *id);
        struct live_module *state = &live->modules.items[*id];
        struct file_identity map = {0}, dump = {0};
        file_identity_read(state->jit->map, &map);
        file_identity_read(state->jit->dump, &dump);
        if (map.size + dump.size == state->jit_size)
            continue;
        state->jit_size = map.size + dump.size;
        module_deinit(module);
        module->names = NULL;
        module->loaded = false;
    }
}

void live_modules_init(struct live_modules *live, struct machine *machine,
                       const struct debug_search *search, const struct permits *permits)
{
    *live = (struct live_modules){.loader = {load_module, load_detail, live},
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
        if (state->jit)
            jit_files_deinit(state->jit);
        free(state->jit);
    }
    vec_deinit(&live->modules);
    vec_deinit(&live->jit_modules);
    task_finish(&live->kallsyms_task, NULL, NULL);
    kallsyms_deinit(&live->kallsyms);
    roots_deinit(&live->roots);
}
