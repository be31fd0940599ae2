/* From a probe's function or line to addresses in a file, by its symbols and its DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf/debug_search.h"
#include "capture/probes/named/spec.h"

#define children_each(child, parent)                                                               \
    for (bool more = dwarf_child(parent, child) == 0; more;                                        \
         more = dwarf_siblingof(child, child) == 0)

struct probed_file {
    const struct debug_search *search;
    struct elf_file *binary, *debug; /* the second may be NULL */
    Dwarf *dwarf;                    /* may be NULL */
};

/* Close it also after a failure. */
struct error *probed_file_open(struct probed_file *file, const char *path,
                               const struct debug_search *search) MUST_CHECK;
void probed_file_close(struct probed_file *file);
/* Fails, for want of `what`, unless it has DWARF. */
struct error *probed_file_needs_dwarf(const struct probed_file *file, const char *what) MUST_CHECK;

/* Appends its functions' names as the compiler wrote them, some more than once. */
void probed_file_list_functions(const struct probed_file *file, string_vec *names);
/* The function that holds an address, or NULL. The file owns the name. */
const char *probed_file_function_at(const struct probed_file *file, u64 address, u64 *start);
/* "FUNCTION[:LINE]@FILE", with `suffix` after a bare function. NULL in inlined code, or without
 * DWARF. The caller frees. */
char *probed_file_line_at(const struct probed_file *file, u64 address, const char *suffix);

struct probe_point {
    u64 address;
    const char *function; /* owned by the file or the spec */
    bool is_entry;
    bool has_scope;  /* the next two are known */
    Dwarf_Die scope; /* the function, which may be an inlined copy */
    Dwarf_Die frame; /* the real function around that */
};

typedef VEC(struct probe_point) probe_points;

/* Finds at least one, or fails. */
struct error *probe_points_find(const struct probed_file *file, const struct probe_spec *spec,
                                bool with_inlined, probe_points *points) MUST_CHECK;

/* The lines of a function or a source file that can take a probe. */
struct probe_lines {
    char *path;
    u64 first;     /* where the function is declared; 0 for a file */
    u64_vec lines; /* in no order, and with repeats */
};

/* It uses only the spec's function and file. The caller frees the result, also after a failure. */
struct error *probe_lines_find(const struct probed_file *file, const struct probe_spec *spec,
                               struct probe_lines *lines) MUST_CHECK;
