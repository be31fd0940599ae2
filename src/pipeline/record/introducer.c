#include "pipeline/record/introducer.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"

/* A thread may be sampled for a moment after its exit record. */
#define LAST_MOMENTS (100 * MILLISECOND)

static void pass_on(const struct introducer *introducer, struct record *record)
{
    record_sink_add(&introducer->sink, record);
}

static struct record_mmap mmap_of(const struct map *map)
{
    const struct module *module = map->module;
    const struct module_key *key = &module->key;
    return (struct record_mmap){map->start,
                                map->end - map->start,
                                map->offset,
                                key->build_id,
                                key->major,
                                key->minor,
                                key->inode,
                                key->kind == MODULE_FILE ? key->generation : 0,
                                map->executable ? PROT_READ | PROT_EXEC : PROT_READ,
                                MAP_PRIVATE,
                                key->kind == MODULE_JIT ? "//anon" : module->path};
}

static void introduce_kernel(const struct introducer *introducer)
{
    const struct machine *machine = introducer->machine;
    const struct map *map = &machine->kernel;
    AUTO_FREE char *path = xasprintf("%s%s", KERNEL_PATH, machine->kernel_reference_name);
    pass_on(introducer, &(struct record){.type = PERF_RECORD_MMAP,
                                         .misc = PERF_RECORD_MISC_KERNEL,
                                         .pid = -1,
                                         .mmap = {map->start, map->end - map->start,
                                                  machine->kernel_reference, .path = path}});
}

static void introduce_kernel_part(const struct introducer *introducer, const struct map *map)
{
    const struct module *module = map->module;
    struct record record = {
        .type = PERF_RECORD_MMAP, .misc = PERF_RECORD_MISC_KERNEL, .pid = -1, .mmap = mmap_of(map)};
    if (module->key.kind == MODULE_KERNEL_PROGRAM) {
        record.type = PERF_RECORD_KSYMBOL;
        record.ksymbol = (struct record_ksymbol){map->start,
                                                 (u32)(map->end - map->start),
                                                 module->wait_code ? PERF_RECORD_KSYMBOL_TYPE_OOL
                                                                   : PERF_RECORD_KSYMBOL_TYPE_BPF,
                                                 0,
                                                 module->path,
                                                 module->wait_code};
    }
    pass_on(introducer, &record);
}

void introducer_init(struct introducer *introducer, struct machine *machine,
                     const struct record_sink *sink)
{
    *introducer = (struct introducer){.machine = machine, .sink = *sink};
    if (machine->kernel.module)
        introduce_kernel(introducer);
    vec_each (map, &machine->kernel_parts.maps)
        introduce_kernel_part(introducer, map);
}

/* A reader knows a process's JIT code by the time of its first map. */
static u64 time_of(const struct process *process)
{
    return process->jit ? process->jit->key.generation : process->birth;
}

static void introduce_process(struct introducer *introducer, const struct process *process,
                              bool with_data)
{
    struct record record = {.type = PERF_RECORD_FORK,
                            .misc = PERF_RECORD_MISC_FORK_EXEC,
                            .time = time_of(process),
                            .pid = process->pid,
                            .tid = process->pid,
                            .task = {process->pid, process->pid}};
    idmap_set(&introducer->processes, (u32)process->pid, introducer);
    pass_on(introducer, &record);
    record.type = PERF_RECORD_MMAP2;
    vec_each (map, &process->space.maps) {
        record.mmap = mmap_of(map);
        record.misc = PERF_RECORD_MISC_USER | (map->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA);
        if (map->executable || with_data)
            pass_on(introducer, &record);
    }
}

static void add_sample(struct introducer *introducer, struct record *sample)
{
    const struct thread *thread = machine_thread(introducer->machine, sample->pid, sample->tid);
    if (!idmap_get(&introducer->processes, (u32)sample->pid))
        introduce_process(introducer, thread->process, false);
    if (!idmap_get(&introducer->threads, (u32)sample->tid) && thread->is_named) {
        idmap_set(&introducer->threads, (u32)sample->tid, introducer);
        pass_on(introducer, &(struct record){.type = PERF_RECORD_COMM,
                                             .time = sample->time,
                                             .pid = sample->pid,
                                             .tid = sample->tid,
                                             .comm = thread->comm});
    }
    pass_on(introducer, sample);
}

void introducer_add(struct introducer *introducer, struct record *record)
{
    bool is_of_process =
        record->type == PERF_RECORD_COMM ||
        (record_is_mmap(record) && record_cpu_mode(record) != PERF_RECORD_MISC_KERNEL);
    if (record->type == PERF_RECORD_SAMPLE) {
        add_sample(introducer, record);
    } else if (record->type == PERF_RECORD_FORK) { /* its ids may have been another's */
        idmap_remove(&introducer->threads, (u32)record->tid);
        idmap_remove(&introducer->processes, (u32)record->tid);
    } else if (is_of_process ? idmap_get(&introducer->processes, (u32)record->pid) != NULL
                             : record->type != PERF_RECORD_EXIT) {
        pass_on(introducer, record);
    }
}

void introducer_deinit(struct introducer *introducer)
{
    idmap_deinit(&introducer->processes);
    idmap_deinit(&introducer->threads);
}

/* A command line is dated just before its process's first sign of life, and must follow the fork.
 */
static void introduce_thread(struct introducer *introducer, const struct thread *thread)
{
    const struct process *process = thread->process;
    struct record record = {.type = RECORD_CMDLINE,
                            .time = time_of(process) ? time_of(process) + 2 : 0,
                            .pid = process->pid,
                            .tid = process->pid,
                            .cmdline = process->cmdline};
    if (!idmap_get(&introducer->processes, (u32)process->pid)) {
        introduce_process(introducer, process, true);
        if (process->cmdline)
            pass_on(introducer, &record);
    }
    record.type = PERF_RECORD_COMM;
    record.tid = thread->tid;
    record.comm = thread->comm;
    if (thread->is_named)
        pass_on(introducer, &record);
}

void introduce_machine(struct machine *machine, u64 time, const struct record_sink *sink)
{
    struct introducer introducer;
    size_t position = 0;
    introducer_init(&introducer, machine, sink);
    for (const struct thread *thread; (thread = idmap_next(&machine->threads, &position));)
        if (thread->tid > 0 && (!thread->exit_time || thread->exit_time + LAST_MOMENTS > time))
            introduce_thread(&introducer, thread);
    introducer_deinit(&introducer);
}
