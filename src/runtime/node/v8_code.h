/* The machine code that V8 has compiled, and the functions that it runs. */
#pragma once

#include "runtime/node/v8_deopts.h"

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
    const char *compiler;
    u64 owner; /* of baseline code its bytecode, and of optimized code its SharedFunctionInfo */
    bool is_confirmed;
    struct js_function function;
    position_rows positions;
    VEC(struct inlining) inlinings;
    struct v8_deopts deopts; /* only if it has no positions */
};

/*
 * The collector may have put other code in its place since the sample. So it counts only once a
 * frame has been seen to be its own function's. Baseline code learns its function so.
 */
bool js_code_confirm(struct v8 *v8, struct js_code *code, u64 bytecode, u64 closure);
/* Appends the functions that a frame in it runs. */
void js_code_describe(struct v8 *v8, struct js_code *code, const struct frame *frame,
                      walked_frame_vec *frames);

/* See `struct vm_kind`. */
struct vm_code *v8_read_code(struct vm *vm, u64 address);
bool v8_has_code(struct vm *vm, const struct vm_code *code);
void v8_destroy_code(struct vm_code *code);
u64 v8_describe(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames);
