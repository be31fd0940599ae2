#include "pipeline/calls/probed_functions.h"

#include <errno.h>

#include "binary/elf/entry_points.h"
#include "pipeline/calls/probe_plan.h"

#define MOST_KNOWN_SITES 64
#define KERNEL_ENOTSUPP 524

struct pending_place {
    const struct module *module;
    u64 address;
    struct probe_duty duty;
};

typedef VEC(struct pending_place) pending_places;

struct placing {
    struct probe_layout *layout;
    const struct process *process;
    const struct diag *diag;
    pending_places pending;
    bool learns_sites;
};

struct outline {
    u64_vec entries;
    pending_places sites;
    struct function_exits exits;
};

static void add_places(struct placing *placing, const struct module *module,
                       const u64_vec *addresses, struct probe_duty duty)
{
    vec_each (address, addresses)
        vec_push(&placing->pending, (struct pending_place){module, *address, duty});
}

static size_t room_of(const struct placing *placing)
{
    size_t room = probe_layout_room(placing->layout, placing->process);
    return room - MIN(room, placing->pending.count);
}

static struct error *find_outline(struct probed_function *function, struct outline *outline)
{
    struct found_function *code = &function->code;
    struct image *image = code->module->image;
    if (entry_point_is_chooser(image->file, code->parts.items[0].start))
        return error_remedy(
            error_new("cannot time %s: it only chooses among several functions", code->name),
            "Name the one that 'ferv run' shows for this CPU.");
    if (!function_exits_find(&outline->exits, image, &code->parts))
        return error_remedy(
            error_new("cannot time %s: not all of its bytes can be read as instructions",
                      code->name),
            "Time one of its callers.");
    function->traits.is_of_tasks = image_is_runtime_code(image, code->parts.items[0].start);
    vec_each (head, &code->heads) {
        u64 entry =
            function->traits.is_of_tasks ? function_skip_stack_check(image, *head) : head->start;
        vec_push(&outline->entries, entry);
        function->traits.loops_to_entry |= function_exits_jump_to(&outline->exits, entry);
    }
    return NULL;
}

static void add_sites(pending_places *sites, const struct module *module, u64 callee, u16 id)
{
    u64_vec found = {0};
    if (callee && sites->count <= MOST_KNOWN_SITES)
        function_list_return_sites(module->image, callee, MOST_KNOWN_SITES + 1, &found);
    vec_each (address, &found)
        vec_push(sites, (struct pending_place){module, *address, {PROBE_SITE, id}});
    vec_deinit(&found);
}

static void find_sites(const struct process *process, const struct found_function *code, u16 id,
                       pending_places *sites)
{
    const struct module *last = NULL;
    vec_each (head, &code->heads)
        add_sites(sites, code->module, head->start, id);
    vec_each (entry, &code->inner_entries)
        add_sites(sites, code->module, *entry, id);
    vec_each (map, &process->space.maps) {
        struct image *image = map->module->image;
        if (map->module != last && image && image->file->arch)
            add_sites(sites, map->module, image_find_stub(image, code->symbol), id);
        last = map->module;
    }
}

static struct error *too_few_slots(const struct prober *prober, const char *name)
{
    if (prober->method == PROBES_UPROBES)
        return error_remedy(
            error_new("cannot time %s too: it would take over %zu probes", name, prober->slots),
            "Name fewer functions.");
    return error_remedy(
        error_new(
            "cannot time %s: a thread's %zu hardware breakpoints do not cover all the entries "
            "and returns that were asked for",
            name, prober->slots),
        "Use sudo, for uprobes; or name fewer functions, an overloaded one with its parameters.");
}

static struct error *plan_places(struct placing *placing, struct probed_function *function, u16 id,
                                 struct outline *outline, size_t slots)
{
    const struct found_function *code = &function->code;
    const struct prober *prober = placing->layout->prober;
    struct probe_needs needs = {outline->entries.count + code->inner_entries.count,
                                outline->exits.returns.count, outline->exits.jumps.count, 0};
    struct probe_plan plan;
    if (probe_plan_choose(needs, slots, &plan) && plan.learns_sites)
        find_sites(placing->process, code, id, &outline->sites);
    needs.sites = outline->sites.count > MOST_KNOWN_SITES ? SIZE_MAX : outline->sites.count;
    if (!probe_plan_choose(needs, slots, &plan))
        return too_few_slots(prober, code->name);
    if (!plan.takes_returns && !plan.takes_sites && prober->method == PROBES_BREAKPOINTS)
        diag_note(
            placing->diag,
            "a thread's %zu hardware breakpoints cannot cover the %zu ways out of %s, so ferv "
            "times the calls of its first callers. With sudo, uprobes would time all.",
            prober->slots, needs.returns + needs.jumps, code->name);
    add_places(placing, code->module, &outline->entries, (struct probe_duty){PROBE_ENTRY, id});
    add_places(placing, code->module, &code->inner_entries,
               (struct probe_duty){PROBE_INNER_ENTRY, id});
    if (plan.takes_returns)
        add_places(placing, code->module, &outline->exits.returns,
                   (struct probe_duty){PROBE_RETURN, id});
    if (plan.takes_jumps)
        add_places(placing, code->module, &outline->exits.jumps,
                   (struct probe_duty){PROBE_JUMP, id});
    for (size_t i = 0; plan.takes_sites && i < outline->sites.count; i++)
        vec_push(&placing->pending, outline->sites.items[i]);
    function->traits.has_all_exits = plan.takes_returns && (plan.takes_jumps || !needs.jumps);
    placing->learns_sites |= function->learns_sites = plan.learns_sites;
    return NULL;
}

