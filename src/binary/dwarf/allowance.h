/* A bound on the DWARF that a command holds at once, in bytes of unpacked sections. One thread. */
#pragma once

#include "base/util.h"

struct dwarf_allowance {
    u64 size, held;
};

/* NULL stands for no bound. */
static inline bool dwarf_allowance_fits(const struct dwarf_allowance *allowance, u64 size)
{
    return !allowance || size <= allowance->size - allowance->held;
}
