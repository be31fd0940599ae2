#include "machine/address_space.h"

void address_space_map(struct address_space *space, struct map map)
{
    if (map.end <= map.start)
        return;
    vec_reserve(&space->maps, 2);
    struct map *maps = space->maps.items, pieces[3];
    size_t first = vec_count_up_to(&space->maps, end, map.start);
    size_t after = vec_count_up_to(&space->maps, start, map.end - 1), count = 0;
    if (first < after && maps[first].start < map.start) {
        pieces[count] = maps[first];
        pieces[count++].end = map.start;
    }
    if (map.module)
        pieces[count++] = map;
    if (first < after && maps[after - 1].end > map.end) {
        pieces[count] = maps[after - 1];
        pieces[count].offset = map_offset_of(&maps[after - 1], map.end);
        pieces[count++].start = map.end;
    }
    for (size_t i = first; i < after; i++)
        maps[i].module->mappings--;
    for (size_t i = 0; i < count; i++)
        pieces[i].module->mappings++;
    memmove(maps + first + count, maps + after, (space->maps.count - after) * sizeof(*maps));
    memcpy(maps + first, pieces, count * sizeof(*maps));
    space->maps.count = space->maps.count - (after - first) + count;
}

const struct map *address_space_find(const struct address_space *space, u64 address)
{
    size_t before = vec_count_up_to(&space->maps, start, address);
    const struct map *map = before ? &space->maps.items[before - 1] : NULL;
    return map_holds(map, address) ? map : NULL;
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    address_space_deinit(to);
    vec_each (map, &from->maps) {
        map->module->mappings++;
        vec_push(&to->maps, *map);
    }
}

void address_space_deinit(struct address_space *space)
{
    vec_each (map, &space->maps)
        map->module->mappings--;
    vec_deinit(&space->maps);
}
