#include "base/idmap.h"

#include "base/alloc.h"
#include "base/hash.h"

static size_t home_of(const struct idmap *map, u64 key)
{
    return hash_mix(0, key) & (map->size - 1);
}

static struct idmap_slot *probe(const struct idmap *map, u64 key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->size - 1);
    return &map->slots[at];
}

static void grow(struct idmap *map)
{
    struct idmap old = *map;
    map->size = old.size ? old.size * 2 : 16;
    map->slots = xzalloc(map->size, sizeof(*map->slots));
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].value)
            *probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void *idmap_get(const struct idmap *map, u64 key)
{
    return map->count ? probe(map, key)->value : NULL;
}

void idmap_set(struct idmap *map, u64 key, void *value)
{
    if (map->count * 2 >= map->size)
        grow(map);
    struct idmap_slot *slot = probe(map, key);
    map->count += !slot->value;
    *slot = (struct idmap_slot){key, value};
}

void idmap_remove(struct idmap *map, u64 key)
{
    if (!idmap_get(map, key))
        return;
    size_t mask = map->size - 1, hole = (size_t)(probe(map, key) - map->slots);
    /* Pull back each later entry that a search would no longer reach across the hole. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
}

void *idmap_next(const struct idmap *map, size_t *position)
{
    while (*position < map->size) {
        void *value = map->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void idmap_deinit(struct idmap *map)
{
    free(map->slots);
    *map = (struct idmap){0};
}
