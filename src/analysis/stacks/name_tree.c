#include "analysis/stacks/name_tree.h"

#include "base/text.h"

void name_tree_init(struct name_tree *tree, enum naming naming)
{
    *tree = (struct name_tree){.naming = naming};
    name_tree_clear(tree);
}

void name_tree_deinit(struct name_tree *tree)
{
    table_deinit(&tree->nodes);
    table_deinit(&tree->names);
    strpool_deinit(&tree->strings);
}

void name_tree_clear(struct name_tree *tree)
{
    table_deinit(&tree->nodes);
    name_tree_child(tree, UINT32_MAX, UINT32_MAX);
}

static struct stack_name *find_name(struct name_tree *tree, const char *text, const char *dso,
                                    const char *path, enum name_kind kind)
{
    struct stack_name wanted = {
        .key = {strpool_add(&tree->strings, text),
                strpool_add(&tree->strings, tree->naming == NAMING_BY_TEXT ? "" : dso),
                path ? strpool_add(&tree->strings, path) : NULL, kind}};
    return table_get(&tree->names, wanted.key);
}

u32 name_tree_name(struct name_tree *tree, const char *text, const char *dso, enum name_kind kind)
{
    const struct stack_name *name = find_name(tree, text, dso, NULL, kind);
    return table_id(&tree->names, name);
}

u32 name_tree_child(struct name_tree *tree, u32 parent, u32 name)
{
    struct name_node wanted = {.key = {parent, name}};
    const struct name_node *node = table_get(&tree->nodes, wanted.key);
    return table_id(&tree->nodes, node);
}

void name_tree_path(const struct name_tree *tree, u32 node, u32_vec *names)
{
    size_t depth = 0;
    for (u32 at = node; at != NAME_ROOT; at = tree->nodes.items[at].key.parent)
        depth++;
    names->count = 0;
    vec_extend_to(names, depth);
    for (; node != NAME_ROOT; node = tree->nodes.items[node].key.parent)
        names->items[--depth] = tree->nodes.items[node].key.name;
}

static enum name_kind kind_of(const struct function *function)
{
    return function->key.kind == FUNCTION_CUT                ? NAME_OF_GAP
           : function->key.kind == FUNCTION_INLINED          ? NAME_OF_INLINED
           : function->module && function->module->wait_code ? NAME_OF_WAIT
           : function_is_kernel(function)                    ? NAME_OF_KERNEL
                                                             : NAME_OF_USER;
}

static u32 name_of_function(struct name_tree *tree, const struct function *function)
{
    bool has_files = tree->naming == NAMING_BY_TEXT_AND_FILE;
    struct stack_name *name =
        find_name(tree, has_files ? function->name : function->label, function->key.dso,
                  has_files && function_is_script(function) ? function->module->path : NULL,
                  kind_of(function));
    name->first_line = function->first_line;
    return table_id(&tree->names, name);
}

static u32 name_of(struct stack_namer *namer, u32 frame)
{
    struct name_tree *tree = namer->tree;
    if (tree->naming == NAMING_BY_LINE)
        return frame;
    u32 number = namer->symbolizer->frames.items[frame].function;
    const struct function *function = &namer->symbolizer->functions.items[number];
    vec_extend_to(&namer->names, (size_t)number + 1);
    u32 *known = &namer->names.items[number];
    if (!*known && tree->naming == NAMING_BY_FUNCTION)
        *known = frame + 1;
    else if (!*known)
        *known = name_of_function(tree, function) + 1;
    return *known - 1;
}

static u32 add_location(void *context, u32 parent, u32 location)
{
    struct stack_namer *namer = context;
    struct location_names names = symbolizer_name(namer->symbolizer, location);
    bool is_tail_call = location != LOCATION_CUT &&
                        namer->symbolizer->locations->all.items[location].key.is_tail_call;
    for (u32 i = names.count; i--;) {
        parent = name_tree_child(namer->tree, parent, name_of(namer, names.first + i));
        namer->tree->nodes.items[parent].is_tail_call |= is_tail_call && i + 1 == names.count;
    }
    return parent;
}

void stack_namer_init(struct stack_namer *namer, struct name_tree *tree,
                      const struct profile *profile, struct symbolizer *symbolizer)
{
    *namer = (struct stack_namer){.tree = tree, .symbolizer = symbolizer};
    stack_map_init(&namer->map, profile, add_location, namer);
}

void stack_namer_deinit(struct stack_namer *namer)
{
    stack_map_deinit(&namer->map);
    vec_deinit(&namer->names);
}

u32 stack_namer_add(struct stack_namer *namer, u32 scope, u32 root,
                    const struct profile_entry *entry)
{
    u32 callers = profile_callers(namer->map.profile, namer->symbolizer, entry);
    return add_location(namer, stack_map_follow(&namer->map, scope, root, callers),
                        entry->key.location);
}

static u32 thread_root(struct name_tree *tree, const struct context *context)
{
    return name_tree_child(tree, NAME_ROOT,
                           name_tree_name(tree, context->key.comm, "", NAME_OF_THREAD));
}

void name_tree_add(struct name_tree *tree, const struct selection *selection, bool with_threads,
                   u32_vec *leaves)
{
    const struct profile *profile = selection->profile;
    struct stack_namer namer;
    stack_namer_init(&namer, tree, profile, selection->symbolizer);
    leaves->count = 0;
    vec_each (entry, &profile->entries) {
        if (!selection_has(selection, entry)) {
            vec_push(leaves, NOT_SELECTED);
            continue;
        }
        const struct context *context = &profile->contexts.items[entry->key.context];
        u32 root = with_threads ? thread_root(tree, context) : NAME_ROOT;
        vec_push(leaves, stack_namer_add(&namer, root, root, entry));
    }
    stack_namer_deinit(&namer);
}

u64 *name_tree_weigh(const struct name_tree *tree, const struct selection *selection,
                     const u32_vec *leaves)
{
    u64 *weights = xzalloc(tree->nodes.count, sizeof(*weights));
    for (size_t i = 0; i < leaves->count; i++)
        if (leaves->items[i] != NOT_SELECTED)
            weights[leaves->items[i]] +=
                selection_weight(selection, selection->profile->entries.items[i].weight);
    return weights;
}
