/* One instruction as text, for people. */
#pragma once

#include "arch/arch.h"

struct listed_instruction {
    struct instruction instruction;
    bool loads, divides;
    char text[128];
};

/* Something to disassemble with. Bytes that are no instruction are listed as data. */
struct disassembler {
    void (*list)(struct disassembler *self, const u8 *code, size_t size, u64 address,
                 struct listed_instruction *listed);
    void (*destroy)(struct disassembler *self);
};

/* NULL if the library that it needs is not installed. Only x86 has two syntaxes. */
struct disassembler *disassembler_create(const struct arch *arch, bool intel_syntax);
struct disassembler *x86_64_disassembler_create(bool intel_syntax);
struct disassembler *arm64_disassembler_create(bool intel_syntax);
