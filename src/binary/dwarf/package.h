/*
 * A .dwp package: the .dwo files of a binary, joined, with an index of which part of each section
 * is whose. libdw reads these only from 0.191 on, so each unit is shown to it as a .dwo of its own.
 */
#pragma once

#include "binary/dwarf/dwarf_file.h"
#include "binary/elf/debug_search.h"

struct dwarf_package;

/* NULL if there is none, or it is damaged. */
struct dwarf_package *dwarf_package_open(struct search_site site, const char *path);
void dwarf_package_close(struct dwarf_package *package);

/* Opens the unit that has this id. Close `unit`, also on failure, and before the package. */
bool dwarf_package_open_unit(const struct dwarf_package *package, u64 id, struct dwarf_file *unit,
                             Dwarf_Die *die);
