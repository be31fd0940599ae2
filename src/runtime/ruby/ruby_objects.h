/* Ruby's strings, arrays, symbols and classes, as its reader needs them. Each load replaces the
 * last. */
#pragma once

#include "runtime/ruby/ruby_layouts.h"

/* An object's first word holds its type, and for an internal one its kind. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_KIND_MASK 0xf01f
#define RUBY_INTERNAL(kind) ((u64)(kind) << 12 | 0x1a)
#define RUBY_IS_EMBEDDED_ARRAY BIT(13)
#define RUBY_IS_HEAP_STRING BIT(13)

#define RUBY_SYMBOLS_PER_ARRAY 512
#define RUBY_OPERATOR_IDS 1024 /* those of operators are below, and all others above */
#define RUBY_TABLE_SEARCH 20   /* how many of a class's variables are searched for its name */
#define RUBY_SHAPE_SEARCH 96

enum ruby_type {
    RUBY_CLASS = 2,
    RUBY_MODULE = 3,
    RUBY_STRING = 5,
    RUBY_ARRAY = 7,
    RUBY_SVAR = RUBY_INTERNAL(2),
    RUBY_METHOD = RUBY_INTERNAL(6),
    RUBY_ISEQ = RUBY_INTERNAL(7),
};

enum ruby_function_flags {
    RUBY_IS_SINGLETON = READ_OWN_FLAG,
    RUBY_IS_CLAUSE = READ_OWN_FLAG
                     << 1, /* its code is a rescue's, and its first line the method's */
};

struct ruby_bytes {
    u64 address, size;
};

/* As opposed to nil, false, a number and the like. */
static ALWAYS_INLINE bool ruby_is_object(u64 value)
{
    return value >= 4 * KIB && value % sizeof(u64) == 0;
}

static ALWAYS_INLINE u64 ruby_type(const struct thread_reading *reading)
{
    u64 flags = reading_u64(reading, 0);
    return flags & ((flags & RUBY_TYPE_MASK) == RUBY_INTERNAL(0) ? RUBY_KIND_MASK : RUBY_TYPE_MASK);
}

/* Returns its type, or 0. */
static ALWAYS_INLINE u64 ruby_load(struct thread_reading *reading, u64 value)
{
    return ruby_is_object(value) && reading_fetch(reading, value, RUBY_OBJECT_SIZE)
               ? ruby_type(reading)
               : 0;
}

static ALWAYS_INLINE bool ruby_expect(struct thread_reading *reading, u64 value,
                                      enum ruby_type type)
{
    return reading_check(reading, ruby_load(reading, value) == type);
}

/* Up to 3.1 the field is a Ruby integer. `eval` can make it negative. */
static ALWAYS_INLINE u32 ruby_first_line(const struct ruby_layout *layout, u32 field)
{
    return (i32)field < 0 ? 0 : field >> (layout->version < 302);
}

/* Where the string's bytes are, given its first four words. */
static ALWAYS_INLINE struct ruby_bytes ruby_string_bytes(const struct ruby_layout *layout,
                                                         u64 string, const u64 *words)
{
    u64 length = words[RUBY_STRING_LENGTH / sizeof(u64)];
    if (words[0] & RUBY_IS_HEAP_STRING)
        return (struct ruby_bytes){words[RUBY_STRING_BYTES / sizeof(u64)], length};
    if (layout->version >= 302)
        return (struct ruby_bytes){string + RUBY_STRING_BYTES, length};
    return (struct ruby_bytes){string + RUBY_STRING_LENGTH, words[0] >> 14 & 31};
}

/* `key` is the object by which reading_known_text() is to find it again. */
static ALWAYS_INLINE u16 ruby_add_string(struct thread_reading *reading,
                                         const struct ruby_setup *setup, u64 string, u64 key)
{
    if (!ruby_expect(reading, string, RUBY_STRING))
        return 0;
    struct ruby_bytes bytes = ruby_string_bytes(&setup->layout, string, reading->object);
    return reading_add_text(reading, key, bytes.address, bytes.size, 0);
}

/* Of the array that is loaded. */
static ALWAYS_INLINE u64 ruby_item(struct thread_reading *reading, u64 array, u64 index)
{
    u64 items = reading_u64(reading, 0) & RUBY_IS_EMBEDDED_ARRAY
                    ? array + RUBY_ARRAY_EMBEDDED
                    : reading_u64(reading, RUBY_ARRAY_ITEMS);
    return reading_word(reading, items + index * sizeof(u64));
}

static ALWAYS_INLINE u64 ruby_serial(u64 id)
{
    return id < RUBY_OPERATOR_IDS ? id : id >> 4;
}

