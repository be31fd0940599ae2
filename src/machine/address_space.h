/* What is mapped where, in one process or in the kernel. A zeroed one is empty. */
#pragma once

#include "binary/module.h"

struct map {
    u64 start, end;
    u64 offset; /* the module offset of `start` */
    struct module *module;
    bool executable;
};

/* The kernel hands out addresses downwards, so there is room to grow at both ends. */
struct address_space {
    struct {
        struct map *items; /* sorted, and never overlapping */
        size_t count;
    } maps;
    struct map *storage;
    size_t capacity;
};

static inline bool map_holds(const struct map *map, u64 address)
{
    return map && address >= map->start && address < map->end;
}

static inline u64 map_offset_of(const struct map *map, u64 address)
{
    return address - map->start + map->offset;
}

/*
 * Replaces whatever lay in the map's range; with no module, just clears the range. Returns false if
 * that very map was there.
 */
bool address_space_map(struct address_space *space, struct map map);
/* Valid until the space changes. */
const struct map *address_space_find(const struct address_space *space, u64 address);
/* The first that overlaps the range and holds a file's code; or NULL. Valid for as long. */
const struct map *address_space_find_text(const struct address_space *space, u64 start, u64 end);
/* Gives the maps of one module to another. */
void address_space_replace(struct address_space *space, struct module *from, struct module *to);
void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_deinit(struct address_space *space);
