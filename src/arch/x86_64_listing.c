#include <Zydis/Zydis.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/listing.h"
#include "arch/x86_64.h"
#include "arch/x86_64_att.h"
#include "base/alloc.h"
#include "base/text.h"

#define FWAIT 0x9b
#define OPERAND_COLUMN 7

struct x86_disassembler {
    struct disassembler base;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
};

static bool reads_memory(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands)
{
    for (size_t i = 0; i < info->operand_count_visible; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
            (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ))
            return info->mnemonic != ZYDIS_MNEMONIC_NOP;
    return false;
}

/* Zydis names some conditions otherwise than compilers and objdump do. */
static void rename_condition(char *text)
{
    static const char *const stems[] = {"j", "set", "cmov"};
    static const char *const names[][2] = {{"z ", "e "},   {"nz ", "ne "}, {"nb ", "ae "},
                                           {"nbe ", "a "}, {"nl ", "ge "}, {"nle ", "g "}};
    array_each (stem, stems) {
        char *condition = text + strlen(*stem);
        array_each (name, names) {
            if (!text_starts(text, *stem) || !text_starts(condition, (*name)[0]))
                continue;
            const char *rest = condition + strlen((*name)[0]);
            memmove(mempcpy(condition, (*name)[1], strlen((*name)[1])), rest, strlen(rest) + 1);
            return;
        }
    }
}

/* Lines the operands up, and gives a jump's or call's as objdump does. */
static void tidy_text(struct listed_instruction *listed, const char *text,
                      const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
                      bool is_att)
{
    const char *word = strstr(text, ZydisMnemonicGetString(info->mnemonic));
    word = word ? word : text;
    const char *rest = word + strcspn(word, " ");
    char name[ATT_MNEMONIC_SIZE] = "", target[sizeof("ffffffffffffffff")];
    bool is_renamed = is_att && att_mnemonic(info, operands, name);
    char *at = mempcpy(listed->text, text, (size_t)((is_renamed ? word : rest) - text));
    at = stpcpy(at, is_renamed ? name : "");
    if (!listed->instruction.target && (!*rest || info->mnemonic == ZYDIS_MNEMONIC_NOP))
        return;
    do
        *at++ = ' ';
    while (at < listed->text + OPERAND_COLUMN);
    bool is_branch = info->mnemonic == ZYDIS_MNEMONIC_JMP || info->mnemonic == ZYDIS_MNEMONIC_CALL;
    if (listed->instruction.target)
        snprintf(target, sizeof(target), "%" PRIx64, listed->instruction.target);
    else if (is_att && is_branch && operands->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        *at++ = '*';
    memccpy(at, listed->instruction.target ? target : rest + 1, 0,
            (size_t)(listed->text + sizeof(listed->text) - 1 - at));
}

static void list(struct disassembler *self, const u8 *code, size_t size, u64 address,
                 struct listed_instruction *listed)
{
    const struct x86_disassembler *x86 = (struct x86_disassembler *)self;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[sizeof(listed->text) - ATT_MNEMONIC_SIZE];
    *listed = (struct listed_instruction){.instruction.size = 1};
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&x86->decoder, code, size, &info, operands)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&x86->formatter, &info, operands,
                                                      info.operand_count_visible, text,
                                                      sizeof(text), address, NULL))) {
        snprintf(listed->text, sizeof(listed->text), ".byte  0x%02x", *code);
        return;
    }
    /* Assemblers count a wait and the x87 instruction after it as one, such as fstcw. */
    if (*code == FWAIT && size > 2 && (code[1] & 0xf8) == 0xd8) {
        list(self, code + 1, size - 1, address + 1, listed);
        listed->instruction.size++;
        if (strncmp(listed->text, "fn", 2) == 0)
            memmove(listed->text + 1, listed->text + 2, strlen(listed->text + 1));
        return;
    }
    const char *mnemonic = ZydisMnemonicGetString(info.mnemonic);
    listed->instruction = x86_64_instruction_of(&info, operands, address);
    listed->loads = reads_memory(&info, operands);
    listed->divides = strstr(mnemonic, "div") || strstr(mnemonic, "sqrt");
    rename_condition(text);
    tidy_text(listed, text, &info, operands, x86->formatter.style == ZYDIS_FORMATTER_STYLE_ATT);
}

static void destroy(struct disassembler *self)
{
    free(self);
}

struct disassembler *x86_64_disassembler_create(bool intel_syntax)
{
    static const ZydisFormatterProperty turned_off[] = {
        ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING};
    struct x86_disassembler *x86 = xzalloc(1, sizeof(*x86));
    x86->base = (struct disassembler){list, destroy};
    ZydisDecoderInit(&x86->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&x86->formatter,
                       intel_syntax ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    array_each (property, turned_off)
        ZydisFormatterSetProperty(&x86->formatter, *property, 0);
    ZydisFormatterSetProperty(&x86->formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, 1);
    ZydisFormatterSetProperty(&x86->formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, intel_syntax);
    return &x86->base;
}
