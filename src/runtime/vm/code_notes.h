/*
 * A compiler notes which functions are running only where it may have to stop or give up: at
 * calls, polls and traps. So a caller's note is exact, and any other address gets the nearest one
 * to which control can flow from it. The next by address may belong to another loop altogether.
 */
#pragma once

#include "runtime/vm/vm.h"

struct code_note {
    u64 pc;    /* the end of an instruction */
    u32 value; /* the kind's own */
};

/* Sorted. */
typedef VEC(struct code_note) code_notes;

/* NULL if there is none. */
const struct code_note *code_notes_at(const code_notes *notes, u64 pc);
/* NULL if the code returns long before one. Sets `until` to where the answer may next differ. */
const struct code_note *code_notes_find_nearest(const code_notes *notes, struct vm_code_view view,
                                                u64 pc, u64 *until);
