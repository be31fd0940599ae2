/*
 * Names for the kernel proper from a saved /proc/kallsyms. That part of the file is sorted, so only
 * the blocks that addresses fall in are read: parsing all of it would be a sixth of a small report.
 */
#pragma once

#include "binary/provider.h"

/* The symbol `reference_name` lay at `reference` in the recording. NULL if the file is of no use.
 */
struct name_provider *kallsyms_copy_open(const char *path, const char *reference_name,
                                         u64 reference);
