/* What is mapped where, in one process or in the kernel. A zeroed one is empty. */
#pragma once

#include "binary/module.h"

struct map {
    u64 start, end;
    u64 offset; /* the module offset of `start` */
    struct module *module;
    bool executable;
};

struct address_space {
    VEC(struct map) maps; /* sorted, and never overlapping */
};

static inline bool map_holds(const struct map *map, u64 address)
{
    return map && address >= map->start && address < map->end;
}

static inline u64 map_offset_of(const struct map *map, u64 address)
{
    return address - map->start + map->offset;
}

/* Replaces whatever lay in the map's range; with no module, just clears the range. */
void address_space_map(struct address_space *space, struct map map);
/* Valid until the space changes. */
const struct map *address_space_find(const struct address_space *space, u64 address);
void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_deinit(struct address_space *space);
