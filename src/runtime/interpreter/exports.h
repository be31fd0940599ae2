/* Finds an interpreter's variables and functions in its binary, which may be stripped. */
#pragma once

#include "binary/elf/image.h"

typedef VEC(struct address_range) address_range_vec;

/* A symbol that the binary defines. Its address is 0 if there is none. */
struct export
{
    u64 address, size;
    bool is_thread_local; /* then `address` is its offset in the binary's block, plus one */
    u64 slot;             /* of a variable: the binary's own pointer to it, if it has one */
};

/* Among its dynamic symbols, and then the others. */
struct export export_find(const struct elf_file *file, const char *name);
/* For each of `count` names, whether the binary gives it to others. This is one quick pass. */
u32 exports_present(const struct elf_file *file, const char *const *names, size_t count);
/* Calls `visit` for each symbol that it defines, in the fuller of its two tables. */
void exports_visit(const struct elf_file *file,
                   void (*visit)(void *context, const char *name, struct export symbol),
                   void *context);
/* Where a process has the variable: a program that uses a library's may have a copy of its own. */
u64 export_locate(struct export variable, u64 bias, struct code_reader memory);

/* Appends the function at `address`, and the parts of it that the compiler has put elsewhere. */
void function_add_parts(struct image *image, u64 address, address_range_vec *parts);
