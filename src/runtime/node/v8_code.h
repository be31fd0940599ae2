/* The machine code that V8 has compiled, and the functions that it runs. */
#pragma once

#include "runtime/node/v8_heap.h"

enum code_tier {
    TIER_BUILTIN, /* the interpreter too; only a frame can say which function it runs */
    TIER_REGEXP,
    TIER_BASELINE,
    TIER_OPTIMIZED,
};

/* One call that the compiler has inlined. */
struct inlining {
    struct js_function function;
    u64 position; /* of the call */
    bool is_read;
};

struct js_code {
    struct vm_code code;
    enum code_tier tier;
    u64 head;   /* the object that has its instructions */
    u64 object; /* its Code */
    u64 identity;
    struct js_function function;
    position_rows positions;
    VEC(struct inlining) inlinings;
};

/* For baseline code, which does not know its function. Returns whether it now has one. */
bool js_code_adopt(struct v8 *v8, struct js_code *code, u64 closure);

/* See `struct vm_kind`. */
struct vm_code *v8_read_code(struct vm *vm, u64 address);
bool v8_has_code(struct vm *vm, const struct vm_code *code);
void v8_destroy_code(struct vm_code *code);
u64 v8_describe(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames);
