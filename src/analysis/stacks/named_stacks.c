#include "analysis/stacks/named_stacks.h"

#include "base/text.h"
#include "event/waiting.h"

struct known_stack {
    u32 root, node; /* the node is 0 until it is known */
};

struct adding {
    struct named_stacks *stacks;
    const struct selection *selection;
    struct known_stack *known; /* by the profile's stack node, under the root that it last had */
    u32_vec names;             /* by function, plus one */
    u32_vec pending;
};

bool selection_has(const struct selection *selection, const struct profile_entry *entry)
{
    const struct context *context = &selection->profile->contexts.items[entry->key.context];
    u32 frame = names_own_frame(symbolizer_name(selection->symbolizer, entry->key.location));
    return (selection->event == ALL_EVENTS || context->key.event == selection->event) &&
           filter_accepts_context(selection->filter, context) &&
           filter_accepts_function(selection->filter,
                                   symbolizer_function(selection->symbolizer, frame));
}

enum weight_unit selection_unit(const struct selection *selection, u32 event)
{
    return selection->by_samples ? UNIT_COUNT : event_unit(&selection->events->events.items[event]);
}

u32 named_stacks_name(struct named_stacks *stacks, const char *text, const char *dso,
                      enum name_kind kind)
{
    struct stack_name wanted = {{strpool_add(&stacks->strings, text),
                                 strpool_add(&stacks->strings, stacks->ignores_files ? "" : dso),
                                 kind}};
    const struct stack_name *name = table_get(&stacks->names, wanted.key);
    return table_id(&stacks->names, name);
}

u32 named_stacks_push(struct named_stacks *stacks, u32 parent, u32 name)
{
    if (!stacks->nodes.count)
        (void)table_get(&stacks->nodes, ((struct named_node){{UINT32_MAX, UINT32_MAX}}).key);
    const struct named_node *node =
        table_get(&stacks->nodes, ((struct named_node){{parent, name}}).key);
    return table_id(&stacks->nodes, node);
}

static enum name_kind kind_of(const struct function *function)
{
    return function->key.kind == FUNCTION_CUT              ? NAME_OF_GAP
           : function->key.kind == FUNCTION_INLINED        ? NAME_OF_INLINED
           : text_equal(function->key.dso, WAITING_MODULE) ? NAME_OF_WAIT
           : function_is_kernel(function)                  ? NAME_OF_KERNEL
                                                           : NAME_OF_USER;
}

static u32 add_frame(struct adding *adding, u32 parent, u32 frame)
{
    const struct symbolizer *symbolizer = adding->selection->symbolizer;
    u32 number = symbolizer->frames.items[frame].function;
    const struct function *function = &symbolizer->functions.items[number];
    vec_extend_to(&adding->names, (size_t)number + 1);
    if (!adding->names.items[number])
        adding->names.items[number] = 1 + named_stacks_name(adding->stacks, function->name,
                                                            function->key.dso, kind_of(function));
    return named_stacks_push(adding->stacks, parent, adding->names.items[number] - 1);
}

static u32 add_location(struct adding *adding, u32 parent, u32 location)
{
    struct location_names names = symbolizer_name(adding->selection->symbolizer, location);
    for (u32 i = names.count; i--;)
        parent = add_frame(adding, parent, names.first + i);
    return parent;
}

static u32 add_stack(struct adding *adding, u32 root, u32 stack)
{
    const struct profile *profile = adding->selection->profile;
    for (; stack >= STACK_FIRST_NODE &&
           (!adding->known[stack].node || adding->known[stack].root != root);
         stack = profile_node(profile, stack)->key.parent)
        vec_push(&adding->pending, stack);
    u32 node = stack >= STACK_FIRST_NODE ? adding->known[stack].node
               : stack == STACK_CUT_ROOT
                   ? add_frame(adding, root, symbolizer_cut_frame(adding->selection->symbolizer))
                   : root;
    while (adding->pending.count) {
        stack = adding->pending.items[--adding->pending.count];
        node = add_location(adding, node, profile_node(profile, stack)->key.location);
        adding->known[stack] = (struct known_stack){root, node};
    }
    return node;
}

void named_stacks_add(struct named_stacks *stacks, const struct selection *selection,
                      bool with_threads, u32_vec *leaves)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE struct known_stack *known =
        xzalloc(profile->nodes.count + STACK_FIRST_NODE, sizeof(*known));
    struct adding adding = {.stacks = stacks, .selection = selection, .known = known};
    leaves->count = 0;
    vec_each (entry, &profile->entries) {
        if (!selection_has(selection, entry)) {
            vec_push(leaves, NOT_SELECTED);
            continue;
        }
        const char *comm = profile->contexts.items[entry->key.context].key.comm;
        u32 root =
            with_threads
                ? named_stacks_push(stacks, 0, named_stacks_name(stacks, comm, "", NAME_OF_THREAD))
                : 0;
        u32 callers =
            add_stack(&adding, root, profile_callers(profile, selection->symbolizer, entry));
        vec_push(leaves, add_location(&adding, callers, entry->key.location));
    }
    vec_deinit(&adding.names);
    vec_deinit(&adding.pending);
}

void named_stacks_path(const struct named_stacks *stacks, u32 node, u32_vec *names)
{
    size_t depth = 0;
    for (u32 at = node; at; at = stacks->nodes.items[at].key.parent)
        depth++;
    names->count = 0;
    vec_extend_to(names, depth);
    for (; node; node = stacks->nodes.items[node].key.parent)
        names->items[--depth] = stacks->nodes.items[node].key.name;
}

u64 *named_stacks_weigh(const struct named_stacks *stacks, const struct selection *selection,
                        const u32_vec *leaves)
{
    u64 *weights = xzalloc(stacks->nodes.count + 1, sizeof(*weights));
    for (size_t i = 0; i < leaves->count; i++)
        if (leaves->items[i] != NOT_SELECTED)
            weights[leaves->items[i]] +=
                selection_weight(selection, selection->profile->entries.items[i].weight);
    return weights;
}

void named_stacks_deinit(struct named_stacks *stacks)
{
    table_deinit(&stacks->names);
    table_deinit(&stacks->nodes);
    strpool_deinit(&stacks->strings);
}
