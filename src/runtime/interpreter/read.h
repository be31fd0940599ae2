/* Runs a reader outside the kernel, and takes apart what either has read. */
#pragma once

#include "runtime/interpreter/interpreter.h"

/*
 * The caller has set what `reading` is given but for its memory, and its `stack.thread`. A zeroed
 * one will do for a start. The result is its `stack`, with the items that follow.
 */
void interpreter_read(const struct interpreter *interpreter, const struct reader_setup *setup,
                      struct code_reader memory, struct thread_reading *reading);

/* A stack's bytes, which may be unaligned. It has at least its header, and all of its `size`. */
struct read_items {
    const u8 *bytes;
    struct read_stack stack;
    size_t next;
};

struct read_items read_items_of(const u8 *bytes);
/* From the leaf up. */
bool read_items_next_frame(struct read_items *items, struct read_frame *frame);
/* Zeroed if there is no such function. */
struct read_function read_items_function(const struct read_items *items, u16 item);
/* Mixes in a text as it was read. */
u64 read_items_hash_text(const struct read_items *items, u16 item, u64 hash);
/* Appends it in UTF-8, up to its first NUL, and a NUL. */
void read_items_put_text(const struct read_items *items, u16 item, buffer *text);

/* The same for any `size` bytes of code points that are `width` wide, or of UTF-8 if that is 0. */
void code_points_put(const u8 *bytes, size_t size, u8 width, buffer *text);
