/* Finds what belongs to a binary but lies elsewhere: debug files, and copies of the binary. */
#pragma once

#include "base/diag.h"
#include "binary/dwarf/allowance.h"
#include "binary/elf/elf_file.h"

/* Settings for a whole command. */
struct debug_search {
    const char *symfs; /* a folder that stands for the recorded machine's root, or NULL */
    const char *cache; /* perf's build-id cache, or NULL */
    struct debuginfod *debuginfod; /* NULL to stay off the network */
    const struct diag *diag;
    struct dwarf_allowance *allowance; /* for source lines; NULL for no bound */
};

/* The place from which a binary's own paths are followed. */
struct search_site {
    const struct debug_search *search;
    int root; /* for file_open_confined() */
};

/* Opens a path of the recorded machine, or returns -1. */
int search_site_open(struct search_site site, const char *path);

/* The file that holds what was stripped from `binary`, checked to be its own; or NULL. */
struct elf_file *debug_file_find(struct search_site site, struct elf_file *binary);
/* The same from the network, which may take long. */
struct elf_file *debug_file_download(struct search_site site, struct elf_file *binary);
/* The file into which dwz moved what several debug files share. */
struct elf_file *debug_file_find_shared(struct search_site site, const struct elf_file *debug,
                                        const char *name, const struct build_id *id);
/* The symbols that MiniDebugInfo keeps compressed inside the binary. */
struct elf_file *debug_file_unpack_mini(const struct debug_search *search, struct elf_file *binary);

/* perf's cache: `given` if that is not NULL, else $PERF_BUILDID_DIR or ~/.debug. The caller frees.
 */
char *binary_cache_folder(const char *given);
/* Where perf's cache would keep the file `name` for this id, or NULL. The caller frees. */
char *binary_cache_path(const struct debug_search *search, const struct build_id *id,
                        const char *name);
/* These give a copy of the binary that was at `path`. */
struct elf_file *binary_find_cached(const struct debug_search *search, const struct build_id *id,
                                    const char *name, const char *path);
struct elf_file *binary_download(const struct debug_search *search, const struct build_id *id,
                                 const char *path);
