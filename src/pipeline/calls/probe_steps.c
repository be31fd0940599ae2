#include "pipeline/calls/probe_steps.h"

#include "base/text.h"

#define STEP_PAGE "[uprobes]"
#define X86_SLOT 128

void probe_steps_deinit(struct probe_steps *steps)
{
    idmap_deinit(&steps->last_hits);
}

void probe_steps_apply(struct probe_steps *steps, const struct record *record)
{
    if (record->type == RECORD_PROBE_HIT && record->sample.ip)
        idmap_set(&steps->last_hits, (u32)record->tid, (void *)(uintptr_t)record->sample.ip);
    else if (record->type == PERF_RECORD_EXIT)
        idmap_remove(&steps->last_hits, (u32)record->tid);
}

/* x86's trap leaves the pc after its one byte, until the kernel has found the probe. */
static u64 true_pc(const struct probe_steps *steps, const struct probe_layout *layout,
                   const struct arch *arch, const struct record *record, u64 pc)
{
    const struct process *process = idmap_get(&layout->machine->processes, (u32)record->pid);
    const struct map *map = process ? address_space_find(&process->space, pc) : NULL;
    u64 last_hit = (uintptr_t)idmap_get(&steps->last_hits, (u32)record->tid);
    if (map && last_hit && text_equal(map->module->path, STEP_PAGE))
        return last_hit + (arch->has_link_register ? 0 : pc % X86_SLOT);
    bool is_trapped = map && !arch->has_link_register &&
                      record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL &&
                      probe_layout_find(layout, map->module, map_offset_of(map, pc - 1));
    return pc - is_trapped;
}

void probe_steps_mend(struct probe_steps *steps, const struct probe_layout *layout,
                      const struct arch *arch, struct record *record, u64 register_mask)
{
    struct sample *sample = &record->sample;
    size_t index = (size_t)__builtin_popcountll(register_mask & (BIT(arch->sample_pc) - 1));
    if (sample->kernel_walk || index >= sample->registers.count ||
        sample->registers.count > ARCH_REGISTERS)
        return;
    u64 seen = words_at(sample->registers, index), pc = true_pc(steps, layout, arch, record, seen);
    if (pc == seen)
        return;
    memcpy(steps->registers, sample->registers.bytes, sample->registers.count * sizeof(u64));
    steps->registers[index] = pc;
    sample->registers.bytes = (const u8 *)steps->registers;
    sample->ip = sample->ip == seen ? pc : sample->ip;
}
