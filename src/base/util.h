/* The small macros and integer names that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define array_each(item, array)                                                                    \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + ARRAY_SIZE(array); item++)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define ALIGN_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
#define BIT(n) (UINT64_C(1) << (n))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define CACHE_LINE 64

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* gcc drops a call to a function that only prefetches, unless it is inlined first. */
static ALWAYS_INLINE void prefetch_bytes(const u8 *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch(bytes + at);
}

/* whole * part / parts, with no overflow in between. 0 when there are no parts. */
static inline u64 part_of(u64 whole, u64 part, u64 parts)
{
    return parts ? (u64)((unsigned __int128)whole * part / parts) : 0;
}

/* 0 when there is no whole, so that an empty profile prints no NaN. */
static inline double percent_of(u64 part, u64 whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0.0;
}
