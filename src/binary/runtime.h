/*
 * The runtime interface: what a language adds to the names and frames of native code. Each runtime
 * is a folder under runtime/ and a row in runtime/runtimes.c. Addresses are as the ELF file has
 * them.
 */
#pragma once

#include "binary/dwarf/fde_index.h"
#include "binary/provider.h"

struct rule;
struct walk;

/* The first member of what a runtime knows of one binary. It lasts as long as the file is open. */
struct runtime_code {
    const struct runtime *runtime;
};

struct runtime {
    /* NULL unless the binary has code of this runtime. */
    struct runtime_code *(*detect)(struct elf_file *file);
    void (*destroy)(struct runtime_code *code);

    /* Names, for code that the symbol table or DWARF does not describe. */
    bool (*function)(const struct runtime_code *code, u64 address, struct symbol *symbol);
    bool (*source)(const struct runtime_code *code, u64 address, struct source_frame *frame);
    struct address_range (*extent)(const struct runtime_code *code); /* of all that it names */
    const char *if_stripped; /* why other code in a stripped file has no name, and the remedy */

    /* Frames; see unwind/walk_state.h. Its rule is asked for before the compiler's CFI. */
    bool (*rule)(const struct runtime_code *code, const struct arch *arch, u64 address,
                 struct rule *rule);
    /* At each frame that has such a rule, it may add all the frames up to the root. */
    bool (*finish_walk)(struct walk *walk, const struct rule *rule);
    /* Sets the caller's sp and return address, where its rule is RULE_OF_RUNTIME. */
    bool (*find_caller)(struct walk *walk);
    bool links_stacks; /* at a RULE_OF_RUNTIME, the frame pointer leads to the other stack */
    bool plants_roots; /* a stack's first return address may follow no call */
};
