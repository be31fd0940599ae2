#include "base/arena.h"

#include <string.h>

#include "base/alloc.h"

struct arena_block {
    struct arena_block *previous;
    u8 bytes[];
};

/* Uninitialised, and aligned for any integer or pointer. */
static void *arena_alloc(struct arena *arena, size_t size)
{
    size = ALIGN_UP(size, sizeof(u64));
    if (!arena->block || arena->size - arena->used < size) {
        size_t usual = MIN(arena->size * 2 + KIB, MIB);
        arena->size = MAX(size, usual);
        arena->used = 0;
        struct arena_block *block = xalloc(sizeof(*block) + arena->size);
        block->previous = arena->block;
        arena->block = block;
    }
    arena->used += size;
    return arena->block->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = memcpy(arena_alloc(arena, length + 1), text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return arena_strndup(arena, text, strlen(text));
}

void arena_deinit(struct arena *arena)
{
    while (arena->block) {
        struct arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    *arena = (struct arena){0};
}
