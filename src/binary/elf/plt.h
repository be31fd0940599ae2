/* Names for PLT stubs, which have no symbols: each is called after the function it leads to. */
#pragma once

#include "binary/elf/elf_symbols.h"

bool plt_is_section(const char *name);

/* Adds "name@plt" symbols, and names the GOT entries that code calls through without a stub. The
 * table must be ready. */
void plt_add_symbols(struct elf_symbols *symbols, struct elf_file *file);
