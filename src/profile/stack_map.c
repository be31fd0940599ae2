#include "profile/stack_map.h"

void stack_map_init(struct stack_map *map, const struct profile *profile, stack_map_step *step,
                    void *context)
{
    *map = (struct stack_map){
        .profile = profile,
        .step = step,
        .context = context,
        .images = xzalloc(profile->nodes.count + STACK_FIRST_NODE, sizeof(*map->images))};
}

void stack_map_deinit(struct stack_map *map)
{
    free(map->images);
    vec_deinit(&map->pending);
}

u32 stack_map_follow(struct stack_map *map, u32 scope, u32 root, u32 stack)
{
    for (; stack != STACK_ROOT && map->images[stack].scope != scope + 1;
         stack = stack_parent(map->profile, stack))
        vec_push(&map->pending, stack);
    u32 node = stack == STACK_ROOT ? root : map->images[stack].node;
    while (map->pending.count) {
        stack = map->pending.items[--map->pending.count];
        node = map->step(map->context, node, stack_location(map->profile, stack));
        map->images[stack] = (struct stack_image){scope + 1, node};
    }
    return node;
}
