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

/* With no module, `offset` is the address. */
static ALWAYS_INLINE u32 find_place(struct locations *locations, struct module *module, u64 offset,
                                    unsigned cpu_mode, bool is_tail_call, u64 time)
{
    struct location wanted = {
        .key = {offset, 0, module ? module->id : UINT32_MAX, (u16)cpu_mode, is_tail_call}};
    struct symbol symbol;
    if (module && module->key.kind == MODULE_JIT && module_symbol(module, offset, time, &symbol))
        wanted.key.time = symbol.time;
    bool is_new;
    struct location *location = table_add(&locations->all, wanted.key, &is_new);
    if (is_new && module) {
        location->module = module;
        location->is_interruption = is_interrupt_entry(module, offset);
    }
    return table_id(&locations->all, location);
}

/* `map` may be NULL. */
static u32 find_in_map(struct locations *locations, const struct map *map, unsigned cpu_mode,
                       u64 address, bool is_tail_call, u64 time)
{
    return find_place(locations, map ? map->module : NULL,
                      map ? map_offset_of(map, address) : address, cpu_mode, is_tail_call, time);
}

u32 locations_find(struct locations *locations, const struct thread *thread, unsigned cpu_mode,
                   u64 address, u64 time)
{
    const struct map *map = machine_find_map(locations->machine, thread, cpu_mode, address);
    return find_in_map(locations, map, cpu_mode, address, false, time);
}

/* A caller is most often in its callee's map. Kernel maps overlap, so they are always sought. */
static const struct map *map_of_caller(const struct locations *locations,
                                       const struct thread *thread, unsigned cpu_mode, u64 address,
                                       const struct map **last_user_map)
{
    if (cpu_mode != PERF_RECORD_MISC_USER)
        return machine_find_map(locations->machine, thread, cpu_mode, address);
    if (!map_holds(*last_user_map, address))
        *last_user_map = machine_find_map(locations->machine, thread, cpu_mode, address);
    return *last_user_map;
}

u32 locations_of_label(struct locations *locations, struct module_set *modules, const char *name,
                       const char *module_name, u32 wait_code)
{
    struct module *module = module_set_for_ksymbol(
        modules, &(struct record_ksymbol){.size = 1, .name = name, .wait_code = wait_code});
    module->label = strpool_add(&modules->strings, module_name);
    struct location wanted = {.key = {.module = module->id, .cpu_mode = PERF_RECORD_MISC_USER}};
    struct location *location = table_get(&locations->all, wanted.key);
    location->module = module;
    return table_id(&locations->all, location);
}

void locations_of_stack(struct locations *locations, const struct thread *thread,
                        const struct perf_event_attr *attr, const struct record *record,
                        stack_frames *frames)
{
    struct chain_reader chain = chain_read(attr, record);
    const struct map *last_user_map = NULL;
    bool was_interrupted = false;
    frames->count = 0;
    for (struct chain_frame frame; chain_next(&chain, &frame);) {
        bool is_return = frame.is_return && !was_interrupted && frame.address;
        u64 address = frame.address - is_return;
        u32 id;
        if (frame.walked) {
            id = find_place(locations, frame.walked->module, frame.walked->offset, frame.cpu_mode,
                            frame.is_tail_call, record->time);
        } else {
            const struct map *map =
                map_of_caller(locations, thread, frame.cpu_mode, address, &last_user_map);
            id = find_in_map(locations, map, frame.cpu_mode, address, frame.is_tail_call,
                             record->time);
        }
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