static struct error *place_function(struct placing *placing, struct probed_function *function,
                                    u16 id, size_t slots)
{
    struct outline outline = {0};
    struct error *error = find_outline(function, &outline);
    error = error ? error : plan_places(placing, function, id, &outline, slots);
    function->is_placed = true;
    function->is_dropped = error;
    vec_deinit(&outline.entries);
    vec_deinit(&outline.sites);
    function_exits_deinit(&outline.exits);
    return error;
}

static bool is_used(const struct process *process, const char *name)
{
    vec_each (map, &process->space.maps)
        if (map->module->image &&
            entry_points_are_used(map->module->image->file, (const char *const[]){name, NULL}))
            return true;
    return false;
}

static bool place_helper(struct placing *placing, const char *name, enum probe_role role)
{
    struct found_functions found = {0};
    struct wanted_name wanted = wanted_name_of(name);
    vec_each (map, &placing->process->space.maps)
        if (map->module->image && found.grade < GRADE_LIBRARY_WHOLE && room_of(placing))
            function_search(&found, map->module, false, &wanted);
    bool is_found = found.grade == GRADE_LIBRARY_WHOLE && found.all.items[0].heads.count;
    if (is_found)
        vec_push(&placing->pending, (struct pending_place){found.all.items[0].module,
                                                           found.all.items[0].heads.items[0].start,
                                                           {role, 0}});
    found_functions_deinit(&found);
    return is_found;
}

/* With these, a call that is unwound has an end. Only C++ shows where an exception is caught. */
static void place_throwers(struct placing *placing, bool has_goroutines)
{
    static const char *const jumpers[] = {"longjmp", "__longjmp_chk", "siglongjmp", "_longjmp"};
    if (placing->learns_sites && placing->layout->prober->method == PROBES_BREAKPOINTS)
        return;
    if (has_goroutines)
        place_helper(placing, "runtime.gopanic", PROBE_THROW);
    if (!place_helper(placing, "__cxa_begin_catch", PROBE_CATCH) &&
        is_used(placing->process, "_Unwind_RaiseException"))
        place_helper(placing, "_Unwind_RaiseException", PROBE_THROW);
    array_each (name, jumpers)
        if (is_used(placing->process, *name))
            place_helper(placing, *name, PROBE_THROW);
}

/* Jumps and sites are set apart from the rest, as a function can do without them. */
static int settle(struct placing *placing, bool wants_optional)
{
    u64 offset;
    vec_each (place, &placing->pending)
        if ((place->duty.role == PROBE_SITE || place->duty.role == PROBE_JUMP) == wants_optional &&
            elf_file_offset_of(place->module->image->file, place->address, &offset))
            probe_layout_add(placing->layout, place->module, offset, place->duty);
    return probe_layout_settle(placing->layout);
}

struct error *probes_refusal(const struct prober *prober, int cause)
{
    if (cause == KERNEL_ENOTSUPP)
        return error_remedy(error_new("the kernel cannot probe one of the function's instructions"),
                            "Time one of its callers.");
    struct error *error =
        error_new("the kernel refuses a %s: %s",
                  prober->method == PROBES_UPROBES ? "uprobe" : "breakpoint", strerror(cause));
    if (cause == EMFILE)
        return error_remedy(error, "Each takes a descriptor for each thread and CPU. Raise 'ulimit "
                                   "-Hn', or choose threads with -t.");
    if (cause == ENOSPC)
        return error_remedy(error, "A debugger or another profiler has the thread's hardware "
                                   "breakpoints. End it, or use sudo, for uprobes.");
    return error_remedy(error, "'ferv run' finds a server's slow turns without probes.");
}

struct error *probed_functions_place(probed_functions *functions, struct probe_layout *layout,
                                     const struct process *process, size_t others,
                                     const struct diag *diag)
{
    struct placing placing = {.layout = layout, .process = process, .diag = diag};
    struct error *error = NULL;
    bool has_goroutines = false;
    size_t left = 0;
    vec_each (function, functions)
        left += !function->is_placed && !function->is_dropped;
    for (size_t id = 0; id < functions->count; id++) {
        struct probed_function *function = &functions->items[id];
        if (function->is_placed || function->is_dropped)
            continue;
        size_t slots = room_of(&placing) / (left-- + others);
        error = error_first(error, place_function(&placing, function, (u16)id, slots));
        has_goroutines |= function->traits.is_of_tasks;
    }
    if (placing.pending.count && !others)
        place_throwers(&placing, has_goroutines);
    if (settle(&placing, true))
        vec_each (place, &placing.pending)
            if (place->duty.role == PROBE_JUMP)
                functions->items[place->duty.function].traits.has_all_exits = false;
    int cause = settle(&placing, false);
    vec_deinit(&placing.pending);
    return error_first(error, cause ? probes_refusal(layout->prober, cause) : NULL);
}

void probed_functions_deinit(probed_functions *functions)
{
    vec_each (function, functions)
        found_function_deinit(&function->code);
    vec_deinit(functions);
}

bool probed_function_has_head_at(const struct probed_function *function,
                                 const struct module *module, u64 offset)
{
    u64 address = module == function->code.module ? provider_address_of(module->names, offset) : 0;
    vec_each (head, &function->code.heads)
        if (address >= head->start && address < head->end)
            return true;
    return false;
}