/* The table is an array of arrays, in which each symbol has its string and then itself. */
static ALWAYS_INLINE u64 ruby_symbol_string(struct thread_reading *reading,
                                            const struct ruby_setup *setup, u64 id)
{
    u64 serial = ruby_serial(id), array = reading_word(reading, setup->symbols);
    if (!ruby_expect(reading, array, RUBY_ARRAY))
        return 0;
    array = ruby_item(reading, array, serial / RUBY_SYMBOLS_PER_ARRAY);
    if (!ruby_expect(reading, array, RUBY_ARRAY))
        return 0;
    return ruby_item(reading, array, serial % RUBY_SYMBOLS_PER_ARRAY * 2);
}

/* These three are for the class that is loaded, and give 0 if it has no such variable. */
static ALWAYS_INLINE u64 ruby_table_variable(struct thread_reading *reading, u64 serial)
{
    u64 table =
        reading_word(reading, reading_u64(reading, RUBY_CLASS_EXTENSION) + RUBY_EXTENSION_TABLE);
    if (!table || !reading_fetch(reading, table, RUBY_TABLE_ENTRIES + sizeof(u64)))
        return 0;
    u64 count = MIN(reading_u64(reading, RUBY_TABLE_BOUND), RUBY_TABLE_SEARCH);
    if (!reading_fetch(reading, reading_u64(reading, RUBY_TABLE_ENTRIES), count * RUBY_ENTRY_SIZE))
        return 0;
    u64 at = 0, end = count * RUBY_ENTRY_SIZE;
    for (int i = 0; i < RUBY_TABLE_SEARCH && at < end; i++, at += RUBY_ENTRY_SIZE)
        if (reading_u64(reading, at + RUBY_ENTRY_KEY) >> 4 == serial)
            return reading_u64(reading, at + RUBY_ENTRY_VALUE);
    return 0;
}

static ALWAYS_INLINE u64 ruby_shape_variable(struct thread_reading *reading,
                                             const struct ruby_setup *setup, u64 serial)
{
    u64 shape = reading_u64(reading, 0) >> 32, values = reading_u64(reading, RUBY_CLASS_VARIABLES);
    for (int i = 0; i < RUBY_SHAPE_SEARCH && shape != UINT32_MAX; i++) {
        if (!reading_fetch(reading, setup->shapes + shape * RUBY_SHAPE_SIZE, RUBY_SHAPE_SIZE))
            return 0;
        if (reading_u64(reading, RUBY_SHAPE_NAME) >> 4 == serial)
            return reading_word(reading, values + (reading_u32(reading, RUBY_SHAPE_COUNT) - 1) *
                                                      sizeof(u64));
        shape = reading_u32(reading, RUBY_SHAPE_PARENT);
    }
    return 0;
}

/* From 3.3 on it is a field at `offset`. */
static ALWAYS_INLINE u64 ruby_class_variable(struct thread_reading *reading,
                                             const struct ruby_setup *setup, u64 class, u64 offset,
                                             u64 serial)
{
    if (offset)
        return reading_word(reading, class + offset);
    return setup->shapes ? ruby_shape_variable(reading, setup, serial)
                         : ruby_table_variable(reading, serial);
}

/*
 * The class or module that a method is named for. A singleton class stands for its one object, and
 * its text is kept under an address that says so.
 */
static ALWAYS_INLINE void ruby_add_scope(struct thread_reading *reading,
                                         const struct ruby_setup *setup, u64 owner,
                                         struct read_function *function)
{
    const struct ruby_layout *layout = &setup->layout;
    u16 known = reading_known_text(reading, owner | RUBY_IS_SINGLETON);
    function->flags |= known ? RUBY_IS_SINGLETON : 0;
    function->scope = known ? known : reading_known_text(reading, owner);
    if (function->scope)
        return;
    u64 class = owner, type = ruby_load(reading, class);
    if (type == RUBY_CLASS && reading_u64(reading, 0) & layout->singleton_flag) {
        function->flags |= RUBY_IS_SINGLETON;
        owner |= RUBY_IS_SINGLETON;
        class = ruby_class_variable(reading, setup, class, layout->class_attached,
                                    setup->attached_serial);
        type = ruby_load(reading, class);
    }
    if (type != RUBY_CLASS && type != RUBY_MODULE)
        return;
    u64 path = ruby_class_variable(reading, setup, class, layout->class_path, setup->path_serial);
    if (ruby_is_object(path))
        function->scope = ruby_add_string(reading, setup, path, owner);
}

/*
 * Loads the method that an environment names, and returns whether there is one. A frame that has
 * matched a regular expression keeps the result in its place, and the method in that.
 */
static ALWAYS_INLINE bool ruby_load_method(struct thread_reading *reading, u64 value)
{
    u64 type = ruby_load(reading, value);
    if (type == RUBY_SVAR)
        type = ruby_load(reading, reading_u64(reading, RUBY_SVAR_METHOD));
    return type == RUBY_METHOD;
}
