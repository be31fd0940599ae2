/*
 * Carries a profile's stacks over into another tree, a location at a time from the root down. It
 * remembers where each stack went, so the part that many stacks share is walked only once.
 */
#pragma once

#include "profile/profile.h"

/* Returns the node of the other tree that `location`, which may be LOCATION_CUT, leads to. */
typedef u32 stack_map_step(void *context, u32 parent, u32 location);

struct stack_image {
    u32 scope; /* plus one; 0 until the stack has been mapped */
    u32 node;
};

struct stack_map {
    const struct profile *profile;
    stack_map_step *step;
    void *context;
    struct stack_image *images; /* by stack */
    u32_vec pending;
};

/* The profile must gain no stacks while the map is in use. */
void stack_map_init(struct stack_map *map, const struct profile *profile, stack_map_step *step,
                    void *context);
void stack_map_deinit(struct stack_map *map);

/*
 * The node that `stack` leads to from `root`. Calls share their work if they give the same `scope`,
 * and so must then mean the same root of the same tree.
 */
u32 stack_map_follow(struct stack_map *map, u32 scope, u32 root, u32 stack);
