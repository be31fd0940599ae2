/*
 * The name provider: what a module asks for names, lines and code. An ELF file, a JIT map, the
 * kernel's symbols and a recording's own tables each are one.
 *
 * Places are module offsets: file offsets in an ELF file, plain addresses in the kernel and in
 * JIT code. Strings live as long as the provider.
 */
#pragma once

#include "binary/symtab.h"

/* This plus an address in a file's own numbering asks for the variable there. */
#define OFFSET_OF_DATA BIT(62)

/* One level of the source behind an instruction. */
struct source_frame {
    const char *function; /* of an inlined call; NULL in the last frame, which is the symbol's */
    const char *file;     /* NULL if unknown */
    u32 line;
};

/* Innermost first. */
typedef VEC(struct source_frame) source_frames;

struct name_provider;

struct name_provider_ops {
    bool (*symbol)(struct name_provider *self, u64 offset, u64 time, struct symbol *symbol);
    /* Appends nothing where there is no debug information. May be NULL. */
    void (*source)(struct name_provider *self, u64 offset, u64 time, source_frames *frames);
    /* Copies the function's code, if all of it is at hand. May be NULL. */
    bool (*code)(struct name_provider *self, const struct symbol *symbol, u8 *bytes);
    void (*destroy)(struct name_provider *self);
};

/* Where a part of a file lies in its own addresses, which its code and its debuggers use. */
struct segment {
    u64 offset, size, address;
};

/* The first member of each kind of provider. */
struct name_provider {
    const struct name_provider_ops *ops;
    VEC(struct segment) segments; /* none where offsets are addresses */
};

static inline u64 provider_address_of(const struct name_provider *names, u64 offset)
{
    vec_each (segment, &names->segments)
        if (offset - segment->offset < segment->size)
            return offset - segment->offset + segment->address;
    return offset;
}

static inline bool provider_offset_of(const struct name_provider *names, u64 address, u64 *offset)
{
    vec_each (segment, &names->segments) {
        *offset = address - segment->address + segment->offset;
        if (address - segment->address < segment->size)
            return true;
    }
    *offset = address;
    return !names->segments.count;
}

/* A `symbol` operation for a provider that keeps a table. */
static inline bool provider_find_in(const struct symtab *table, u64 offset, u64 time,
                                    struct symbol *symbol)
{
    const struct symbol *found = symtab_find(table, offset, time);
    if (found)
        *symbol = *found;
    return found != NULL;
}
