#include "base/table.h"

void table_index_grow(struct table_index *index, struct table_shape shape, size_t count)
{
    size_t size = index->slots ? (index->mask + 1) * 2 : 16;
    free(index->slots);
    index->slots = xzalloc(size, sizeof(*index->slots));
    index->mask = size - 1;
    for (size_t i = 0; i < count; i++) {
        size_t at = hash_bytes((const u8 *)shape.items + i * shape.item_size, shape.key_size);
        while (index->slots[at & index->mask])
            at++;
        index->slots[at & index->mask] = (u32)i + 1;
    }
}
