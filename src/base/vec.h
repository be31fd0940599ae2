/* A typed, growable array. A zeroed one is empty. Growing moves the items. */
#pragma once

#include <string.h>

#include "base/alloc.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef VEC(u32) u32_vec;
typedef VEC(u64) u64_vec;
typedef VEC(i32) i32_vec;
typedef VEC(char *) string_vec; /* owns its strings: see string_vec_deinit() */

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));
void vec_open_gap(void *items, size_t *count, size_t item_size, size_t index);
void vec_close_gap(void *items, size_t *count, size_t item_size, size_t index, size_t removed);

#define vec_reserve(vec, more)                                                                     \
    ((!(vec)->items || (vec)->capacity - (vec)->count < (more))                                    \
         ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (vec)->count + (more),   \
                                          sizeof(__typeof__(*(vec)->items))))                      \
         : (void)0)

#define vec_push(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed = (__VA_ARGS__);                                          \
        vec_reserve(vec, 1);                                                                       \
        (vec)->items[(vec)->count++] = pushed;                                                     \
    } while (0)

#define vec_insert(vec, index, ...)                                                                \
    do {                                                                                           \
        __typeof__(*(vec)->items) inserted = (__VA_ARGS__);                                        \
        vec_reserve(vec, 1);                                                                       \
        vec_open_gap((vec)->items, &(vec)->count, sizeof(__typeof__(inserted)), index);            \
        (vec)->items[index] = inserted;                                                            \
    } while (0)

/* Takes out so many items from `index` on. */
#define vec_remove(vec, index, removed)                                                            \
    vec_close_gap((vec)->items, &(vec)->count, sizeof(__typeof__(*(vec)->items)), index, removed)

/* Adds zeroed items until there are at least `total`. */
#define vec_extend_to(vec, total)                                                                  \
    do {                                                                                           \
        if ((vec)->count < (total)) {                                                              \
            size_t added = (total) - (vec)->count;                                                 \
            vec_reserve(vec, added);                                                               \
            memset((vec)->items + (vec)->count, 0, added * sizeof(__typeof__(*(vec)->items)));     \
            (vec)->count += added;                                                                 \
        }                                                                                          \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_each(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count > 1                                                                              \
         ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)           \
         : (void)0)

/* In a vector sorted by `field`, the number of items whose field is at most `value`. */
#define vec_count_up_to(vec, field, value)                                                         \
    ({                                                                                             \
        size_t search_low = 0, search_high = (vec)->count;                                         \
        while (search_low < search_high) {                                                         \
            size_t search_middle = (search_low + search_high) / 2;                                 \
            if ((vec)->items[search_middle].field <= (value))                                      \
                search_low = search_middle + 1;                                                    \
            else                                                                                   \
                search_high = search_middle;                                                       \
        }                                                                                          \
        search_low;                                                                                \
    })

#define vec_deinit(vec)                                                                            \
    (free((vec)->items), (vec)->items = NULL, (vec)->count = 0, (void)((vec)->capacity = 0))

void string_vec_deinit(string_vec *strings);
bool string_vec_contains(const string_vec *strings, const char *text);
bool i32_vec_contains(const i32_vec *numbers, i32 number);
int compare_u64(const void *left, const void *right);
int compare_strings(const void *left, const void *right);
