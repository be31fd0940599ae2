#include "objects.h"

#include <string.h>

#define HIDDEN_VERSION 0x8000

/* Debuggers find the list through the first in glibc, and through the second in musl. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak));

const struct link_map *objects_first(void)
{
    return &_dl_debug_addr ? _dl_debug_addr->r_map : _r_debug.r_map;
}

const struct link_map *objects_own(void)
{
    const struct link_map *object = objects_first();
    while (object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object;
}

uintptr_t object_value(const struct link_map *object, int tag)
{
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc has relocated most of them, and musl none. */
void *object_table(const struct link_map *object, int tag)
{
    uintptr_t value = object_value(object, tag);
    return (void *)(value && value < object->l_addr ? value + object->l_addr : value);
}

static Elf64_Sym *symbol_if_named(const struct link_map *object, u32 index, const char *name)
{
    Elf64_Sym *symbol = (Elf64_Sym *)object_table(object, DT_SYMTAB) + index;
    const char *names = object_table(object, DT_STRTAB);
    const u16 *versions = object_table(object, DT_VERSYM);
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                   !(versions && (versions[index] & HIDDEN_VERSION)) &&
                   strncmp(names + symbol->st_name, name, SIZE_MAX) == 0
               ? symbol
               : NULL;
}

static Elf64_Sym *find_by_gnu_hash(const struct link_map *object, const u32 *table,
                                   const char *name)
{
    u32 hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (u8)*at;
    const u32 *buckets = table + 4 + 2 * (size_t)table[2], *chains = buckets + table[0];
    for (u32 index = table[0] ? buckets[hash % table[0]] : 0; index; index++) {
        u32 link = chains[index - table[1]];
        Elf64_Sym *symbol = (link | 1) == (hash | 1) ? symbol_if_named(object, index, name) : NULL;
        if (symbol || (link & 1))
            return symbol;
    }
    return NULL;
}

static Elf64_Sym *find_by_old_hash(const struct link_map *object, const u32 *table,
                                   const char *name)
{
    u32 hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (u8)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const u32 *buckets = table + 2, *chains = buckets + table[0];
    Elf64_Sym *symbol = NULL;
    for (u32 index = table[0] ? buckets[hash % table[0]] : 0; index && !symbol;
         index = chains[index])
        symbol = symbol_if_named(object, index, name);
    return symbol;
}

Elf64_Sym *object_function(const struct link_map *object, const char *name)
{
    const u32 *table = object_table(object, DT_GNU_HASH);
    if (table)
        return find_by_gnu_hash(object, table, name);
    table = object_table(object, DT_HASH);
    return table ? find_by_old_hash(object, table, name) : NULL;
}

const struct link_map *objects_find(const struct link_map *object, const char *name)
{
    while (object && !object_function(object, name))
        object = object->l_next;
    return object;
}

void *objects_address(const struct link_map *object, const char *name)
{
    for (; object; object = object->l_next) {
        const Elf64_Sym *symbol = object_function(object, name);
        if (symbol)
            return (void *)(object->l_addr + symbol->st_value);
    }
    return NULL;
}
