#include "unwind/kernel/process_views.h"

#include "event/kernel_walk.h"

struct known_process {
    u32 kernel_pid;
    u32 first_true_generation;
    u64 process_version, tables_version; /* when its view was made */
    VEC(struct view_mapping) mappings;
};

static void put_view(const struct process_views *views, u32 kernel_pid,
                     const struct process_view *view)
{
    const struct table_store *store = &views->tables->store;
    if (!store->put(store->context, PART_VIEWS, &kernel_pid, view))
        store->put(store->context, PART_VIEWS, &kernel_pid, NULL);
}

struct candidate {
    struct view_mapping mapping;
    u64 wants;
};

static int compare_wants(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->wants != b->wants ? COMPARE(b->wants, a->wants) : compare_u64(left, right);
}

/* JIT code comes in hundreds of pieces. They have no offsets, so neighbours are joined. */
static size_t list_mappings(struct module_tables *tables, const struct process *process,
                            struct view_mapping *mappings)
{
    VEC(struct candidate) listed = {0};
    bool follows_jit = false;
    vec_each (map, &process->space.maps) {
        struct candidate next = {
            {map->start, map->end, map->start - map->offset, map->module->id, 0}, 0};
        if (!map->executable || map->end > BIT(KERNEL_WALK_RULE_SHIFT))
            continue;
        next.wants = module_tables_list(tables, map->module, &next.mapping.default_rule);
        bool is_jit = next.wants && map->module->key.kind == MODULE_JIT;
        if (is_jit && follows_jit)
            vec_last(&listed)->mapping.end = map->end;
        else if (next.wants)
            vec_push(&listed, next);
        follows_jit = is_jit;
    }
    table_store_check(&tables->store, listed.count <= VIEW_MAPPINGS);
    if (listed.count > VIEW_MAPPINGS) {
        vec_sort(&listed, compare_wants);
        listed.count = VIEW_MAPPINGS;
        vec_sort(&listed, compare_u64);
    }
    size_t count = listed.count;
    for (size_t i = 0; i < count; i++)
        mappings[i] = listed.items[i].mapping;
    vec_deinit(&listed);
    return count;
}

static bool has_all(const struct known_process *known, const struct process_view *view)
{
    const struct view_mapping *now = view->mappings, *last = now + VIEW_MAPPINGS - 1;
    vec_each (old, &known->mappings) {
        while (now < last && now[1].start <= old->start)
            now++;
        if (now->start > old->start || now->end < old->end || now->bias != old->bias ||
            now->module != old->module)
            return false;
    }
    return true;
}

void process_views_note_miss(struct process_views *views, const struct process *process,
                             u64 address)
{
    struct known_process *known = idmap_get(&views->known, (u32)process->pid);
    if (!known || known->mappings.count < VIEW_MAPPINGS)
        return;
    size_t before = vec_count_up_to(&known->mappings, start, address);
    if (!before || address >= known->mappings.items[before - 1].end)
        known->tables_version = 0;
}

void process_views_refresh(struct process_views *views, const struct process *process)
{
    struct known_process *known = idmap_get(&views->known, (u32)process->pid);
    if (!known || (known->process_version == process->version &&
                   known->tables_version == views->tables->version))
        return;
    struct process_view view = {.generation = ++views->last_generation};
    /* With no mappings the kernel gives up at once, and copies the stack. */
    size_t count = process->has_vm ? 0 : list_mappings(views->tables, process, view.mappings);
    for (size_t i = count; i < VIEW_MAPPINGS; i++)
        view.mappings[i].start = INT64_MAX;
    if (!known->process_version || !has_all(known, &view))
        known->first_true_generation = views->last_generation;
    known->mappings.count = 0;
    for (size_t i = 0; i < count; i++)
        vec_push(&known->mappings, view.mappings[i]);
    known->process_version = process->version;
    known->tables_version = views->tables->version;
    put_view(views, known->kernel_pid, &view);
}

bool process_views_vouch(const struct process_views *views, const struct process *process,
                         u32 generation)
{
    const struct known_process *known = idmap_get(&views->known, (u32)process->pid);
    return known && (i32)(generation - known->first_true_generation) >= 0;
}

static void known_destroy(struct known_process *known)
{
    vec_deinit(&known->mappings);
    free(known);
}

void process_views_remove(struct process_views *views, i32 pid)
{
    struct known_process *known = idmap_get(&views->known, (u32)pid);
    if (!known)
        return;
    put_view(views, known->kernel_pid, NULL);
    idmap_remove(&views->known, (u32)pid);
    known_destroy(known);
}

void process_views_add(struct process_views *views, const struct process *process, u32 kernel_pid)
{
    struct known_process *known = idmap_get(&views->known, (u32)process->pid);
    if (known && known->kernel_pid == kernel_pid)
        return;
    process_views_remove(views, process->pid);
    idmap_set(&views->known, (u32)process->pid,
              xclone(&(struct known_process){.kernel_pid = kernel_pid}, sizeof(*known)));
}

u32 process_views_kernel_pid(const struct process_views *views, i32 pid)
{
    const struct known_process *known = idmap_get(&views->known, (u32)pid);
    return known ? known->kernel_pid : 0;
}

void process_views_clear(struct process_views *views)
{
    size_t position = 0;
    for (const struct known_process *known; (known = idmap_next(&views->known, &position));)
        put_view(views, known->kernel_pid, NULL);
    process_views_deinit(views);
}

void process_views_deinit(struct process_views *views)
{
    size_t position = 0;
    for (struct known_process *known; (known = idmap_next(&views->known, &position));)
        known_destroy(known);
    idmap_deinit(&views->known);
}
