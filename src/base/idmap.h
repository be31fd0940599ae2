/* A hash map from a number to a pointer, with removal. A zeroed one is empty. */
#pragma once

#include "base/util.h"

struct idmap_slot {
    u64 key;
    void *value; /* NULL in an empty slot */
};

struct idmap {
    struct idmap_slot *slots;
    size_t count, size;
};

void *idmap_get(const struct idmap *map, u64 key);
/* `value` is not NULL. Replaces any earlier value. */
void idmap_set(struct idmap *map, u64 key, void *value);
void idmap_remove(struct idmap *map, u64 key);
/* Walks the values in no order: start with `*position` 0 and stop at NULL. */
void *idmap_next(const struct idmap *map, size_t *position);
void idmap_deinit(struct idmap *map);
