#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = MAX(needed, *capacity + *capacity / 2 + 8);
    return xreallocarray(items, *capacity, item_size);
}

void vec_open_gap(void *items, size_t *count, size_t item_size, size_t index)
{
    u8 *gap = (u8 *)items + index * item_size;
    memmove(gap + item_size, gap, ((*count)++ - index) * item_size);
}

void vec_close_gap(void *items, size_t *count, size_t item_size, size_t index, size_t removed)
{
    if (!removed)
        return;
    u8 *gap = (u8 *)items + index * item_size;
    *count -= removed;
    memmove(gap, gap + removed * item_size, (*count - index) * item_size);
}

void string_vec_deinit(string_vec *strings)
{
    vec_each (text, strings)
        free(*text);
    vec_deinit(strings);
}

bool string_vec_contains(const string_vec *strings, const char *text)
{
    vec_each (item, strings)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

bool i32_vec_contains(const i32_vec *numbers, i32 number)
{
    vec_each (item, numbers)
        if (*item == number)
            return true;
    return false;
}

int compare_u64(const void *left, const void *right)
{
    return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
