#include "pipeline/record/announcer.h"

#include <sys/mman.h>

#include "base/text.h"

static void pass_on(const struct announcer *announcer, struct record *record)
{
    announcer->sink.add(announcer->sink.context, record);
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
                                PROT_READ | PROT_EXEC,
                                MAP_PRIVATE,
                                key->kind == MODULE_JIT ? "//anon" : module->path};
}

void announcer_start(struct announcer *announcer)
{
    const struct machine *machine = announcer->machine;
    struct record record = {.type = PERF_RECORD_MMAP, .misc = PERF_RECORD_MISC_KERNEL, .pid = -1};
    if (!machine->kernel.module)
        return;
    AUTO_FREE char *path = xasprintf("%s%s", KERNEL_PATH, machine->kernel_reference_name);
    record.mmap =
        (struct record_mmap){machine->kernel.start, machine->kernel.end - machine->kernel.start,
                             machine->kernel_reference, .path = path};
    pass_on(announcer, &record);
    vec_each (map, &machine->kernel_parts.maps) {
        record.mmap = mmap_of(map);
        record.type =
            map->module->key.kind == MODULE_KERNEL_PROGRAM ? PERF_RECORD_KSYMBOL : PERF_RECORD_MMAP;
        if (record.type == PERF_RECORD_KSYMBOL)
            record.ksymbol =
                (struct record_ksymbol){map->start, (u32)(map->end - map->start),
                                        PERF_RECORD_KSYMBOL_TYPE_BPF, 0, map->module->path};
        pass_on(announcer, &record);
    }
}

/* A reader knows a process's JIT code by the time of its first map. */
static void announce_process(struct announcer *announcer, const struct process *process)
{
    struct record record = {.type = PERF_RECORD_FORK,
                            .misc = PERF_RECORD_MISC_FORK_EXEC,
                            .time = process->jit ? process->jit->key.generation : process->birth,
                            .pid = process->pid,
                            .tid = process->pid,
                            .task = {process->pid, process->pid}};
    idmap_set(&announcer->processes, (u32)process->pid, announcer);
    pass_on(announcer, &record);
    record.type = PERF_RECORD_MMAP2;
    record.misc = PERF_RECORD_MISC_USER;
    vec_each (map, &process->space.maps) {
        record.mmap = mmap_of(map);
        if (map->executable)
            pass_on(announcer, &record);
    }
}

static void add_sample(struct announcer *announcer, struct record *sample)
{
    const struct thread *thread = machine_thread(announcer->machine, sample->pid, sample->tid);
    if (!idmap_get(&announcer->processes, (u32)sample->pid))
        announce_process(announcer, thread->process);
    if (!idmap_get(&announcer->threads, (u32)sample->tid) && thread->is_named) {
        idmap_set(&announcer->threads, (u32)sample->tid, announcer);
        pass_on(announcer, &(struct record){.type = PERF_RECORD_COMM,
                                            .time = sample->time,
                                            .pid = sample->pid,
                                            .tid = sample->tid,
                                            .comm = thread->comm});
    }
    pass_on(announcer, sample);
}

void announcer_add(struct announcer *announcer, struct record *record)
{
    bool is_of_process =
        record->type == PERF_RECORD_COMM ||
        (record_is_mmap(record) && record_cpu_mode(record) != PERF_RECORD_MISC_KERNEL);
    if (record->type == PERF_RECORD_SAMPLE) {
        add_sample(announcer, record);
    } else if (record->type == PERF_RECORD_FORK) { /* its ids may have been another's */
        idmap_remove(&announcer->threads, (u32)record->tid);
        idmap_remove(&announcer->processes, (u32)record->tid);
    } else if (is_of_process ? idmap_get(&announcer->processes, (u32)record->pid) != NULL
                             : record->type != PERF_RECORD_EXIT) {
        pass_on(announcer, record);
    }
}

void announcer_deinit(struct announcer *announcer)
{
    idmap_deinit(&announcer->processes);
    idmap_deinit(&announcer->threads);
}
