#include "pipeline/calls/hit_reader.h"

#include "base/clock.h"
#include "capture/probes/hits.h"

/* Each round of uprobes takes the kernel long to remove, so they come ever further apart. */
#define MOST_ROUNDS 16
#define FIRST_PAUSE (250 * MICROSECOND)

void hit_reader_init(struct hit_reader *reader, const struct arch *arch,
                     struct call_targets *targets, struct call_store *store)
{
    *reader = (struct hit_reader){.arch = arch, .targets = targets, .store = store};
    pairing_init(&reader->pairing, call_store_add, store);
}

void hit_reader_deinit(struct hit_reader *reader)
{
    pairing_deinit(&reader->pairing);
    table_deinit(&reader->tried);
}

void hit_reader_forget_sites(struct hit_reader *reader)
{
    table_deinit(&reader->tried);
}

/* A function that was not called, as a thread's first, has anything for a return address. */
static bool follows_call(const struct hit_reader *reader, struct module *module, u64 offset)
{
    struct image *image = module->key.kind == MODULE_FILE ? module_image(module) : NULL;
    struct instruction call;
    u64 address;
    if (!image || !image->file->arch || !elf_file_address_of(image->file, offset, &address) ||
        !elf_file_has_code_at(image->file, address))
        return false;
    struct code_reader code = elf_file_code(image->file);
    return reader->arch->call_before(&code, address, &call);
}

static void learn_site(struct hit_reader *reader, const struct process *process,
                       const struct call_event *event, const struct map *map)
{
    struct probe_layout *layout = reader->targets->layout;
    u64 offset = map_offset_of(map, event->return_address);
    bool is_new;
    table_add(&reader->tried, (u64)event->caller << 32 | event->function, &is_new);
    if (is_new && reader->rounds < MOST_ROUNDS && probe_layout_room(layout, process) &&
        follows_call(reader, map->module, offset))
        probe_layout_add(layout, map->module, offset,
                         (struct probe_duty){PROBE_SITE, event->function});
}

static bool has_site_probe(const struct hit_reader *reader, const struct call_event *event,
                           const struct map *map)
{
    const struct probe_place *place = probe_layout_find(reader->targets->layout, map->module,
                                                        map_offset_of(map, event->return_address));
    if (place && place->since && place->since <= event->time)
        vec_each (duty, &place->duties)
            if (duty->role == PROBE_SITE && duty->function == event->function)
                return true;
    return false;
}

/* Returns false for a call by the function's own head, which is no new one. */
static bool add_caller(struct hit_reader *reader, const struct process *process,
                       struct call_event *event)
{
    struct probed_function *function = &reader->targets->functions.items[event->function];
    const struct map *map = address_space_find(&process->space, event->return_address);
    u64 offset = map ? map_offset_of(map, event->return_address) : 0;
    if (event->role == PROBE_INNER_ENTRY && map &&
        probed_function_has_head_at(function, map->module, offset))
        return false;
    event->has_site_probe = map && function->learns_sites && has_site_probe(reader, event, map);
    if (event->role == PROBE_JUMP)
        return true;
    function->calls += event->role == PROBE_ENTRY || !function->code.heads.count;
    event->caller = call_store_caller(reader->store, map, event->return_address);
    if (map && function->learns_sites && !event->has_site_probe)
        learn_site(reader, process, event, map);
    return true;
}

static void do_duty(struct hit_reader *reader, const struct process *process,
                    const struct record *record, const struct probe_hit *hit,
                    struct probe_duty duty)
{
    struct probed_function *function = &reader->targets->functions.items[duty.function];
    bool is_pushed = duty.role != PROBE_SITE && !reader->arch->has_link_register;
    struct call_event event = {.role = duty.role,
                               .function = duty.function,
                               .traits = function->traits,
                               .pid = record->pid,
                               .tid = record->tid,
                               .time = record->time,
                               .frame = hit->sp + (is_pushed ? sizeof(u64) : 0),
                               .return_address = duty.role == PROBE_SITE ? record->sample.ip
                                                                         : hit->return_address,
                               .goroutine = hit->goroutine};
    bool needs_caller =
        duty.role == PROBE_ENTRY || duty.role == PROBE_INNER_ENTRY || duty.role == PROBE_JUMP;
    if (!needs_caller || add_caller(reader, process, &event))
        pairing_add(&reader->pairing, &event);
}

/* Nearly all of a hit's cost comes after its time is taken. */
static void note_cost(probed_functions *functions, const struct probe_place *place)
{
    vec_each (duty, &place->duties) {
        struct probed_function *function = &functions->items[duty->function];
        bool is_last = duty == vec_last(&place->duties) || duty[1].function != duty->function;
        if (is_last && duty->role == PROBE_SITE) {
            function->site_hits++;
            function->site_cost += place->cost;
        } else if (is_last) {
            function->cost +=
                duty->role == PROBE_THROW || duty->role == PROBE_CATCH ? 0 : place->cost;
        }
        function->entry_cost += duty->role == PROBE_ENTRY ? place->cost : 0;
    }
}

u64 hit_reader_add(struct hit_reader *reader, const struct record *record)
{
    const struct probe_layout *layout = reader->targets->layout;
    const struct process *process = idmap_get(&layout->machine->processes, (u32)record->pid);
    const struct map *map = process ? address_space_find(&process->space, record->sample.ip) : NULL;
    const struct probe_place *place =
        map ? probe_layout_find(layout, map->module, map_offset_of(map, record->sample.ip)) : NULL;
    struct probe_hit hit;
    if (!place || !probe_hit_read(reader->arch, &record->sample, &hit))
        return layout->prober->hit_cost;
    u64 cost = place->cost;
    note_cost(&reader->targets->functions, place);
    /* A site that is learned moves the places, and may be this very one. */
    for (size_t id = table_id(&layout->places, place), left = place->duties.count; left; left--) {
        place = &layout->places.items[id];
        do_duty(reader, process, record, &hit, place->duties.items[place->duties.count - left]);
    }
    return cost;
}

u64 hit_reader_due(const struct hit_reader *reader)
{
    const struct probe_layout *layout = reader->targets->layout;
    return layout->settled < layout->places.count ? reader->next_round : UINT64_MAX;
}

void hit_reader_set_sites(struct hit_reader *reader, u64 now)
{
    probe_layout_settle(reader->targets->layout); /* one that is refused leaves its calls untimed */
    reader->next_round = now + (FIRST_PAUSE << MIN(reader->rounds, MOST_ROUNDS));
    reader->rounds++;
}
