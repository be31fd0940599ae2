#include "profile/decay.h"

#include "profile/stack_map.h"

static u32 copy_frame(void *to, u32 parent, u32 location)
{
    bool is_root = location == LOCATION_CUT && parent == STACK_ROOT;
    return is_root ? STACK_CUT_ROOT : profile_push_frame(to, parent, location);
}

static struct weight thin(struct weight weight, double kept, u64 steady_from, u64 *seed)
{
    double chance = (double)(hash_mix(0, ++*seed * 0x2545f4914f6cdd1d) >> 11) / (double)BIT(53);
    u64 samples = (u64)((double)weight.samples * kept + chance);
    if (weight.period >= steady_from)
        return (struct weight){(u64)((double)weight.period * kept), MAX(samples, 1)};
    return (struct weight){
        (u64)((double)weight.period * (double)samples / (double)weight.samples + 0.5), samples};
}

void profile_merge(struct profile *to, const struct profile *from, double kept, u64 steady_from,
                   u64 *seed)
{
    struct stack_map map;
    stack_map_init(&map, from, copy_frame, to);
    vec_each (entry, &from->entries) {
        struct weight weight = thin(entry->weight, kept, steady_from, seed);
        if (!weight.samples)
            continue;
        const struct context *context =
            table_get(&to->contexts, from->contexts.items[entry->key.context].key);
        struct profile_entry copy = {
            .key = {table_id(&to->contexts, context),
                    stack_map_follow(&map, 0, STACK_ROOT, entry->key.stack), entry->key.location}};
        weight_add(&table_get(&to->entries, copy.key)->weight, weight);
    }
    stack_map_deinit(&map);
}
