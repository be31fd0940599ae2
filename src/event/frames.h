/* The user frames that a walk has found, each with its place in the code. */
#pragma once

#include "base/vec.h"

struct module;

enum frame_kind {
    FRAME_NATIVE,
    FRAME_JIT,
    FRAME_OF_RUNTIME,  /* a runtime's own tables describe it */
    FRAME_SIGNAL,      /* a trampoline, whose caller was interrupted and did not call */
    FRAME_TAIL_CALL,   /* it has jumped to its callee, and is no longer on the stack */
    FRAME_INTERPRETED, /* its address is made up; see event/interpreted.h */
    FRAME_UNKNOWN,     /* no code is known to be mapped there */
};

struct walked_frame {
    u64 address;           /* inside the instruction that it is running */
    struct module *module; /* lasts as long as the machine; NULL where nothing is mapped */
    u64 offset;            /* in the module; with none, the address */
    u64 sp;                /* 0 if unknown */
    enum frame_kind kind;
    bool is_read_later;   /* from the process, and not from the sample's copy */
    bool is_global_saved; /* then `global_register` is where on the stack that is */
    u64 global_register;  /* see `struct arch`; 0 if unknown */
};

typedef VEC(struct walked_frame) walked_frame_vec;

/* From the leaf up. */
struct walked_frames {
    const struct walked_frame *items;
    size_t count;
};
