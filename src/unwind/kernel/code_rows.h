/*
 * Makes rows for code that .eh_frame leaves out: assembly, Go, and what only .debug_frame
 * describes. It asks ferv's own ways to a rule, but only where the answer may have changed: after
 * an instruction that leaves the straight path, or writes a register that the rule rests on.
 */
#pragma once

#include "binary/elf/image.h"
#include "binary/module.h"
#include "unwind/kernel/rows.h"

/* For the part of `gap` that is wanted. */
void code_rows_add(struct rows *rows, struct module *module, struct address_range gap);
