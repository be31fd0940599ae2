/*
 * The allocators' entry points. Each row becomes a wrapper; a to f are its arguments.
 *
 *   TAKES(scope, name, size)         returns a new block
 *   STORES(scope, name, size)        returns 0, with a new block at the address `a`
 *   MOVES(scope, name, old, size)    returns a block in place of `old`
 *   RESIZES(scope, name, size, did)  changes the block `a` in place, if `did` holds of its `result`
 *   FREES(scope, name, old)
 *
 * See `enum scope`. The file is included once for each use, and so has no guard.
 */
/* clang-format off */

/* C's, as the program's allocator has them; and again as libc has them, for code that binds there. */
#define STANDARD(scope)                                                                            \
    TAKES(scope, malloc, a) TAKES(scope, calloc, a * b) MOVES(scope, realloc, a, b)                \
    FREES(scope, free, a) TAKES(scope, memalign, b) TAKES(scope, aligned_alloc, b)                 \
    STORES(scope, posix_memalign, c) TAKES(scope, valloc, a) TAKES(scope, pvalloc, a)
STANDARD(PRELOADED)
STANDARD(LIBC)

#define FAMILY(scope, prefix)                                                                      \
    TAKES(scope, prefix##malloc, a) TAKES(scope, prefix##calloc, a * b)                            \
    MOVES(scope, prefix##realloc, a, b) FREES(scope, prefix##free, a)                              \
    TAKES(scope, prefix##memalign, b) TAKES(scope, prefix##aligned_alloc, b)                       \
    STORES(scope, prefix##posix_memalign, c) TAKES(scope, prefix##valloc, a)                       \
    TAKES(scope, prefix##pvalloc, a) FREES(scope, prefix##cfree, a)                                \
    FREES(scope, prefix##free_sized, a) FREES(scope, prefix##free_aligned_sized, a)
FAMILY(LIBC, __libc_)
FAMILY(OTHER, __libc_)
FAMILY(OTHER, je_)
FAMILY(OTHER, tc_)
FAMILY(OTHER, mi_)
FAMILY(OTHER, scalable_)

/* What libc builds on malloc and free, but an allocator may have of its own. */
FREES(OTHER, cfree, a) FREES(OTHER, free_sized, a) FREES(OTHER, free_aligned_sized, a)
MOVES(OTHER, reallocarray, a, b * c) MOVES(OTHER, reallocf, a, b)
TAKES(OTHER, strdup, TEXT_SIZE) TAKES(OTHER, strndup, TEXT_SIZE)

/* C++: plain, nothrow, aligned, and for delete also sized; of objects and of arrays. */
#define OPERATORS(new, delete)                                                                     \
    TAKES(OTHER, new, a) TAKES(OTHER, new##RKSt9nothrow_t, a)                                      \
    TAKES(OTHER, new##St11align_val_t, a) TAKES(OTHER, new##St11align_val_tRKSt9nothrow_t, a)      \
    FREES(OTHER, delete, a) FREES(OTHER, delete##RKSt9nothrow_t, a) FREES(OTHER, delete##m, a)     \
    FREES(OTHER, delete##St11align_val_t, a) FREES(OTHER, delete##mSt11align_val_t, a)             \
    FREES(OTHER, delete##St11align_val_tRKSt9nothrow_t, a)
OPERATORS(_Znwm, _ZdlPv)
OPERATORS(_Znam, _ZdaPv)

/* jemalloc */
#define EXTENDED(prefix)                                                                           \
    TAKES(OTHER, prefix##mallocx, a) MOVES(OTHER, prefix##rallocx, a, b)                           \
    RESIZES(OTHER, prefix##xallocx, MIN(result, b + c), result >= b)                               \
    FREES(OTHER, prefix##dallocx, a) FREES(OTHER, prefix##sdallocx, a)
EXTENDED()
EXTENDED(je_)

/* tcmalloc */
#define TC_OPERATORS(new, delete)                                                                  \
    TAKES(OTHER, new, a) TAKES(OTHER, new##_nothrow, a) TAKES(OTHER, new##_aligned, a)             \
    TAKES(OTHER, new##_aligned_nothrow, a) FREES(OTHER, delete, a)                                 \
    FREES(OTHER, delete##_nothrow, a) FREES(OTHER, delete##_sized, a)                              \
    FREES(OTHER, delete##_aligned, a) FREES(OTHER, delete##_sized_aligned, a)                      \
    FREES(OTHER, delete##_aligned_nothrow, a)
TC_OPERATORS(tc_new, tc_delete)
TC_OPERATORS(tc_newarray, tc_deletearray)
TAKES(OTHER, tc_malloc_skip_new_handler, a)

/* mimalloc. Most have a twin that takes a heap first. */
#define MI_ALIGNED(kind, name, ...)                                                                \
    kind(OTHER, name##_aligned, __VA_ARGS__) kind(OTHER, name##_aligned_at, __VA_ARGS__)
#define MI_TWINS(mi, a, b, c)                                                                      \
    TAKES(OTHER, mi##zalloc, a) TAKES(OTHER, mi##mallocn, a * b) TAKES(OTHER, mi##malloc_small, a) \
    MOVES(OTHER, mi##reallocn, a, b * c) MOVES(OTHER, mi##reallocf, a, b)                          \
    MOVES(OTHER, mi##rezalloc, a, b) MOVES(OTHER, mi##recalloc, a, b * c)                          \
    TAKES(OTHER, mi##strdup, TEXT_SIZE) TAKES(OTHER, mi##strndup, TEXT_SIZE)                       \
    MI_ALIGNED(TAKES, mi##malloc, a) MI_ALIGNED(TAKES, mi##zalloc, a)                              \
    MI_ALIGNED(TAKES, mi##calloc, a * b) MI_ALIGNED(MOVES, mi##realloc, a, b)                      \
    MI_ALIGNED(MOVES, mi##rezalloc, a, b) MI_ALIGNED(MOVES, mi##recalloc, a, b * c)
MI_TWINS(mi_, a, b, c)
MI_TWINS(mi_heap_, b, c, d)
TAKES(OTHER, mi_heap_malloc, b) TAKES(OTHER, mi_heap_calloc, b * c)
MOVES(OTHER, mi_heap_realloc, b, c) TAKES(OTHER, mi_zalloc_small, a)
TAKES(OTHER, mi_heap_alloc_new, b) TAKES(OTHER, mi_heap_alloc_new_n, b * c)
TAKES(OTHER, mi_new, a) TAKES(OTHER, mi_new_nothrow, a) TAKES(OTHER, mi_new_n, a * b)
TAKES(OTHER, mi_new_aligned, a) TAKES(OTHER, mi_new_aligned_nothrow, a)
MOVES(OTHER, mi_new_realloc, a, b) MOVES(OTHER, mi_new_reallocn, a, b * c)
MOVES(OTHER, mi_reallocarray, a, b * c) MOVES(OTHER, mi_aligned_recalloc, a, b * c)
MOVES(OTHER, mi_aligned_offset_recalloc, a, b * c) RESIZES(OTHER, mi_expand, b, result)
FREES(OTHER, mi_free_size, a) FREES(OTHER, mi_free_aligned, a) FREES(OTHER, mi_free_size_aligned, a)

/* TBB */
TAKES(OTHER, scalable_aligned_malloc, a) MOVES(OTHER, scalable_aligned_realloc, a, b)
FREES(OTHER, scalable_aligned_free, a)
    /* clang-format on */
