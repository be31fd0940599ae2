/*
 * What is known of one node process, and how the objects in its heap are read. The collector may
 * have moved any of them, so none is believed without a look at its type.
 */
#pragma once

#include "runtime/node/v8_layout.h"

#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16

struct js_script {
    u64 key; /* a hash of what tells it from others */
    const char *path;
    u32_vec line_starts; /* empty if unknown */
    i32 first_line;
};

struct js_function {
    struct walked_frame frame; /* of its line 0; with no module if it could not be read */
    u32 script;                /* its number plus one; 0 for a builtin */
    u32 first_line;
};

/* From `offset` in some code on. */
struct position_row {
    u32 offset;
    u64 position;
};

typedef VEC(struct position_row) position_rows;

/* A function that has been found by its bytecode, or a builtin by its SharedFunctionInfo. */
struct found_function {
    u64 key;
    u64 shared, identity;
    struct vm_age age;
    struct js_function function;
    u32 bytecode_size;
    position_rows positions;
};

/* A page of generated code that was not found in the heap. */
struct v8_miss {
    u64 key, time;
};

#define V8_KNOWN_MAPS 509

struct known_map {
    u64 address;
    u16 type;
};

struct v8 {
    struct vm vm;
    const struct v8_build *build;
    const struct v8_layout *layout;
    struct known_map *maps; /* by a hash */
    TABLE(struct js_script) scripts;
    u64 script_lines; /* in all of those */
    TABLE(struct found_function) functions;
    TABLE(struct v8_miss) misses;
    struct js_code *builtins; /* stands for all that are in the binary, wherever that is mapped */
    /* From a leaf that has no frame, for its caller: the interpreter's two registers. */
    u64 leaf_bytecode, leaf_offset;
};

/* A weak pointer has 3 there, and a small integer 0. */
static inline bool v8_is_object(u64 value)
{
    return (value & 7) == 1 && !(value >> 48) && value > 1;
}

static inline bool v8_is_smi(u64 value)
{
    return !(u32)value;
}

static inline i32 v8_smi(u64 value)
{
    return (i32)(value >> 32);
}

/* These give 0 on failure. */
static inline u64 v8_number(const struct v8 *v8, u64 object, i64 offset, size_t size)
{
    return v8_is_object(object) ? vm_number(&v8->vm, object - 1 + (u64)offset, size) : 0;
}

static inline u64 v8_field(const struct v8 *v8, u64 object, i64 offset)
{
    return v8_number(v8, object, offset, WORD);
}

/* Of any kind of array of objects. A weak pointer comes out as a plain one. */
u64 v8_item(const struct v8 *v8, u64 array, i32 index);
/* -1 if it is no object, or has been moved. */
i32 v8_type(const struct v8 *v8, u64 object);
/* Replaces `bytes` with those of an array of them. */
bool v8_read_bytes(const struct v8 *v8, u64 array, buffer *bytes);

/* Is given a string piece by piece. Its characters are `width` bytes each. */
struct string_sink {
    void (*take)(void *context, const u8 *characters, size_t count, u8 width);
    void *context;
};

/* Reads at most `most` characters. */
bool v8_visit_string(const struct v8 *v8, u64 string, u32 most, struct string_sink sink);
/* Replaces `text`, and returns it in UTF-8; or NULL if it is no string. */
char *v8_read_string(const struct v8 *v8, u64 string, buffer *text);
