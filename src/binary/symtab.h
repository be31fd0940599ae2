/* Symbols by address. They may overlap, as JIT code does when its memory is used again. */
#pragma once

#include "base/vec.h"

struct symbol {
    u64 start, size;
    const char *name;    /* as the compiler wrote it */
    u64 time;            /* when the code appeared, or 0 */
    u32 order;           /* of two that appeared together, the higher replaced the lower */
    bool made_up;        /* stripped code, named after its address */
    bool is_doubtful;    /* other JIT code had its address too, and nothing tells when */
    bool may_be_ada;     /* its file has code from GNAT, whose names only that tells from C's */
    const char *aliases; /* see aliases.h; may be NULL */
};

#define TIME_LATEST UINT64_MAX

/* A zeroed table is empty. Push the symbols, then call symtab_index(). It owns no names. */
struct symtab {
    VEC(struct symbol) symbols;
    u64 *reach; /* the highest end among the symbols up to each */
};

static inline bool symbol_holds(const struct symbol *symbol, u64 address)
{
    return address - symbol->start < symbol->size;
}

void symtab_index(struct symtab *table);
/*
 * The symbol that held `address` at `time`. If none had appeared yet, the first that did: a
 * runtime may announce code a moment after it starts to run it.
 */
const struct symbol *symtab_find(const struct symtab *table, u64 address, u64 time);
void symtab_deinit(struct symtab *table);
