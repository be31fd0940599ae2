/* A process's memory in an input: after `head` bytes come pieces, each after its address and size.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct piece {
    u64 address;
    const u8 *bytes;
    size_t size;
};

typedef VEC(struct piece) pieces;

pieces list_pieces(const u8 *bytes, size_t size, size_t head);
/* The piece that has most from `address` on. */
struct cursor find_piece(const pieces *all, u64 address);
/* A reader of `pieces`. Zeros follow each, so that a length which has grown is still read. */
size_t read_pieces(void *all, u64 address, u8 *bytes, size_t size);
/* See mutate_interpreter(). */
bool mutate_pieces(u8 *bytes, size_t size, size_t head, unsigned seed);

/* Makes them of a real process. */
struct snapshot {
    i32 tid;
    u16 longest; /* of a piece */
    pieces kept;
};

void print_piece(u64 address, const void *bytes, u16 size);
/* A reader of a `struct snapshot`'s process, that prints what is new. */
size_t read_and_print(void *context, u64 address, u8 *bytes, size_t size);
void snapshot_deinit(struct snapshot *snapshot);
