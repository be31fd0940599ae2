#include "capture/bpf/walker_unit.h"

#include "capture/process/target.h"
#include "event/kernel_walk.h"
#include "runtime/interpreter/reading.h"
#include "unwind/kernel/rows.h"

#define FEWEST_WALKS_IN_RING 16

static const char *const shared_maps[] = {"sampled_event", "outputs", "walkers"};
static const char *const walkers_maps[] = {"cpus", "reader_setups"};

static int map_fd(const struct bpf_unit *unit, const char *name)
{
    return bpf_map__fd(bpf_unit_map(unit, name));
}

static struct bpf_program *gate_of(const struct walker_unit *unit, u32 event)
{
    AUTO_FREE char *name = xasprintf("gate_%u", event);
    return bpf_unit_program(&unit->gates, name);
}

struct error *walker_unit_load_gates(struct walker_unit *unit, const struct arch *arch, u32 events)
{
    i32_vec cpus = {0};
    *unit = (struct walker_unit){.settings = {.arch = walk_arch_of(arch),
                                              .largest_walk = sizeof(struct kernel_walk),
                                              .switch_event = KERNEL_WALK_EVENTS}};
    cpus_list_online(&cpus);
    vec_each (cpu, &cpus)
        unit->cpu_limit = MAX(unit->cpu_limit, (u32)*cpu + 1);
    vec_deinit(&cpus);
    TRY(bpf_unit_open(&unit->gates, UNIT_GATE, NULL, 0));
    bpf_map__set_max_entries(bpf_unit_map(&unit->gates, "outputs"),
                             unit->cpu_limit * WALK_OUTPUT_KINDS);
    for (u32 event = 0; event < KERNEL_WALK_EVENTS; event++)
        bpf_program__set_autoload(gate_of(unit, event), events & BIT(event));
    return bpf_unit_load(&unit->gates);
}

static struct error *open_beside_gates(struct walker_unit *unit, struct bpf_unit *other,
                                       enum bpf_unit_name name)
{
    TRY(bpf_unit_open(other, name, &unit->settings, sizeof(unit->settings)));
    array_each (map, shared_maps)
        bpf_map__reuse_fd(bpf_unit_map(other, *map), map_fd(&unit->gates, *map));
    return NULL;
}

static struct error *load_walker(struct walker_unit *unit, struct walker_limits limits)
{
    struct bpf_unit *walker = &unit->walker;
    bpf_unit_close(walker);
    TRY(open_beside_gates(unit, walker, UNIT_WALKER));
    bpf_map__set_max_entries(bpf_unit_map(walker, "cpus"), unit->cpu_limit);
    bpf_map__set_max_entries(bpf_unit_map(walker, "views"), limits.processes);
    bpf_map__set_max_entries(bpf_unit_map(walker, "blocks"), limits.blocks);
    bpf_map__set_max_entries(bpf_unit_map(walker, "reader_setups"),
                             limits.processes + READER_FAMILIES);
    TRY(bpf_unit_load(walker));
    unit->maps[PART_RULES] = map_fd(walker, "rules");
    unit->maps[PART_BLOCKS] = map_fd(walker, "blocks");
    unit->maps[PART_VIEWS] = map_fd(walker, "views");
    unit->maps[PART_READERS] = map_fd(walker, "reader_setups");
    return NULL;
}

struct error *walker_unit_load_walker(struct walker_unit *unit, struct walker_limits limits)
{
    unit->settings.finds_user_registers = true;
    struct error *error = load_walker(unit, limits);
    if (!error)
        return NULL;
    error_destroy(error);
    unit->settings.finds_user_registers = false;
    error = load_walker(unit, limits);
    if (!error || libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL))
        return error;
    error_destroy(error);
    return error_new("this kernel is too old: it takes Linux 6.1");
}

static void offer(const struct walker_unit *unit, u32 place, const struct bpf_program *program)
{
    int fd = bpf_program__fd(program);
    bpf_map_update_elem(map_fd(&unit->gates, "walkers"), &place, &fd, BPF_ANY);
}

void walker_unit_start(const struct walker_unit *unit)
{
    offer(unit, 0, bpf_unit_program(&unit->walker, "walk_sample"));
}

struct error *walker_unit_load_reader(struct walker_unit *unit, enum language language)
{
    struct bpf_unit *reader = &unit->readers[language];
    AUTO_FREE char *name = xasprintf("read_%u", language);
    TRY(open_beside_gates(unit, reader, UNIT_READER));
    array_each (map, walkers_maps)
        bpf_map__reuse_fd(bpf_unit_map(reader, *map), map_fd(&unit->walker, *map));
    bpf_map__set_max_entries(bpf_unit_map(reader, "readings"), unit->cpu_limit);
    struct bpf_program *wanted = bpf_unit_program(reader, name), *program = NULL;
    while ((program = bpf_object__next_program(reader->object, program)))
        bpf_program__set_autoload(program, program == wanted);
    TRY(bpf_unit_load(reader));
    offer(unit, language, wanted);
    return NULL;
}

void walker_unit_close(struct walker_unit *unit)
{
    array_each (reader, unit->readers)
        bpf_unit_close(reader);
    bpf_unit_close(&unit->walker);
    bpf_unit_close(&unit->gates);
}

int walker_unit_gate(const struct walker_unit *unit, u32 event)
{
    return bpf_program__fd(gate_of(unit, event));
}

void walker_unit_add_output(struct walker_unit *unit, const struct walk_output *output)
{
    struct walker_settings *settings = &unit->settings;
    u32 place = (u32)output->cpu * WALK_OUTPUT_KINDS + output->kind;
    bpf_map_update_elem(map_fd(&unit->gates, "outputs"), &place, &output->fd, BPF_ANY);
    settings->largest_walk =
        (u32)MAX(settings->largest_walk, output->ring_size / FEWEST_WALKS_IN_RING);
    if (output->kind == OUTPUT_OF_SWITCHES)
        settings->switch_event = output->switch_event;
}

void walker_unit_explain(const struct walker_unit *unit, struct error *error,
                         const struct diag *diag, bool is_verbose)
{
    bpf_unit_explain(unit->walker.log ? &unit->walker : &unit->gates, error, diag, is_verbose);
}
