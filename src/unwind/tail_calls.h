/*
 * Puts back the functions that have left the stack by jumping to another.
 *
 *     top:  call hop        the return address on the stack is this call's,
 *     hop:  jmp  hot        so it proves that hop was entered,
 *     hot:  ...             though the frame below it is hot's
 *
 * A call through the PLT or the GOT is followed by reading its entry in the process. Functions
 * between that first one and the last are put back only if the jumps allow one way alone. A jump to
 * a function's own cold part, or into the middle of another, is no call.
 */
#pragma once

#include "event/frames.h"
#include "machine/address_space.h"
#include "unwind/rule_cache.h"

#define MOST_TAIL_CALLS 4

struct call_site {
    struct {
        u64 offset, module;
    } key;
    bool may_hide;         /* the call's target is fixed */
    struct module *callee; /* and was this function's start, when first seen; may be NULL */
    u64 start, end;
};

struct tail_jump {
    struct module *module;
    u64 offset;
    u64 address; /* in the last process that had it */
};

struct tail_path {
    struct {
        u64 caller_offset, callee_offset;
        u32 caller_module, callee_module;
    } key;
    u8 count;
    bool is_settled; /* else the process could not be read */
    u8 tries;
    u64 tried_version;                       /* of the process in which it was last sought */
    struct tail_jump jumps[MOST_TAIL_CALLS]; /* the outermost first */
};

/* A jump that may leave its function. Addresses are as the file has them. */
struct function_exit {
    u64 address;
    struct instruction jump;
};

struct read_function {
    struct {
        u64 address, module;
    } key;
    u32 first_exit, exits;
    bool is_whole; /* all of it could be decoded */
};

/* A zeroed one is empty. */
struct tail_calls {
    TABLE(struct call_site) sites;
    TABLE(struct tail_path) paths;
    TABLE(struct read_function) functions;
    VEC(struct function_exit) exits;
};

/* If `rules` is borrowed then so is `known`, and a miss is noted in `rules`. */
struct tail_query {
    struct tail_calls *known;
    struct rule_cache *rules;
    const struct address_space *space;
    const struct live_memory *live; /* may be NULL */
    size_t room;                    /* for so many more frames */
    u64 version;                    /* of the process and its maps */
};

/* Inserts frames of the kind FRAME_TAIL_CALL. */
void tail_calls_restore(struct tail_query *query, walked_frame_vec *frames);
void tail_calls_deinit(struct tail_calls *known);
