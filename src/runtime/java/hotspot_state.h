/* What is known of one HotSpot process, and how its simplest structures are read. */
#pragma once

#include "runtime/java/hotspot_layout.h"

#define HOTSPOT_LONGEST_NAME 1024

struct hotspot_build {
    struct vm_build build;
    u64 exports[EXPORT_COUNT];
};

struct bytecode_line {
    u32 index, line;
};

struct java_method {
    u64 key;                   /* the address of its Method */
    struct walked_frame frame; /* of its line 0; with no module if it could not be read */
    bool is_hidden;            /* glue that Java's own stack traces leave out */
    u64 bytecodes, size;
    VEC(struct bytecode_line) lines; /* sorted */
    struct vm_age age;
    u32 collections; /* how many there had been when it was read */
};

struct java_thread {
    struct vm_stack stack;
    u64 address;
};

struct java_field {
    struct {
        u64 klass;
        const char *name;
    } key;
    u32 offset; /* 0 if it has none */
};

/* How the heap's objects are laid out. */
struct java_objects {
    bool is_known, has_narrow_oops, has_narrow_klasses, has_compact_headers;
    u64 oop_base, klass_base;
    u8 oop_shift, klass_shift;
    TABLE(struct java_field) fields;
};

struct hotspot {
    struct vm vm;
    struct hotspot_layout layout;
    u32 major;
    TABLE(struct java_method) methods;
    u32 collections;
    u64 collections_checked, collections_since;
    VEC(struct java_thread) threads; /* sorted by their stacks */
    u64 threads_listed;
    struct java_objects objects;
    size_t sure_frames; /* of the walk at hand: those before its last guess */
};

/* These give 0 for a field that is ABSENT. */
static inline u64 hotspot_number(const struct hotspot *java, u64 base, u64 offset, size_t size)
{
    return offset == ABSENT ? 0 : vm_number(&java->vm, base + offset, size);
}

static inline u64 hotspot_word(const struct hotspot *java, u64 base, u64 offset)
{
    return hotspot_number(java, base, offset, WORD);
}

/* The same in a copy of a structure. */
static inline u64 copied_number(const buffer *copy, u64 offset, size_t size)
{
    u64 number = 0;
    if (offset < copy->count && size <= copy->count - offset)
        memcpy(&number, copy->items + offset, size);
    return number;
}

/*
 * A number in HotSpot's tables. Each byte counts 64 times as much as the last, and one below 192
 * ends it. From Java 20 each byte is one higher, so that none is 0.
 */
static inline u32 hotspot_unpack(const struct hotspot *java, struct cursor *cursor)
{
    u32 sum = 0, excess = java->major >= 20;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
        u32 byte = cursor_u8(cursor);
        sum += (byte - excess) << shift;
        if (byte < 192)
            break;
    }
    return sum;
}
