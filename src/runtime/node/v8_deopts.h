/*
 * Before V8 14, Maglev keeps no source positions unless V8's own profiler runs. But for each call
 * and check it says how to rebuild the interpreter's frames, and so which functions those are.
 */
#pragma once

#include "runtime/node/v8_heap.h"
#include "runtime/vm/code_notes.h"

struct v8_deopts {
    code_notes notes;    /* their values are offsets in the next */
    buffer translations; /* of each, a list of operations */
    u64_vec literals;
};

/* `data` is the code's DeoptimizationData. It leaves no notes if that cannot be read. */
void v8_deopts_read(const struct v8 *v8, struct v8_deopts *deopts, const struct vm_code *code,
                    u64 data);
void v8_deopts_deinit(struct v8_deopts *deopts);
/* Appends a note's functions, the innermost first; or none if the outermost is not `owner`. */
void v8_deopts_describe(struct v8 *v8, const struct v8_deopts *deopts, const struct code_note *note,
                        u64 owner, walked_frame_vec *frames);
