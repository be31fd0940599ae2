#include "pipeline/interpreted/vm_roster.h"

#include "binary/jit/jit_makers.h"
#include "capture/process/process_memory.h"
#include "pipeline/interpreted/roster.h"
#include "runtime/runtimes.h"

#define ATTACH_PAUSE (5 * MILLISECOND)

struct vm_process {
    struct vm *vm;
    u64 version;  /* of the process, when it was found to have none */
    u64 next_try; /* if it was not ready */
};

void vm_roster_init(struct vm_roster *roster, struct machine *machine, const struct arch *arch,
                    const struct diag *diag)
{
    *roster = (struct vm_roster){.machine = machine, .arch = arch, .diag = diag};
}

static void process_destroy(struct vm_process *process)
{
    if (process)
        vm_destroy(process->vm);
    free(process);
}

void vm_roster_remove(struct vm_roster *roster, i32 pid)
{
    process_destroy(idmap_get(&roster->processes, (u32)pid));
    idmap_remove(&roster->processes, (u32)pid);
}

void vm_roster_deinit(struct vm_roster *roster)
{
    size_t position = 0;
    for (struct vm_process *process; (process = idmap_next(&roster->processes, &position));)
        process_destroy(process);
    idmap_deinit(&roster->processes);
    vec_each (binary, &roster->binaries)
        vm_build_destroy(binary->build);
    vec_deinit(&roster->binaries);
}

static struct vm_binary *binary_of(struct vm_roster *roster, struct module *module)
{
    vec_extend_to(&roster->binaries, (size_t)module->id + 1);
    struct vm_binary *binary = &roster->binaries.items[module->id];
    struct image *image = binary->is_surveyed ? NULL : module_image(module);
    if (image && image->file->arch == roster->arch)
        binary->build = runtime_detect_vm(image);
    binary->is_surveyed = true;
    return binary;
}

/* A stack in generated code need not lead to it, so it is found by its name or as the program. */
static const struct map *find_binary(struct vm_roster *roster, const struct process *process)
{
    u32 makers = jit_makers_of_file("libjvm") | jit_makers_of_file("node");
    vec_each (map, &process->space.maps)
        if (map->executable && map->module->key.kind == MODULE_FILE &&
            (map->module->makers & makers || (process->jit && map->module == process->program)) &&
            binary_of(roster, map->module)->build)
            return map;
    return NULL;
}

static bool is_refused(struct vm_roster *roster, struct vm_binary *binary,
                       const struct record *record)
{
    if (!process_memory_is_refused(record->tid))
        return false;
    if (!binary->is_refused)
        roster_warn_of_refusal(roster->diag, record->pid, binary->build->kind->language);
    return binary->is_refused = true;
}

static void attach(struct vm_roster *roster, struct vm_process *known,
                   const struct process *process, const struct map *map,
                   const struct record *record, struct code_reader memory)
{
    struct module *module = map->module;
    struct vm_binary *binary = binary_of(roster, module);
    const struct vm_kind *kind = binary->build->kind;
    AUTO_FREE char *refusal = NULL;
    if (is_refused(roster, binary, record))
        return;
    struct vm_setup setup = {binary->build,
                             roster->arch,
                             roster->machine,
                             module,
                             map->start - provider_address_of(module->names, map->offset),
                             memory,
                             process->jit};
    if ((known->vm = kind->attach(&setup, &refusal))) {
        module->language = kind->language;
        module->image->is_in_hurry = true;
    } else if (refusal) {
        diag_warn(roster->diag, "%s has only native frames: it is %s, and ferv knows %s",
                  module->label, refusal, kind->versions);
        vm_build_destroy(TAKE(binary->build));
    } else {
        known->version = 0;
        known->next_try = clock_now() + ATTACH_PAUSE;
    }
}

struct vm *vm_roster_find(struct vm_roster *roster, struct process *process,
                          const struct record *record, struct code_reader memory)
{
    if (!roster->arch || (!process->makers && !process->jit))
        return NULL;
    struct vm_process *known = idmap_get(&roster->processes, (u32)process->pid);
    if (!known)
        idmap_set(&roster->processes, (u32)process->pid, known = xzalloc(1, sizeof(*known)));
    if (!known->vm && known->version != process->version &&
        (!known->next_try || clock_now() >= known->next_try)) {
        const struct map *map = find_binary(roster, process);
        known->version = process->version;
        if (map)
            attach(roster, known, process, map, record, memory);
    }
    if (known->vm && !process->has_vm)
        machine_note_vm(roster->machine, process);
    if (known->vm)
        vm_begin_sample(known->vm, memory, record->time ? record->time : clock_now());
    return known->vm;
}
