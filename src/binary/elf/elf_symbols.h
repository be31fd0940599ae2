/* The function symbols of an ELF file, by address. */
#pragma once

#include "base/arena.h"
#include "binary/elf/elf_file.h"
#include "binary/symtab.h"

/* Names point into the files and `names`, which must outlive the table. */
struct elf_symbols {
    struct symtab table;
    VEC(struct symbol) shared; /* all the symbols of each address that has several names */
    struct arena names;
    bool linker_may_fold, has_ada;
    bool has_full_table, has_locals; /* a .symtab, and static functions in it */
    bool of_data;                    /* set it first for variables, and not functions */
    bool damaged;                    /* a symbol table could not be read */
};

/* Reads the file's symbol tables into memory, so that they survive a change to the file. */
void elf_symbols_preload(struct elf_file *file);
/* Adds .symtab and .dynsym. */
void elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file);
/*
 * Keeps one name for each address, and makes the table ready. A label that has no size keeps size
 * 0 and cannot be found, until the caller, who knows where functions end, gives it one.
 */
void elf_symbols_choose_names(struct elf_symbols *symbols);

/* Says whether the source has a function of a symbol's name. True where that is not known. */
struct definitions {
    bool (*may_define)(void *context, const struct symbol *symbol);
    void *context;
};

/* The symbol that holds `address`, with its aliases. */
bool elf_symbols_find(struct elf_symbols *symbols, u64 address, struct definitions source,
                      struct symbol *result);
void elf_symbols_deinit(struct elf_symbols *symbols);
