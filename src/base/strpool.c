#include "base/strpool.h"

u32 strpool_id(struct strpool *pool, const char *text, size_t length)
{
    for (u64 hash = hash_bytes(text, length);; hash++) {
        bool is_new;
        struct strpool_entry *entry = table_add(&pool->entries, hash, &is_new);
        if (is_new)
            entry->text = arena_strndup(&pool->bytes, text, length);
        if (is_new || (strncmp(entry->text, text, length) == 0 && !entry->text[length]))
            return table_id(&pool->entries, entry);
    }
}

const char *strpool_add_n(struct strpool *pool, const char *text, size_t length)
{
    u32 id = strpool_id(pool, text, length);
    return pool->entries.items[id].text;
}

const char *strpool_add(struct strpool *pool, const char *text)
{
    return strpool_add_n(pool, text, strlen(text));
}

const char *strpool_printf(struct strpool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return strpool_add(pool, text);
}

void strpool_deinit(struct strpool *pool)
{
    table_deinit(&pool->entries);
    arena_deinit(&pool->bytes);
}
