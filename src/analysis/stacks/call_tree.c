#include "analysis/stacks/call_tree.h"

/* A node of the context that is being built. Number 0 is its root. */
struct draft {
    struct {
        u32 parent, identity;
    } key;
    u32 frame, own_frame;
    struct weight self;
};

struct builder {
    struct call_tree *tree;
    const struct profile *profile;
    struct symbolizer *symbolizer;
    bool by_line;
    TABLE(struct draft) drafts;
    u32_vec known; /* by stack node: where its draft will be in the tree, or lower if it has none */
    u32_vec pending;
};

static u32 add_frame(struct builder *builder, u32 parent, u32 frame)
{
    struct draft wanted = {
        .key = {parent,
                builder->by_line ? frame : builder->symbolizer->frames.items[frame].function}};
    bool is_new;
    struct draft *draft = table_add(&builder->drafts, wanted.key, &is_new);
    if (is_new)
        draft->frame = frame;
    return table_id(&builder->drafts, draft);
}

static u32 add_location(struct builder *builder, u32 parent, u32 location)
{
    struct location_names names = symbolizer_name(builder->symbolizer, location);
    for (u32 i = names.count; i--;)
        parent = add_frame(builder, parent, names.first + i);
    return parent;
}

static u32 add_stack(struct builder *builder, u32 stack)
{
    u32 base = (u32)builder->tree->nodes.count, draft = 0;
    for (; stack >= STACK_FIRST_NODE && builder->known.items[stack] <= base;
         stack = profile_node(builder->profile, stack)->key.parent)
        vec_push(&builder->pending, stack);
    if (stack >= STACK_FIRST_NODE)
        draft = builder->known.items[stack] - base;
    else if (stack == STACK_CUT_ROOT)
        draft = add_frame(builder, 0, symbolizer_cut_frame(builder->symbolizer));
    while (builder->pending.count) {
        stack = builder->pending.items[--builder->pending.count];
        draft = add_location(builder, draft, profile_node(builder->profile, stack)->key.location);
        builder->known.items[stack] = base + draft;
    }
    return draft;
}

static void add_entry(struct builder *builder, const struct profile_entry *entry)
{
    u32 callers = profile_callers(builder->profile, builder->symbolizer, entry);
    u32 leaf = add_location(builder, add_stack(builder, callers), entry->key.location);
    struct draft *draft = &builder->drafts.items[leaf];
    draft->own_frame = names_own_frame(symbolizer_name(builder->symbolizer, entry->key.location));
    weight_add(&draft->self, entry->weight);
}

/* A parent is drafted before its children, so sizes add up backwards and places follow forwards. */
static void place_drafts(struct builder *builder, u32 context)
{
    const struct draft *drafts = builder->drafts.items;
    size_t count = builder->drafts.count, base = builder->tree->nodes.count;
    AUTO_FREE u32 *sizes = xzalloc(count, sizeof(u32)), *places = xzalloc(count, sizeof(u32));
    for (size_t i = count; --i;)
        sizes[drafts[i].key.parent] += sizes[i] + 1;
    vec_extend_to(&builder->tree->nodes, base + count);
    struct tree_node *nodes = builder->tree->nodes.items;
    places[0] = (u32)base;
    nodes[base] = (struct tree_node){
        .parent = TREE_NONE, .end = (u32)base + 1, .function = TREE_NONE, .frame = context};
    for (size_t i = 1; i < count; i++) {
        u32 parent = places[drafts[i].key.parent];
        places[i] = nodes[parent].end;
        nodes[parent].end += sizes[i] + 1;
        nodes[places[i]] = (struct tree_node){
            .parent = parent,
            .end = places[i] + 1,
            .function = builder->symbolizer->frames.items[drafts[i].frame].function,
            .frame = drafts[i].frame,
            .own_frame = drafts[i].own_frame,
            .before = drafts[i].self, /* until add_up() */
        };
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
    struct builder builder = {
        .tree = tree, .profile = profile, .symbolizer = symbolizer, .by_line = by_line};
    const struct profile_entry *entries = profile->entries.items;
    AUTO_FREE u32 *order = order_by_context(profile);
    vec_extend_to(&builder.known, profile->nodes.count + STACK_FIRST_NODE);
    for (size_t at = 0; at < profile->entries.count;) {
        u32 context = entries[order[at]].key.context;
        (void)table_get(&builder.drafts, ((struct draft){.key.parent = TREE_NONE}).key);
        for (; at < profile->entries.count && entries[order[at]].key.context == context; at++)
            add_entry(&builder, &entries[order[at]]);
        free(TAKE(builder.drafts.index.slots));
        place_drafts(&builder, context);
        table_deinit(&builder.drafts);
    }
    vec_deinit(&builder.known);
    vec_deinit(&builder.pending);
    add_up(tree);
}

void call_tree_deinit(struct call_tree *tree)
{
    vec_deinit(&tree->nodes);
}
