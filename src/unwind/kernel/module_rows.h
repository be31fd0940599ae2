/* Makes the rows of a stretch of a module, function by function. */
#pragma once

#include "binary/module.h"
#include "unwind/kernel/rows.h"

/* What becomes of code that .eh_frame does not describe. */
enum gaps {
    GAPS_LEFT,
    GAPS_READ,
    GAPS_BY_FP,
};

/* Replaces the rows with those of these offsets in a loaded image. Returns whether any had CFI. */
bool module_rows_make(struct rows *rows, struct module *module, u64 start, u64 end, enum gaps gaps);
