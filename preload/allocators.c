#include "allocators.h"

#include <string.h>

#include "rebind.h"
#include "start.h"

/* Which function of a name a wrapper stands before. */
enum scope {
    PRELOADED, /* the next after this library, which exports the name */
    LIBC,
    OTHER, /* the first in a library, unless that is the runtime of C or C++ and so calls malloc */
};

/* Every entry point takes at most six words, and returns at most one. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
typedef uintptr_t entry_point(PARAMETERS);

#define TAKES(scope, name, ...) ROW(scope, name)
#define STORES TAKES
#define MOVES TAKES
#define RESIZES TAKES
#define FREES TAKES

#define LINKAGE_PRELOADED(name) EXPORTED entry_point wrap_PRELOADED_##name __asm__(#name);
#define LINKAGE_LIBC(name) static entry_point wrap_LIBC_##name;
#define LINKAGE_OTHER(name) static entry_point wrap_OTHER_##name;
#define ROW(scope, name) LINKAGE_##scope(name) static entry_point *next_##scope##_##name;
#include "allocator_table.h"
#undef ROW

#define ROW(scope, name) {#name, scope, wrap_##scope##_##name, &next_##scope##_##name},
static const struct row {
    const char *name;
    enum scope scope;
    entry_point *wrapper, **next;
} rows[] = {
#include "allocator_table.h"
};

#undef TAKES
#undef STORES
#undef MOVES
#undef RESIZES
#undef FREES

#define TEXT_SIZE (strlen((const char *)result) + 1)

/* Starts the library if need be. Returns whether the call is to be noted after all. */
static __attribute__((noinline)) bool clear_the_way(uintptr_t caller)
{
    if (!is_reporting() || reporter_is_nested(caller))
        return false;
    this_thread.is_in_allocator = false;
    return true;
}

/*
 * The rare cases have a function of their own, so that the wrapper need not save all its arguments.
 * Both are reached by jumps, and so see the same caller.
 */
#define WRAPPER(scope, name, before, after)                                                        \
    static __attribute__((noinline)) uintptr_t rare_##scope##_##name(PARAMETERS)                   \
    {                                                                                              \
        entry_point *target =                                                                      \
            clear_the_way(RETURN_ADDRESS) ? wrap_##scope##_##name : next_##scope##_##name;         \
        return target(a, b, c, d, e, f);                                                           \
    }                                                                                              \
    uintptr_t wrap_##scope##_##name(PARAMETERS)                                                    \
    {                                                                                              \
        if (!reporter_is_plain())                                                                  \
            return rare_##scope##_##name(a, b, c, d, e, f);                                        \
        before;                                                                                    \
        this_thread.is_in_allocator = true;                                                        \
        uintptr_t result = next_##scope##_##name(a, b, c, d, e, f);                                \
        this_thread.is_in_allocator = false;                                                       \
        after;                                                                                     \
        return result;                                                                             \
    }
#define NOTE_IF(condition, block, size)                                                            \
    if (condition)                                                                                 \
    NOTE_ALLOCATION(block, size)

#define TAKES(scope, name, size) WRAPPER(scope, name, , NOTE_IF(result, result, size))
#define STORES(scope, name, size)                                                                  \
    WRAPPER(scope, name, , NOTE_IF(!(int)result, *(uintptr_t *)a, size))
#define MOVES(scope, name, old, size)                                                              \
    WRAPPER(scope, name, reporter_note_free(old), NOTE_IF(result, result, size))
#define RESIZES(scope, name, size, did)                                                            \
    WRAPPER(scope, name, , NOTE_IF((did) && (reporter_note_free(a), true), a, size))
/* A plain free calls no other, and noting one twice would only widen a margin; so it ends in a
 * jump. */
#define FREES(scope, name, old)                                                                    \
    WRAPPER(scope, name, reporter_note_free(old);                                                  \
            if (scope != OTHER) return next_##scope##_##name(a, b, c, d, e, f), )
#include "allocator_table.h"

static void (*next_heap_destroy)(void *heap);

/* It frees all the blocks of a heap, and does not say which those are. */
static void wrap_heap_destroy(void *heap)
{
    static bool has_told;
    if (!__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED))
        reporter_omit(OBSTACLE_HEAP_DESTROYED, "");
    next_heap_destroy(heap);
}

static void on_sanitizers_malloc(uintptr_t block, size_t size)
{
    if (is_reporting())
        NOTE_ALLOCATION(block, size);
}

static void on_sanitizers_free(uintptr_t block)
{
    if (is_reporting())
        reporter_note_free(block);
}

/* clang links a sanitizer's allocator into the program, where only its own hooks see the calls. */
static void follow_built_in_sanitizer(void)
{
    static const char name[] = "__sanitizer_install_malloc_and_free_hooks";
    const struct link_map *program = objects_first();
    if (!object_function(program, name) || !object_function(program, "malloc"))
        return;
    int (*install)(void (*)(uintptr_t, size_t), void (*)(uintptr_t)) =
        objects_address(program, name);
    if (install(on_sanitizers_malloc, on_sanitizers_free))
        reporter_add_allocator(rebind_range_of(program));
}

void allocators_find(void)
{
    const struct link_map *after = objects_own()->l_next;
    for (const struct row *row = rows; row->scope == PRELOADED; row++)
        *row->next = objects_address(after, row->name);
}

static const struct link_map *definer_of(const char *name, enum scope scope)
{
    const struct link_map *object =
        scope == LIBC ? next.libc : objects_find(objects_own()->l_next, name);
    if (!object || !object_function(object, name) || (scope != LIBC && object == next.libc))
        return NULL;
    return scope == OTHER && object_function(object, "_ZSt9terminatev") ? NULL : object;
}

static bool plan(struct rebinding *rebinding, const char *name, enum scope scope, uintptr_t wrapper)
{
    const struct link_map *object = definer_of(name, scope);
    if (!object)
        return false;
    Elf64_Sym *symbol = object_function(object, name);
    *rebinding = (struct rebinding){object, symbol, object->l_addr + symbol->st_value, wrapper};
    return true;
}

void allocators_follow(void)
{
    static struct rebinding plans[ARRAY_SIZE(rows) + 1];
    size_t count = 0;
    array_each (row, rows)
        if (plan(&plans[count], row->name, row->scope, (uintptr_t)row->wrapper))
            *row->next = (entry_point *)plans[count++].function;
    if (plan(&plans[count], "mi_heap_destroy", OTHER, (uintptr_t)wrap_heap_destroy))
        next_heap_destroy = (void (*)(void *))plans[count++].function;
    reporter_add_allocator(rebind_range_of(objects_own()));
    for (size_t i = 0; i < count; i++)
        if (!i || plans[i].object != plans[i - 1].object)
            reporter_add_allocator(rebind_range_of(plans[i].object));
    follow_built_in_sanitizer();
    reporter.has_gaps = !rebind(plans, count);
}
