#include "profile/locations.h"

#include "base/text.h"
#include "event/chain.h"

static bool is_interrupt_entry(struct module *module, u64 address)
{
    static const char *const prefixes[] = {
        "asm_",          "el1h_64_",  "el1_irq", "el1_sync", "apic_timer_interrupt",
        "ret_from_intr", "page_fault"};
    struct symbol symbol;
    if (module->key.kind != MODULE_KERNEL || !module_symbol(module, address, 0, &symbol))
        return false;
    array_each (prefix, prefixes)
        if (text_starts(symbol.name, *prefix))
            return true;
    return false;
}

u32 locations_find(struct locations *locations, const struct thread *thread, unsigned cpu_mode,
                   u64 address, u64 time)
{
    const struct map *map = machine_find_map(locations->machine, thread, cpu_mode, address);
    struct location wanted = {.key = {address, 0, UINT32_MAX, cpu_mode}};
    struct symbol symbol;
    if (map) {
        wanted.module = map->module;
        wanted.key.module = map->module->id;
        wanted.key.offset = map_offset_of(map, address);
        if (map->module->key.kind == MODULE_JIT &&
            module_symbol(map->module, address, time, &symbol))
            wanted.key.time = symbol.time;
    }
    bool is_new;
    struct location *location = table_add(&locations->all, wanted.key, &is_new);
    if (is_new && map) {
        location->module = map->module;
        location->is_interruption = is_interrupt_entry(map->module, address);
    }
    return table_id(&locations->all, location);
}

void locations_of_stack(struct locations *locations, const struct thread *thread,
                        const struct perf_event_attr *attr, const struct record *record,
                        stack_frames *frames)
{
    struct chain_reader chain = chain_read(attr, record);
    bool was_interrupted = false;
    frames->count = 0;
    for (struct chain_frame frame; chain_next(&chain, &frame);) {
        bool is_return = frame.is_return && !was_interrupted && frame.address;
        u32 id = locations_find(locations, thread, frame.cpu_mode, frame.address - is_return,
                                record->time);
        was_interrupted = locations->all.items[id].is_interruption;
        vec_push(frames, (struct stack_frame){id, is_return});
    }
}

void locations_init(struct locations *locations, const struct machine *machine)
{
    *locations = (struct locations){.machine = machine};
}

void locations_deinit(struct locations *locations)
{
    table_deinit(&locations->all);
}
