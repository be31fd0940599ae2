/* HotSpot's generated code, each piece of which it calls a blob. */
#pragma once

#include "runtime/java/hotspot_state.h"
#include "runtime/vm/code_notes.h"

enum blob_kind {
    BLOB_METHOD, /* compiled, or the wrapper of a native one */
    BLOB_INTERPRETER,
    BLOB_ADAPTER, /* between the interpreter's way to pass arguments and the compilers' */
    BLOB_DISPATCH,
    BLOB_STUB,
};

/* One of the methods that are running where the compiler has made a note. */
struct scope {
    u32 key, caller; /* offsets in the blob's table; 0 for none */
    u32 bytecode;
    u64 method;
};

struct blob {
    struct vm_code code;
    enum blob_kind kind;
    u64 address, identity;
    u32 frame_size;
    /* The rest is a method's. */
    u64 method, stubs, deopt_handlers[2], scopes, metadata;
    i32 orig_pc_offset;
    code_notes notes; /* their values are their innermost scopes' offsets */
    TABLE(struct scope) known_scopes;
};

/* See `struct vm_kind`. */
struct vm_code *hotspot_read_blob(struct vm *vm, u64 address);
bool hotspot_has_blob(struct vm *vm, const struct vm_code *code);
void hotspot_destroy_blob(struct vm_code *code);
