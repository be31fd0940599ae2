/* Turns what a reader has read into frames, whose functions the machine then knows. */
#pragma once

#include "machine/functions.h"
#include "runtime/interpreter/read.h"

struct named_function {
    u64 key;                   /* a hash of all that was read of it */
    struct walked_frame frame; /* of its line 0; with no module if it has no name */
    line_rows lines;
    bool is_builtin, has_lines;
};

/* One frame of an interpreted stack. */
struct script_frame {
    struct walked_frame frame;
    u32 position;
    bool is_entry, is_builtin;
};

/* From the leaf up. */
typedef VEC(struct script_frame) script_frames;

struct namer {
    struct machine *machine;
    TABLE(struct named_function) functions;
    u32_vec by_item; /* in the stack at hand: a function's number plus one */
    buffer texts, name;
};

void namer_init(struct namer *namer, struct machine *machine);
void namer_deinit(struct namer *namer);

/* Replaces `frames` with those of a `struct read_stack` of this process. */
void namer_name_stack(struct namer *namer, const struct interpreted_process *process,
                      const u8 *read_stack, script_frames *frames);
