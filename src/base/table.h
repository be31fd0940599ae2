/*
 * A hash table that only grows, and numbers its entries 0, 1, 2... in order of arrival.
 *
 * An entry is a struct whose first member is called `key`. Keys are compared as bytes, so they
 * must have no padding. A zeroed table is empty. The entries are a vector: vec_each() walks them,
 * and adding one moves them all.
 */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

struct table_index {
    u32 *slots; /* an entry's number plus one, or 0 */
    size_t mask;
};

#define TABLE(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
        struct table_index index;                                                                  \
    }

struct table_shape {
    const void *items;
    size_t item_size, key_size;
};

void table_index_grow(struct table_index *index, struct table_shape shape, size_t count);

/* The slot that holds `key`, or the empty one where it belongs. */
static ALWAYS_INLINE u32 *table_index_probe(const struct table_index *index,
                                            struct table_shape shape, const void *key)
{
    for (size_t at = hash_bytes(key, shape.key_size);; at++) {
        u32 *slot = &index->slots[at & index->mask];
        if (!*slot || memcmp((const u8 *)shape.items + (*slot - 1) * shape.item_size, key,
                             shape.key_size) == 0)
            return slot;
    }
}

#define TABLE_SHAPE(table)                                                                         \
    ((struct table_shape){(table)->items, sizeof(*(table)->items),                                 \
                          sizeof(__typeof__((table)->items->key))})

/* The entry with this key, or NULL. */
#define table_find(table, wanted)                                                                  \
    ({                                                                                             \
        __typeof__((table)->items->key) find_key = (wanted);                                       \
        u32 find_slot = (table)->count                                                             \
                            ? *table_index_probe(&(table)->index, TABLE_SHAPE(table), &find_key)   \
                            : 0;                                                                   \
        find_slot ? &(table)->items[find_slot - 1] : NULL;                                         \
    })

/* The entry with this key. A new one is zeroed but for its key, and sets `*is_new`. */
#define table_add(table, wanted, is_new)                                                           \
    ({                                                                                             \
        __typeof__((table)->items->key) add_key = (wanted);                                        \
        if ((table)->count * 2 >= (table)->index.mask) {                                           \
            vec_reserve(table, 1);                                                                 \
            table_index_grow(&(table)->index, TABLE_SHAPE(table), (table)->count);                 \
        }                                                                                          \
        u32 *add_slot = table_index_probe(&(table)->index, TABLE_SHAPE(table), &add_key);          \
        *(is_new) = !*add_slot;                                                                    \
        if (!*add_slot) {                                                                          \
            vec_reserve(table, 1);                                                                 \
            (table)->items[(table)->count++] = (__typeof__(*(table)->items)){.key = add_key};      \
            *add_slot = (u32)(table)->count;                                                       \
        }                                                                                          \
        &(table)->items[*add_slot - 1];                                                            \
    })

/* The same, for callers to whom a zeroed entry is a good start. */
#define table_get(table, wanted)                                                                   \
    ({                                                                                             \
        bool get_is_new;                                                                           \
        table_add(table, wanted, &get_is_new);                                                     \
    })

#define table_id(table, entry) ((u32)((entry) - (table)->items))

#define table_deinit(table)                                                                        \
    (free((table)->index.slots), (table)->index = (struct table_index){0}, vec_deinit(table))
