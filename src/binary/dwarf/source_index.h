/*
 * Source lines and inlined calls from DWARF. A compilation unit is indexed once, when an address
 * first lands in it; after that a look-up is two binary searches.
 */
#pragma once

#include "binary/dwarf/dwarf_file.h"
#include "binary/elf/debug_search.h"
#include "binary/provider.h"

/*
 * Takes `dwarf`, which is of `file`: the binary or its debug file. Both must outlive the index.
 * NULL, with a warning, if the DWARF cannot be read.
 */
struct source_index *source_index_create(struct search_site site, const struct elf_file *binary,
                                         const struct elf_file *file, struct dwarf_file dwarf);
/* Whether it has needed more than the search's allowance, and so cannot answer in full. */
bool source_index_is_too_large(const struct source_index *index);
void source_index_destroy(struct source_index *index);

/* False only if the unit that has this address is known to define no C function of this name. */
bool source_index_may_define(struct source_index *index, u64 address, const char *name);
void source_index_find(struct source_index *index, u64 address, source_frames *frames);

/* Takes the name of a function that was inlined, and an address of the code that it became. */
struct inlined_sink {
    void (*add)(void *context, const char *name, u64 address);
    void *context;
};

/* Those in the unit that has `address`, or with 0 in all units. Each may come several times. */
void source_index_list_inlined(struct source_index *index, u64 address,
                               const struct inlined_sink *sink);
