#include "pipeline/calls/probe_layout.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/elf/image.h"
#include "capture/process/proc.h"

void probe_layout_init(struct probe_layout *layout, struct prober *prober,
                       const struct machine *machine, const struct target *target)
{
    *layout = (struct probe_layout){
        .prober = prober, .machine = machine, .target = target, .is_resting = true};
}

static void forget_places(struct probe_layout *layout)
{
    vec_each (place, &layout->places)
        vec_deinit(&place->duties);
    table_deinit(&layout->places);
    vec_deinit(&layout->triggers);
    layout->settled = 0;
}

static void process_destroy(struct probed_process *process)
{
    if (!process)
        return;
    vec_deinit(&process->armed);
    vec_deinit(&process->loads);
    free(process);
}

void probe_layout_deinit(struct probe_layout *layout)
{
    size_t position = 0;
    for (struct probed_process *process; (process = idmap_next(&layout->processes, &position));)
        process_destroy(process);
    idmap_deinit(&layout->processes);
    forget_places(layout);
}

static bool has_breakpoints(const struct probe_layout *layout)
{
    return layout->prober->method == PROBES_BREAKPOINTS;
}

static struct probed_process *add_process(struct probe_layout *layout, i32 pid)
{
    struct probed_process *process = xclone(&(struct probed_process){.pid = pid}, sizeof(*process));
    process_destroy(idmap_get(&layout->processes, (u32)pid));
    idmap_set(&layout->processes, (u32)pid, process);
    return process;
}

/* Returns whether it was born too early for some. */
static bool add_child(struct probe_layout *layout, const struct record *fork)
{
    const struct probed_process *parent = idmap_get(&layout->processes, (u32)fork->task.parent_pid);
    if (!parent || i32_vec_contains(&layout->target->tids, fork->task.parent_tid))
        return false;
    struct probed_process *child = add_process(layout, fork->pid);
    vec_each (armed, &parent->armed)
        if (armed->since <= fork->time)
            vec_push(&child->armed,
                     (struct armed_trigger){armed->trigger, armed->since, armed->lease, true});
    vec_each (start, &parent->loads)
        vec_push(&child->loads, *start);
    return child->armed.count < parent->armed.count;
}

/* A breakpoint keeps its slot until it is closed, and is then gone from all that inherited it. */
static void release(struct probe_layout *layout, const struct probed_process *from, u64 lease)
{
    size_t position = 0;
    prober_detach(layout->prober, lease);
    for (struct probed_process *process; (process = idmap_next(&layout->processes, &position));) {
        for (size_t i = process->armed.count; i--;) {
            if (process->armed.items[i].lease != lease)
                continue;
            process->armed.items[i] = process->armed.items[--process->armed.count];
            layout->has_bereft |= process != from;
        }
    }
}

static void note_exec(struct probe_layout *layout, struct probed_process *process)
{
    for (size_t i = process->armed.count; i--;)
        if (!process->armed.items[i].is_inherited)
            release(layout, process, process->armed.items[i].lease);
    process->armed.count = process->loads.count = 0;
}

static void note_load(const struct probe_layout *layout, struct probed_process *process, u64 start)
{
    const struct process *mapped = idmap_get(&layout->machine->processes, (u32)process->pid);
    const struct map *map = mapped ? address_space_find(&mapped->space, start) : NULL;
    vec_each (place, &layout->places) {
        if (map && place->key.module == map->module->id) {
            vec_push(&process->loads, start);
            return;
        }
    }
}

bool probe_layout_apply(struct probe_layout *layout, const struct record *record)
{
    struct probed_process *process = idmap_get(&layout->processes, (u32)record->pid);
    if (record->type == PERF_RECORD_FORK && record->pid == record->tid &&
        record->pid != record->task.parent_pid)
        return add_child(layout, record);
    bool is_first = target_is_command(layout->target)
                        ? record_is_exec(record)
                        : record->type == PERF_RECORD_COMM && !record->time;
    if (is_first && !process) {
        add_process(layout, record->pid);
    } else if (record_is_exec(record) && process && has_breakpoints(layout)) {
        note_exec(layout, process);
    } else if (record_is_mmap(record) && process && has_breakpoints(layout)) {
        note_load(layout, process, record->mmap.start);
    } else if (record->type == PERF_RECORD_EXIT && record->pid == record->tid) {
        idmap_remove(&layout->processes, (u32)record->pid);
        process_destroy(process);
    }
    return false;
}

