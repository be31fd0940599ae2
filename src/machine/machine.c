#include "machine/machine.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "binary/jit/jit.h"

/* A thread is still sampled in the kernel for a while after its exit record. */
#define EXIT_GRACE (10 * SECOND)

static void process_changed(struct machine *machine, struct process *process)
{
    process->version = ++machine->last_version;
    machine->maps += process->space.maps.count - process->counted_maps;
    process->counted_maps = (u32)process->space.maps.count;
    machine->most_maps = MAX(machine->most_maps, process->counted_maps);
}

static struct process *process_create(struct machine *machine, i32 pid)
{
    struct process *process = xzalloc(1, sizeof(*process));
    process->pid = pid;
    process_changed(machine, process);
    idmap_set(&machine->processes, (u32)pid, process);
    return process;
}

static void thread_destroy(struct machine *machine, struct thread *thread)
{
    struct process *process = thread->process;
    free(thread);
    if (--process->threads)
        return;
    if (idmap_get(&machine->processes, (u32)process->pid) == process)
        idmap_remove(&machine->processes, (u32)process->pid);
    machine->maps -= process->counted_maps;
    address_space_deinit(&process->space);
    free(process);
}

/* Replaces any earlier thread that had this id. `comm` may be NULL. */
static struct thread *thread_create(struct machine *machine, struct process *process, i32 tid,
                                    const char *comm)
{
    struct thread *thread = xzalloc(1, sizeof(*thread));
    struct thread *earlier = idmap_get(&machine->threads, (u32)tid);
    struct strpool *strings = &machine->modules.strings;
    thread->tid = tid;
    thread->process = process;
    thread->is_named = comm || !tid;
    thread->comm = comm  ? comm
                   : tid ? strpool_printf(strings, ":%d", tid)
                         : strpool_add(strings, "swapper");
    process->threads++;
    idmap_set(&machine->threads, (u32)tid, thread);
    if (earlier)
        thread_destroy(machine, earlier);
    return thread;
}

static struct process *process_get(struct machine *machine, i32 pid)
{
    struct process *process = idmap_get(&machine->processes, (u32)pid);
    return process ? process : process_create(machine, pid);
}

struct thread *machine_thread(struct machine *machine, i32 pid, i32 tid)
{
    struct thread *thread = idmap_get(&machine->threads, (u32)tid);
    if (thread && (thread->process->pid == pid || pid == -1))
        return thread;
    return thread_create(machine, process_get(machine, pid), tid, NULL);
}

static struct module *jit_module(struct machine *machine, struct process *process, u64 time)
{
    if (!process->jit) {
        process->jit = module_set_for_jit(&machine->modules, process->pid, time);
        process->jit->jit.program = process->program;
        process->jit->makers = process->makers;
    }
    return process->jit;
}

/* From here on the two write their own code, and each names it in a file of its own. */
static void inherit_jit_code(struct machine *machine, struct process *child, struct module *parent)
{
    struct module *own = jit_module(machine, child, child->birth);
    address_space_replace(&child->space, parent, own);
    own->jit.parent = parent;
    own->jit.is_shared = parent->jit.is_shared;
    if (own->loader && own->loader->note_fork)
        own->loader->note_fork(own->loader->context, own);
}

static void apply_fork(struct machine *machine, const struct record *record)
{
    const struct record_task *task = &record->task;
    struct thread parent = {0};
    if (task->parent_tid != record->tid)
        parent = *machine_thread(machine, task->parent_pid, task->parent_tid);
    struct process *process;
    if (record->pid != record->tid) {
        process = process_get(machine, record->pid);
    } else {
        process = process_create(machine, record->pid);
        process->birth = record->time;
        /* This flag marks a fork that a recorder made up for a process that was already there. */
        if (parent.process && !(record->misc & PERF_RECORD_MISC_FORK_EXEC)) {
            address_space_copy(&process->space, &parent.process->space);
            process->root = parent.process->root;
            process->program = parent.process->program;
            process->cmdline = parent.process->cmdline;
            process->makers = parent.process->makers;
            if (parent.process->jit)
                inherit_jit_code(machine, process, parent.process->jit);
            process_changed(machine, process);
        }
    }
    thread_create(machine, process, record->tid, parent.is_named ? parent.comm : NULL);
}

