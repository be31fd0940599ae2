/*
 * Where the code of a packaged unit's entries lies. Its addresses are in the binary, at places that
 * its skeleton gives, and libdw cannot be told which skeleton is the unit's.
 */
#pragma once

#include "binary/dwarf/dwarf_file.h"

struct split_ranges {
    struct cursor addresses; /* the unit's own, on to the section's end */
    struct cursor entries, lists;
    u64 base;
    unsigned version;
};

/* `binary` holds `skeleton`. Both files must outlive the result. */
struct split_ranges split_ranges_of(const struct dwarf_file *binary, Dwarf_Die *skeleton,
                                    const struct dwarf_file *unit);

struct range_sink {
    void (*add)(void *context, u64 start, u64 end);
    void *context;
};

void split_ranges_list(const struct split_ranges *unit, Dwarf_Die *die, struct range_sink sink);
