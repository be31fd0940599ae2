#include "machine/address_space.h"

#define MOST_ADDED 2 /* by a map in the middle of another */

static struct address_space with_room_around(const struct map *maps, size_t count)
{
    size_t room = count / 4 + (size_t)4 * MOST_ADDED;
    struct map *storage = xalloc((count + 2 * room) * sizeof(*storage));
    if (count)
        memcpy(storage + room, maps, count * sizeof(*storage));
    return (struct address_space){{storage + room, count}, storage, count + 2 * room};
}

static void make_room(struct address_space *space)
{
    struct map *old = space->storage;
    size_t before = old ? (size_t)(space->maps.items - old) : 0;
    if (before >= MOST_ADDED && space->capacity - before - space->maps.count >= MOST_ADDED)
        return;
    *space = with_room_around(space->maps.items, space->maps.count);
    free(old);
}

/* Puts `pieces` in the place of the maps from `first` to `after`, and moves the shorter side. */
static void splice(struct address_space *space, size_t first, size_t after,
                   const struct map *pieces, size_t count)
{
    struct map *maps = space->maps.items;
    size_t rest = space->maps.count - after;
    if (count != after - first && first < rest)
        space->maps.items = memmove(maps + after - count - first, maps, first * sizeof(*maps));
    else if (count != after - first)
        memmove(maps + first + count, maps + after, rest * sizeof(*maps));
    memcpy(space->maps.items + first, pieces, count * sizeof(*maps));
    space->maps.count = first + count + rest;
}

static bool maps_equal(const struct map *a, const struct map *b)
{
    return a->start == b->start && a->end == b->end && a->offset == b->offset &&
           a->module == b->module && a->executable == b->executable;
}

bool address_space_map(struct address_space *space, struct map map)
{
    if (map.end <= map.start)
        return false;
    size_t first = vec_count_up_to(&space->maps, end, map.start);
    size_t after = vec_count_up_to(&space->maps, start, map.end - 1), count = 0;
    if (first < after && maps_equal(&space->maps.items[first], &map))
        return false;
    make_room(space);
    struct map *maps = space->maps.items, pieces[3];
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
    splice(space, first, after, pieces, count);
    return true;
}

const struct map *address_space_find(const struct address_space *space, u64 address)
{
    size_t before = vec_count_up_to(&space->maps, start, address);
    const struct map *map = before ? &space->maps.items[before - 1] : NULL;
    return map_holds(map, address) ? map : NULL;
}

const struct map *address_space_find_text(const struct address_space *space, u64 start, u64 end)
{
    for (size_t i = vec_count_up_to(&space->maps, end, start);
         i < space->maps.count && space->maps.items[i].start < end; i++)
        if (space->maps.items[i].executable && space->maps.items[i].module->key.kind == MODULE_FILE)
            return &space->maps.items[i];
    return NULL;
}

void address_space_replace(struct address_space *space, struct module *from, struct module *to)
{
    vec_each (map, &space->maps) {
        if (map->module != from)
            continue;
        map->module = to;
        from->mappings--;
        to->mappings++;
    }
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    address_space_deinit(to);
    *to = with_room_around(from->maps.items, from->maps.count);
    vec_each (map, &to->maps)
        map->module->mappings++;
}

void address_space_deinit(struct address_space *space)
{
    vec_each (map, &space->maps)
        map->module->mappings--;
    free(space->storage);
    *space = (struct address_space){0};
}