static void apply_comm(struct machine *machine, const struct record *record)
{
    struct thread *thread = machine_thread(machine, record->pid, record->tid);
    thread->comm = strpool_add(&machine->modules.strings, record->comm);
    thread->is_named = true;
    if (!record_is_exec(record))
        return;
    struct process *process = thread->process;
    thread->exit_time = 0; /* another thread's exec takes over the leader's id */
    address_space_deinit(&process->space);
    process->jit = process->program = process->displaced.module = NULL;
    process->cmdline = NULL;
    process->makers = 0;
    process->has_vm = false;
    process->in_exec = true;
    process_changed(machine, process);
}

static void apply_cmdline(struct machine *machine, const struct record *record)
{
    struct process *process = idmap_get(&machine->processes, (u32)record->pid);
    if (process)
        process->cmdline =
            record->cmdline ? strpool_add(&machine->modules.strings, record->cmdline) : NULL;
}

static void forget_exited(struct machine *machine, u64 now)
{
    size_t *done = &machine->exited_forgotten;
    for (; *done < machine->exited.count; ++*done) {
        struct exited_thread exited = machine->exited.items[*done];
        if (exited.time + EXIT_GRACE > now)
            break;
        struct thread *thread = idmap_get(&machine->threads, (u32)exited.tid);
        if (thread && thread->exit_time == exited.time) {
            idmap_remove(&machine->threads, (u32)exited.tid);
            thread_destroy(machine, thread);
        }
    }
    if (*done * 2 > machine->exited.count) {
        vec_remove(&machine->exited, 0, *done);
        *done = 0;
    }
}

static void apply_exit(struct machine *machine, const struct record *record)
{
    struct thread *thread = idmap_get(&machine->threads, (u32)record->tid);
    if (!thread || !record->time)
        return;
    thread->exit_time = record->time;
    vec_push(&machine->exited, (struct exited_thread){record->tid, record->time});
    forget_exited(machine, record->time);
}

static struct map map_of(const struct record_mmap *mmap, struct module *module, u64 offset)
{
    u64 size = MIN(mmap->size, UINT64_MAX - mmap->start);
    return (struct map){mmap->start, mmap->start + size, offset, module,
                        mmap->protection & PROT_EXEC};
}

static struct module *apply_kernel_mmap(struct machine *machine, const struct record *record)
{
    enum module_kind kind = mmap_module_kind(record);
    if (kind == MODULE_OTHER)
        return NULL;
    struct module *module = module_set_for_mmap(&machine->modules, record);
    struct map map = map_of(&record->mmap, module, record->mmap.start);
    if (kind == MODULE_KERNEL_MODULE) {
        address_space_map(&machine->kernel_parts, map);
        return module;
    }
    const char *bracket = strchr(record->mmap.path, ']');
    machine->kernel = map;
    machine->kernel.end = map.end ? map.end : UINT64_MAX;
    machine->kernel_reference = record->mmap.offset;
    machine->kernel_reference_name =
        strpool_add(&machine->modules.strings, bracket ? bracket + 1 : "");
    return module;
}

static void note_file(struct process *process, struct module *module)
{
    process->program = process->program ? process->program : module;
    process->makers |= module->makers;
    if (process->jit)
        process->jit->makers = process->makers;
}

/* Before the map is made. */
static void note_memory(struct process *process, const struct record *record, const struct map *map)
{
    const struct map *text = address_space_find_text(&process->space, map->start, map->end);
    struct map *displaced = &process->displaced;
    if (text) {
        *displaced = *text;
        process->comparisons = 0;
    }
    if (map->module != process->jit)
        return;
    struct jit_origin *origin = &map->module->jit;
    map->module->code_epoch++;
    origin->is_shared |= (record->mmap.flags & MAP_SHARED) != 0;
    if (displaced->module && map->start < displaced->end && map->end > displaced->start)
        origin->covered = displaced->module;
}