static u64 cost_at(const struct prober *prober, const struct elf_file *file, u64 offset)
{
    u8 code[INSTRUCTION_MAX_SIZE];
    struct instruction step;
    size_t size = file_read_at(file->fd, code, sizeof(code), offset);
    return file->arch->decode(code, size, offset, &step) && file->arch->is_emulated(code, &step)
               ? prober->emulated_cost
               : prober->hit_cost;
}

void probe_layout_add(struct probe_layout *layout, const struct module *module, u64 offset,
                      struct probe_duty duty)
{
    struct probe_place wanted = {.key = {module->id, offset}};
    struct probe_place *place = table_get(&layout->places, wanted.key);
    vec_each (other, &place->duties)
        if (other->role == duty.role && other->function == duty.function)
            return;
    place->cost = cost_at(layout->prober, module->image->file, offset);
    vec_push(&place->duties, duty);
    for (struct probe_duty *at = vec_last(&place->duties);
         at > place->duties.items && at[-1].role > at->role; at--) {
        at[0] = at[-1];
        at[-1] = duty;
    }
}

const struct probe_place *probe_layout_find(const struct probe_layout *layout,
                                            const struct module *module, u64 offset)
{
    struct probe_place wanted = {.key = {module->id, offset}};
    return table_find(&layout->places, wanted.key);
}

/* `map` may be NULL. */
static u64 address_in_map(const struct map *map, const struct probe_place *place)
{
    return map && map->module->id == place->key.module && map->executable &&
                   place->key.offset - map->offset < map->end - map->start
               ? map->start + place->key.offset - map->offset
               : 0;
}

/* 0 if it has not mapped the place. No record tells of an unmapping, so the latest map holds. */
static u64 address_in(const struct probe_layout *layout, i32 pid, const struct probe_place *place)
{
    const struct process *mapped = idmap_get(&layout->machine->processes, (u32)pid);
    const struct probed_process *process = idmap_get(&layout->processes, (u32)pid);
    u64 address = 0;
    for (size_t i = mapped && process ? process->loads.count : 0; !address && i--;)
        address =
            address_in_map(address_space_find(&mapped->space, process->loads.items[i]), place);
    for (size_t i = 0; mapped && !address && i < mapped->space.maps.count; i++)
        address = address_in_map(&mapped->space.maps.items[i], place);
    return address;
}

size_t probe_layout_room(const struct probe_layout *layout, const struct process *process)
{
    size_t used = 0;
    vec_each (place, &layout->places)
        used += !has_breakpoints(layout) || address_in(layout, process->pid, place);
    return layout->prober->slots - MIN(layout->prober->slots, used);
}

static int attach_to(struct probe_layout *layout, u64 trigger, i32 pid)
{
    const struct target *target = layout->target;
    struct proc_status status;
    bool is_whole = true;
    int cause = 0;
    vec_each (tid, &target->tids) {
        if (i32_vec_contains(&target->pids, pid) || !proc_read_status(*tid, &status) ||
            status.pid != pid)
            continue;
        is_whole = false;
        cause = cause ? cause : prober_attach(layout->prober, trigger, pid, *tid, layout->leases);
    }
    cause = is_whole ? prober_attach(layout->prober, trigger, pid, 0, layout->leases) : cause;
    return cause == EACCES || cause == EPERM ? 0 : cause; /* it is not sampled either */
}

static int arm_with(struct probe_layout *layout, struct probed_process *process, u64 trigger)
{
    vec_each (armed, &process->armed)
        if (armed->trigger == trigger)
            return 0;
    vec_push(&process->armed,
             (struct armed_trigger){.trigger = trigger, .lease = ++layout->leases});
    return attach_to(layout, trigger, process->pid);
}

