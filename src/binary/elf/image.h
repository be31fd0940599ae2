/*
 * A binary together with its debug files: the name provider for ELF, and the source of CFI.
 * Each table is built when first needed. Functions here take addresses as the ELF file has them.
 */
#pragma once

#include "base/task.h"
#include "binary/dwarf/dwarf_file.h"
#include "binary/dwarf/fde_index.h"
#include "binary/dwarf/source_index.h"
#include "binary/elf/debug_search.h"
#include "binary/elf/elf_symbols.h"
#include "binary/runtime.h"

struct image {
    struct name_provider provider;
    struct search_site site;
    struct elf_file *file;
    struct runtime_code *runtime_code; /* NULL for plain native code */
    bool is_vdso;
    const char *problem; /* once the symbols are read: why code has none, unless it is stripped */

    struct elf_file *debug, *mini_debug;
    struct elf_symbols symbols, variables;
    struct fde_index functions;
    Dwarf_CFI *eh_frame;
    struct dwarf_file debug_frame;
    struct source_index *source;
    struct task opening; /* fills `opened` from `source_file` */
    const struct elf_file *source_file;
    struct dwarf_file opened;
    bool is_in_hurry; /* may be set: then no function's range is worth reading all symbols for */
    struct {
        bool debug, download, symbols, functions, debug_frame, source;
    } tried;
};

/*
 * Takes `file` and `runtime_code`, which may be NULL. Reads at once the tables that must survive
 * the file's being overwritten.
 */
struct image *image_create(struct search_site site, struct elf_file *file,
                           struct runtime_code *runtime_code);
void image_destroy(struct image *image);

/*
 * Looks for a debug file, also on the network. Returns whether there are source lines. Under an
 * allowance it takes their share of that, and a later look-up may turn the answer to false.
 */
bool image_find_debug_info(struct image *image);

/* Starts to read its DWARF on another thread, for a caller who will want source lines. */
void image_prefetch_source(struct image *image);

/* What .eh_frame describes. */
const struct fde_index *image_frame_index(struct image *image);
/* The CFI row for an address, which the caller frees; or NULL. */
Dwarf_Frame *image_find_frame(struct image *image, u64 address);
/* Whether a function is known to hold `address`. If not, `range` is the unclaimed code around it.
 */
bool image_function_range(struct image *image, u64 address, struct address_range *range);
bool image_has_function(struct image *image, const char *name);
/* Never waits for the network. */
const struct symbol *image_find_symbol(struct image *image, u64 address);
/* Each name of each function, also its runtime's. They may come more than once, and in no order. */
void image_list_functions(struct image *image,
                          void (*visit)(void *context, const struct symbol *symbol), void *context);
/* The PLT entry through which it calls a function; or 0. */
u64 image_find_stub(struct image *image, const char *function);
/* Whether the code there is its runtime's own, as Go's is, and not C that was linked in. */
bool image_is_runtime_code(const struct image *image, u64 address);
/* See source_index_list_inlined(). */
void image_list_inlined(struct image *image, u64 address, const struct inlined_sink *sink);
