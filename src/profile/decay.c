#include "profile/decay.h"

struct merging {
    struct profile *to;
    const struct profile *from;
    u32 *known; /* by stack node of `from`: that of `to`, or 0 */
    u32_vec pending;
};

static u32 copy_stack(struct merging *merging, u32 stack)
{
    for (; stack >= STACK_FIRST_NODE && !merging->known[stack];
         stack = profile_node(merging->from, stack)->key.parent)
        vec_push(&merging->pending, stack);
    u32 copy = stack >= STACK_FIRST_NODE ? merging->known[stack] : stack;
    while (merging->pending.count) {
        stack = merging->pending.items[--merging->pending.count];
        copy = merging->known[stack] =
            profile_push_frame(merging->to, copy, profile_node(merging->from, stack)->key.location);
    }
    return copy;
}

static struct weight thin(struct weight weight, double kept, u64 *seed)
{
    double chance = (double)(hash_mix(0, ++*seed * 0x2545f4914f6cdd1d) >> 11) / (double)BIT(53);
    u64 samples = (u64)((double)weight.samples * kept + chance);
    return (struct weight){
        (u64)((double)weight.period * (double)samples / (double)weight.samples + 0.5), samples};
}

void profile_merge(struct profile *to, const struct profile *from, double kept, u64 *seed)
{
    AUTO_FREE u32 *known = xzalloc(from->nodes.count + STACK_FIRST_NODE, sizeof(u32));
    struct merging merging = {.to = to, .from = from, .known = known};
    vec_each (entry, &from->entries) {
        struct weight weight = thin(entry->weight, kept, seed);
        if (!weight.samples)
            continue;
        const struct context *context =
            table_get(&to->contexts, from->contexts.items[entry->key.context].key);
        struct profile_entry copy = {.key = {table_id(&to->contexts, context),
                                             copy_stack(&merging, entry->key.stack),
                                             entry->key.location}};
        weight_add(&table_get(&to->entries, copy.key)->weight, weight);
    }
    vec_deinit(&merging.pending);
}
