/*
 * Makes rows of a function's CFI. libdw gives one row at a time, and runs the function's program
 * from its start for each; this runs it once, and keeps only the registers that the kernel follows.
 */
#pragma once

#include "binary/dwarf/fde_index.h"
#include "unwind/kernel/rows.h"

/* What it does not understand gets no rule. */
void cfi_rows_add(struct rows *rows, const struct fde_program *program);
