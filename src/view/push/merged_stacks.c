#include "view/push/merged_stacks.h"

#include "view/export/pprof_encoder.h"
#include "view/push/pyroscope.h"

/* A location's frames are a path of these, which starts with one for its module. */
struct line_step {
    struct {
        const void *file_or_module;
        u32 line, function;
        u64 previous; /* its number, plus one */
    } key;
    u32 location; /* the first whose path ends here, plus one */
};

struct merger {
    const struct selection *selection;
    TABLE(struct line_step) steps;
    u32_vec by_location; /* what stands for each, plus one */
};

static u32 first_at_same_lines(struct merger *merger, u32 location)
{
    struct symbolizer *symbolizer = merger->selection->symbolizer;
    struct location_names names = symbolizer_name(symbolizer, location);
    struct line_step wanted = {.key.file_or_module =
                                   symbolizer->locations->all.items[location].module};
    struct line_step *step = table_get(&merger->steps, wanted.key);
    for (u32 i = 0; i < names.count; i++) {
        const struct named_frame *frame = &symbolizer->frames.items[names.first + i];
        wanted = (struct line_step){
            .key = {frame->file, frame->line, frame->function, table_id(&merger->steps, step) + 1}};
        step = table_get(&merger->steps, wanted.key);
    }
    step->location = step->location ? step->location : location + 1;
    return step->location - 1;
}

static u32 merge_location(struct merger *merger, u32 location)
{
    if (location == LOCATION_CUT)
        return location;
    vec_extend_to(&merger->by_location, (size_t)location + 1);
    if (!merger->by_location.items[location])
        merger->by_location.items[location] = first_at_same_lines(merger, location) + 1;
    return merger->by_location.items[location] - 1;
}

/* Returns the new depth. */
static size_t cut_middle(u32 *locations, size_t depth)
{
    size_t inner = PYROSCOPE_DEPTH / 2, outer = PYROSCOPE_DEPTH - inner - 1;
    if (depth <= PYROSCOPE_DEPTH)
        return depth;
    locations[inner] = LOCATION_CUT;
    memmove(locations + inner + 1, locations + depth - outer, outer * sizeof(*locations));
    return PYROSCOPE_DEPTH;
}

static void add_entry(struct merged_stacks *merged, struct merger *merger,
                      const struct profile_entry *entry, const char *thread)
{
    u32_vec *locations = &merged->locations;
    size_t first = locations->count;
    pprof_stack_put(locations, merger->selection, entry);
    size_t depth = cut_middle(locations->items + first, locations->count - first);
    locations->count = first + depth;
    for (size_t i = first; i < locations->count; i++)
        locations->items[i] = merge_location(merger, locations->items[i]);
    vec_push(&merged->stacks, (struct merged_stack){first, depth, thread, entry->weight});
}

/* From the root down. */
static int compare_stacks(const void *left, const void *right, void *locations)
{
    const struct merged_stack *a = left, *b = right;
    const u32 *first = (const u32 *)locations + a->first,
              *second = (const u32 *)locations + b->first;
    for (size_t i = 1; i <= MIN(a->depth, b->depth); i++)
        if (first[a->depth - i] != second[b->depth - i])
            return COMPARE(first[a->depth - i], second[b->depth - i]);
    return a->depth != b->depth ? COMPARE(a->depth, b->depth) : strcmp(a->thread, b->thread);
}

static void join_equal_stacks(struct merged_stacks *merged)
{
    struct merged_stack *stacks = merged->stacks.items;
    size_t kept = 0;
    if (merged->stacks.count)
        qsort_r(stacks, merged->stacks.count, sizeof(*stacks), compare_stacks,
                merged->locations.items);
    vec_each (stack, &merged->stacks)
        if (kept && compare_stacks(&stacks[kept - 1], stack, merged->locations.items) == 0)
            weight_add(&stacks[kept - 1].weight, stack->weight);
        else
            stacks[kept++] = *stack;
    merged->stacks.count = kept;
}

void merged_stacks_init(struct merged_stacks *merged, const struct selection *selection,
                        struct thread_labels *labels)
{
    const struct profile *profile = selection->profile;
    struct merger merger = {.selection = selection};
    AUTO_FREE const char **threads = xzalloc(profile->contexts.count + 1, sizeof(*threads));
    *merged = (struct merged_stacks){0};
    vec_each (entry, &profile->entries) {
        u32 context = entry->key.context;
        if (!selection_has(selection, entry))
            continue;
        if (!threads[context])
            threads[context] = thread_labels_get(labels, profile->contexts.items[context].key.comm);
        add_entry(merged, &merger, entry, threads[context]);
    }
    table_deinit(&merger.steps);
    vec_deinit(&merger.by_location);
    join_equal_stacks(merged);
}

void merged_stacks_deinit(struct merged_stacks *merged)
{
    vec_deinit(&merged->stacks);
    vec_deinit(&merged->locations);
}
