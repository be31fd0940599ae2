#include <capstone/capstone.h>
#include <stdio.h>

#include "arch/listing.h"
#include "base/alloc.h"
#include "base/cursor.h"
#include "base/library.h"

#define INSTRUCTION_SIZE 4

struct arm64_disassembler {
    struct disassembler base;
    void *library;
    csh handle;
    __typeof__(&cs_disasm_iter) next;
    cs_insn *decoded;
};

/* Capstone 4 predates the atomics of ARMv8.1, which are where contended code spends its time. */
static bool list_atomic(u32 word, struct listed_instruction *listed)
{
    static const char *const operations[] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                             "ldsmin", "ldumax", "ldumin", "swp"};
    bool is_cas = (word & 0x3fa07c00) == 0x08a07c00;
    unsigned operation = word >> 12 & 0xf, size = word >> 30;
    if (!is_cas && ((word & 0x3f200c00) != 0x38200000 || operation >= ARRAY_SIZE(operations)))
        return false;
    char width = size == 3 ? 'x' : 'w';
    snprintf(listed->text, sizeof(listed->text), "%s%s%s%s %c%u, %c%u, [x%u]",
             is_cas ? "cas" : operations[operation], word >> (is_cas ? 22 : 23) & 1 ? "a" : "",
             word >> (is_cas ? 15 : 22) & 1 ? "l" : "",
             size > 1 ? ""
             : size   ? "h"
                      : "b",
             width, word >> 16 & 31, width, word & 31, word >> 5 & 31);
    return listed->loads = true;
}

static const char *hint_name(u32 word)
{
    static const struct {
        u32 word;
        const char *name;
    } hints[] = {{0xd503233f, "paciasp"},  {0xd50323bf, "autiasp"},   {0xd503237f, "pacibsp"},
                 {0xd50323ff, "autibsp"},  {0xd50320ff, "xpaclri"},   {0xd503245f, "bti    c"},
                 {0xd503249f, "bti    j"}, {0xd50324df, "bti    jc"}, {0xd65f0bff, "retaa"},
                 {0, "udf    #0"}};
    array_each (hint, hints)
        if (hint->word == word)
            return hint->name;
    return NULL;
}

static void list(struct disassembler *self, const u8 *code, size_t size, u64 address,
                 struct listed_instruction *listed)
{
    const struct arm64_disassembler *arm64 = (struct arm64_disassembler *)self;
    *listed = (struct listed_instruction){.instruction.size = 1};
    if (!arch_arm64.decode(code, size, address, &listed->instruction)) {
        snprintf(listed->text, sizeof(listed->text), ".byte  0x%02x", *code);
        return;
    }
    u32 word = load_u32(code, false);
    if (hint_name(word)) {
        snprintf(listed->text, sizeof(listed->text), "%s", hint_name(word));
    } else if (arm64->next(arm64->handle, &code, &size, &address, arm64->decoded)) {
        const char *mnemonic = arm64->decoded->mnemonic;
        char *operands = arm64->decoded->op_str, *target = strrchr(operands, '#');
        if (listed->instruction.target && target)
            sprintf(target, "%llx", (unsigned long long)listed->instruction.target);
        snprintf(listed->text, sizeof(listed->text), *operands ? "%-6.20s %.80s" : "%.20s%.80s",
                 mnemonic, operands);
        listed->loads = strncmp(mnemonic, "ld", 2) == 0;
        listed->divides = strstr(mnemonic, "div") || strstr(mnemonic, "sqrt");
    } else if (!list_atomic(word, listed)) {
        snprintf(listed->text, sizeof(listed->text), ".inst  0x%08x", word);
    }
}

static void destroy(struct disassembler *self)
{
    struct arm64_disassembler *arm64 = (struct arm64_disassembler *)self;
    LIBRARY_FUNCTION(arm64->library, cs_free)(arm64->decoded, 1);
    LIBRARY_FUNCTION(arm64->library, cs_close)(&arm64->handle);
    free(arm64);
}

struct disassembler *arm64_disassembler_create(UNUSED bool intel_syntax)
{
    AUTO_FREE char *name = xasprintf("libcapstone.so.%d", CS_API_MAJOR);
    struct arm64_disassembler arm64 = {.base = {list, destroy}, .library = library_load(name)};
    /* The second architecture, which version 6 renames. */
    if (!arm64.library || LIBRARY_FUNCTION(arm64.library, cs_open)(
                              (cs_arch)1, CS_MODE_LITTLE_ENDIAN, &arm64.handle) != CS_ERR_OK)
        return NULL;
    arm64.next = LIBRARY_FUNCTION(arm64.library, cs_disasm_iter);
    arm64.decoded = LIBRARY_FUNCTION(arm64.library, cs_malloc)(arm64.handle);
    return xclone(&arm64, sizeof(arm64));
}