static bool is_wanted(const struct probe_layout *layout, i32 pid, u64 address)
{
    vec_each (place, &layout->places)
        if (address_in(layout, pid, place) == address)
            return true;
    return false;
}

/* It sets all that are missing or none, as an entry without its returns would look unwound. */
static int set_breakpoints(struct probe_layout *layout, struct probed_process *process,
                           size_t *count)
{
    int cause = 0;
    for (size_t i = process->armed.count; i--;)
        if (!is_wanted(layout, process->pid, process->armed.items[i].trigger))
            release(layout, process, process->armed.items[i].lease);
    size_t kept = process->armed.count;
    for (size_t i = 0; i < layout->places.count && !cause; i++) {
        const struct probe_place *place = &layout->places.items[i];
        u64 address =
            place->since || i >= layout->settled ? address_in(layout, process->pid, place) : 0;
        size_t before = process->armed.count;
        cause = address ? arm_with(layout, process, address) : 0;
        vec_each (duty, &place->duties)
            *count += process->armed.count > before && duty->role == PROBE_ENTRY;
    }
    while (cause && process->armed.count > kept)
        release(layout, process, vec_last(&process->armed)->lease);
    return cause;
}

static int arm_process(struct probe_layout *layout, struct probed_process *process, size_t *count)
{
    if (layout->is_resting)
        return 0;
    int cause = has_breakpoints(layout) ? set_breakpoints(layout, process, count) : 0;
    vec_each (trigger, &layout->triggers)
        cause = cause ? cause : arm_with(layout, process, *trigger);
    u64 now = prober_commit(layout->prober);
    vec_each (armed, &process->armed)
        armed->since = armed->since ? armed->since : now;
    return cause;
}

static int arm_all(struct probe_layout *layout, size_t *count)
{
    size_t position = 0;
    int cause = 0;
    layout->has_bereft = false;
    for (struct probed_process *process;
         !cause && (process = idmap_next(&layout->processes, &position));)
        cause = arm_process(layout, process, count);
    return cause;
}

int probe_layout_arm(struct probe_layout *layout, i32 pid, size_t *count)
{
    struct probed_process *process = idmap_get(&layout->processes, (u32)pid);
    int cause = process ? arm_process(layout, process, count) : 0;
    return cause || !layout->has_bereft ? cause : arm_all(layout, count);
}

static int define_uprobes(struct probe_layout *layout)
{
    VEC(struct uprobe_spot) spots = {0};
    for (size_t i = layout->settled; i < layout->places.count; i++) {
        const struct probe_place *place = &layout->places.items[i];
        const struct module *module =
            module_set_at(&layout->machine->modules, (u32)place->key.module);
        vec_push(&spots, (struct uprobe_spot){module->image->file->fd, place->key.offset});
    }
    int cause = prober_define(layout->prober, spots.items, spots.count, &layout->triggers);
    vec_deinit(&spots);
    return cause;
}

int probe_layout_settle(struct probe_layout *layout)
{
    size_t triggers = layout->triggers.count;
    if (layout->settled == layout->places.count)
        return 0;
    int cause = has_breakpoints(layout) ? 0 : define_uprobes(layout);
    cause = cause ? cause : arm_all(layout, &(size_t){0});
    if (cause)
        layout->triggers.count = triggers;
    for (u64 now = clock_now(); layout->settled < layout->places.count; layout->settled++)
        layout->places.items[layout->settled].since = cause ? 0 : now;
    return cause;
}

static void disarm(struct probe_layout *layout)
{
    size_t position = 0;
    prober_clear(layout->prober);
    for (struct probed_process *process; (process = idmap_next(&layout->processes, &position));)
        process->armed.count = 0;
}

void probe_layout_rest(struct probe_layout *layout)
{
    layout->is_resting = true;
    disarm(layout);
}

int probe_layout_wake(struct probe_layout *layout)
{
    layout->is_resting = false;
    return arm_all(layout, &(size_t){0});
}

void probe_layout_clear(struct probe_layout *layout)
{
    disarm(layout);
    forget_places(layout);
}
