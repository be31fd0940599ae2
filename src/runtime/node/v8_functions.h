/*
 * JavaScript's functions: their names, scripts and lines.
 *
 * A frame holds its closure, which is often young, and so may have moved and been written over by
 * the time it is read. The frame's bytecode is old. So a function is known by that, and a closure
 * is believed only if it leads back to it.
 */
#pragma once

#include "runtime/node/v8_heap.h"

/* Of a SharedFunctionInfo. */
struct js_function v8_read_function(struct v8 *v8, u64 shared);
/* Its SharedFunctionInfo, or 0 if it is no closure now. */
u64 v8_shared_of(const struct v8 *v8, u64 closure);

/* Of a function's data, which is its bytecode or something that has it. 0 if it is neither. */
u64 v8_bytecode_in(const struct v8 *v8, u64 data);

/* These give NULL on failure. The result is valid until the next call. */
const struct found_function *v8_find_by_bytecode(struct v8 *v8, u64 bytecode, u64 closure);
const struct found_function *v8_find_by_shared(struct v8 *v8, u64 shared);

/* Appends the rows of a table of source positions. */
void v8_read_positions(const struct v8 *v8, u64 table, position_rows *rows);
/* 0 if it has none. */
u64 position_at(const position_rows *rows, u32 offset);
/* At the line of a position in its script. */
struct walked_frame v8_frame_at(const struct v8 *v8, const struct js_function *function,
                                u64 position);

/* The number of the inlined call that a position is in, plus one; or 0. */
static inline u32 position_inlining(u64 position)
{
    return (u16)(position >> 31);
}

void v8_forget_functions(struct v8 *v8);