static struct module *apply_user_mmap(struct machine *machine, const struct record *record)
{
    const struct record_mmap *mmap = &record->mmap;
    struct process *process = machine_thread(machine, record->pid, record->tid)->process;
    enum module_kind kind = mmap_module_kind(record);
    bool is_dump = jit_is_dump_path(mmap->path);
    struct module *module = is_dump || kind == MODULE_JIT
                                ? jit_module(machine, process, record->time)
                                : module_set_for_mmap(&machine->modules, record);
    if (module->jit.parent && !module->jit.first_mapped)
        module->jit.first_mapped = record->time;
    if (is_dump)
        return module;
    u64 offset = kind == MODULE_FILE ? mmap->offset : kind == MODULE_VDSO ? 0 : mmap->start;
    struct map map = map_of(mmap, module, offset);
    if (kind != MODULE_FILE)
        note_memory(process, record, &map);
    else if (map.executable)
        note_file(process, module);
    if (address_space_map(&process->space, map))
        process_changed(machine, process);
    process->last_mapped = MAX(process->last_mapped, record->time);
    return module;
}

static void apply_ksymbol(struct machine *machine, const struct record_ksymbol *symbol)
{
    struct map map = {symbol->address, symbol->address + symbol->size, symbol->address, NULL, true};
    if (!(symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
        map.module = module_set_for_ksymbol(&machine->modules, symbol);
    address_space_map(&machine->kernel_parts, map);
}

struct module *machine_apply(struct machine *machine, const struct record *record)
{
    unsigned mode = record_cpu_mode(record);
    if (record_is_mmap(record) && mode == PERF_RECORD_MISC_KERNEL)
        return apply_kernel_mmap(machine, record);
    if (record_is_mmap(record) && mode != PERF_RECORD_MISC_GUEST_KERNEL)
        return apply_user_mmap(machine, record);
    if (record->type == PERF_RECORD_COMM)
        apply_comm(machine, record);
    else if (record->type == PERF_RECORD_FORK)
        apply_fork(machine, record);
    else if (record->type == PERF_RECORD_EXIT)
        apply_exit(machine, record);
    else if (record->type == PERF_RECORD_KSYMBOL)
        apply_ksymbol(machine, &record->ksymbol);
    else if (record->type == RECORD_CMDLINE)
        apply_cmdline(machine, record);
    return NULL;
}

void machine_add(void *machine, struct record *record)
{
    machine_apply(machine, record);
}

void machine_note_vm(struct machine *machine, struct process *process)
{
    process->has_vm = true;
    process->version = ++machine->last_version;
}

const struct map *machine_find_interpreted(const struct machine *machine, u64 address)
{
    const struct known_function *known =
        idmap_get(&machine->functions, address / INTERPRETED_LINES);
    return known ? &known->map : NULL;
}

const struct map *machine_find_map(const struct machine *machine, const struct thread *thread,
                                   unsigned cpu_mode, u64 address)
{
    if (cpu_mode == PERF_RECORD_MISC_USER)
        return interpreted_language(address) ? machine_find_interpreted(machine, address)
                                             : address_space_find(&thread->process->space, address);
    if (cpu_mode != PERF_RECORD_MISC_KERNEL)
        return NULL;
    const struct map *map = address_space_find(&machine->kernel_parts, address);
    return map || !map_holds(&machine->kernel, address) ? map : &machine->kernel;
}

void machine_deinit(struct machine *machine)
{
    size_t position = 0;
    for (struct thread *thread; (thread = idmap_next(&machine->threads, &position));)
        thread_destroy(machine, thread);
    position = 0;
    for (struct known_function *known; (known = idmap_next(&machine->functions, &position));)
        free(known);
    idmap_deinit(&machine->functions);
    idmap_deinit(&machine->threads);
    idmap_deinit(&machine->processes);
    address_space_deinit(&machine->kernel_parts);
    vec_deinit(&machine->exited);
    module_set_deinit(&machine->modules);
}
