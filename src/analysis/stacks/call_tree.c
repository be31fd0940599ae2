#include "analysis/stacks/call_tree.h"

#include "analysis/stacks/name_tree.h"

/*
 * Appends a tree of names, and sets where each of its nodes went. A parent comes before its
 * children, so sizes add up backwards and places follow forwards.
 */
static void lay_out(struct call_tree *tree, const struct name_tree *names, u32 context, u32 *places)
{
    const struct name_node *from = names->nodes.items;
    size_t count = names->nodes.count, base = tree->nodes.count;
    u32 *below = places; /* a node's size is not needed once it has its place */
    for (size_t i = count; --i;)
        below[from[i].key.parent] += below[i] + 1;
    vec_reserve(&tree->nodes, count);
    tree->nodes.count += count;
    struct tree_node *nodes = tree->nodes.items;
    places[NAME_ROOT] = (u32)base;
    nodes[base] = (struct tree_node){
        .parent = TREE_NONE, .end = (u32)base + 1, .function = TREE_NONE, .frame = context};
    for (size_t i = 1; i < count; i++) {
        u32 parent = places[from[i].key.parent], place = nodes[parent].end;
        nodes[parent].end += below[i] + 1;
        nodes[place] = (struct tree_node){
            .parent = parent,
            .end = place + 1,
            .function = tree->symbolizer->frames.items[from[i].key.name].function,
            .frame = from[i].key.name,
            .is_tail_call = from[i].is_tail_call};
        places[i] = place;
    }
}

/* `entries` are the numbers of all those of one context. */
static void add_context(struct call_tree *tree, struct stack_namer *namer,
                        const struct profile *profile, const u32 *entries, size_t count)
{
    u32 context = profile->entries.items[entries[0]].key.context;
    AUTO_FREE u32 *leaves = xzalloc(count, sizeof(u32));
    for (size_t i = 0; i < count; i++)
        leaves[i] = stack_namer_add(namer, context, NAME_ROOT, &profile->entries.items[entries[i]]);
    free(TAKE(namer->tree->nodes.index.slots)); /* memory peaks in what follows */
    AUTO_FREE u32 *places = xzalloc(namer->tree->nodes.count, sizeof(u32));
    lay_out(tree, namer->tree, context, places);
    name_tree_clear(namer->tree);
    for (size_t i = 0; i < count; i++) {
        const struct profile_entry *entry = &profile->entries.items[entries[i]];
        struct tree_node *leaf = &tree->nodes.items[places[leaves[i]]];
        leaf->own_frame = names_own_frame(symbolizer_name(namer->symbolizer, entry->key.location));
        /* Its own, until add_up(). */
        weight_add(&leaf->before, profile_weigh(profile, context, entry->weight));
    }
}

static void add_up(struct call_tree *tree)
{
    AUTO_FREE u32 *outermost = xzalloc(tree->symbolizer->functions.count + 1, sizeof(u32));
    struct weight sum = {0};
    vec_push(&tree->nodes, (struct tree_node){.parent = TREE_NONE, .function = TREE_NONE});
    for (u32 i = 0; i < tree->nodes.count; i++) {
        struct tree_node *node = &tree->nodes.items[i];
        struct weight self = node->before;
        node->before = sum;
        weight_add(&sum, self);
        if (node->function == TREE_NONE)
            continue;
        u32 *last = &outermost[node->function];
        if (!*last || tree->nodes.items[*last].end <= i)
            *last = i;
        node->outermost = *last;
    }
}

/* The entries' numbers, those of each context together. */
static u32 *order_by_context(const struct profile *profile)
{
    AUTO_FREE u32 *starts = xzalloc(profile->contexts.count + 1, sizeof(u32));
    u32 *order = xzalloc(profile->entries.count + 1, sizeof(u32));
    vec_each (entry, &profile->entries)
        starts[entry->key.context + 1]++;
    for (size_t i = 1; i < profile->contexts.count; i++)
        starts[i] += starts[i - 1];
    for (u32 i = 0; i < profile->entries.count; i++)
        order[starts[profile->entries.items[i].key.context]++] = i;
    return order;
}

void call_tree_build(struct call_tree *tree, const struct profile *profile,
                     struct symbolizer *symbolizer, bool by_line)
{
    *tree = (struct call_tree){.symbolizer = symbolizer};
    const struct profile_entry *entries = profile->entries.items;
    AUTO_FREE u32 *order = order_by_context(profile);
    struct name_tree names;
    struct stack_namer namer;
    name_tree_init(&names, by_line ? NAMING_BY_LINE : NAMING_BY_FUNCTION);
    stack_namer_init(&namer, &names, profile, symbolizer);
    for (size_t first = 0, end = 0; first < profile->entries.count; first = end) {
        while (end < profile->entries.count &&
               entries[order[end]].key.context == entries[order[first]].key.context)
            end++;
        add_context(tree, &namer, profile, order + first, end - first);
    }
    stack_namer_deinit(&namer);
    name_tree_deinit(&names);
    add_up(tree);
}

struct first_frame {
    struct {
        const char *file;
        u32 function, line;
    } key;
    u32 frame;
};

void call_tree_set_key(struct call_tree *tree, enum graph_key key)
{
    const struct symbolizer *symbolizer = tree->symbolizer;
    TABLE(struct first_frame) firsts = {0};
    tree->key = key;
    tree->places.count = 0;
    for (u32 id = 0; key && id < symbolizer->frames.count; id++) {
        const struct named_frame *frame = &symbolizer->frames.items[id];
        struct first_frame wanted = {.key = {frame->file, frame->function, frame->line}};
        bool is_new;
        struct first_frame *first = table_add(&firsts, wanted.key, &is_new);
        first->frame = is_new || key == GRAPH_BY_ADDRESS ? id : first->frame;
        vec_push(&tree->places, (struct tree_place){first->frame, 0});
    }
    vec_each (names, &symbolizer->by_location)
        for (u32 i = 0; key && i < names->count; i++)
            tree->places.items[names->first + i].offset = names->symbol_offset;
    table_deinit(&firsts);
}

void call_tree_deinit(struct call_tree *tree)
{
    vec_deinit(&tree->places);
    vec_deinit(&tree->nodes);
}
