/* Applies a CFI row in full: any register, and DWARF expressions. Signal frames and PLTs need it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/frame.h"

/* Sets the caller's registers, but not its pc. */
bool cfi_row_apply(const struct arch *arch, Dwarf_Frame *row, const struct frame *frame,
                   struct stack_memory *memory, struct frame *caller);
