#include "arch/x86_64_att.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static const char *integer_suffix(u16 bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : "q";
}

static bool has_vector(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands)
{
    for (size_t i = 0; i < info->operand_count_visible; i++) {
        ZydisRegisterClass kind = operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER
                                      ? ZydisRegisterGetClass(operands[i].reg.value)
                                      : ZYDIS_REGCLASS_INVALID;
        if (kind == ZYDIS_REGCLASS_MMX || kind == ZYDIS_REGCLASS_XMM ||
            kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM)
            return true;
    }
    return false;
}

static const char *x87_suffix(const char *plain, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return "";
    if (text_starts(plain, "fi"))
        return operand->size == 16 ? "s" : operand->size == 32 ? "l" : "ll";
    return operand->size == 32 ? "s" : operand->size == 64 ? "l" : operand->size == 80 ? "t" : "";
}

/* AT&T has always swapped the names of the plain and reversed forms that write to st(i). */
static const char *x87_name(const ZydisDecodedInstruction *info, const char *plain)
{
    static const char *const pairs[][2] = {
        {"fsub", "fsubr"}, {"fsubp", "fsubrp"}, {"fdiv", "fdivr"}, {"fdivp", "fdivrp"}};
    if (info->raw.modrm.mod == 3 && (info->opcode == 0xdc || info->opcode == 0xde))
        array_each (pair, pairs)
            for (int side = 0; side < 2; side++)
                if (text_equal(plain, (*pair)[side]))
                    return (*pair)[!side];
    return plain;
}

static bool spell(char *name, const char *stem, const char *first, const char *second)
{
    snprintf(name, ATT_MNEMONIC_SIZE, "%s%s%s", stem, first, second);
    return true;
}

bool att_mnemonic(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
                  char name[ATT_MNEMONIC_SIZE])
{
    static const char *const renamed[][2] = {{"cbw", "cbtw"}, {"cwde", "cwtl"}, {"cdqe", "cltq"},
                                             {"cwd", "cwtd"}, {"cdq", "cltd"},  {"cqo", "cqto"}};
    const char *plain = ZydisMnemonicGetString(info->mnemonic);
    array_each (pair, renamed)
        if (text_equal(plain, (*pair)[0]))
            return spell(name, (*pair)[1], "", "");
    if (info->mnemonic == ZYDIS_MNEMONIC_MOVZX || text_starts(plain, "movsx"))
        return spell(name, info->mnemonic == ZYDIS_MNEMONIC_MOVZX ? "movz" : "movs",
                     integer_suffix(operands[1].size), integer_suffix(operands[0].size));
    if (info->mnemonic == ZYDIS_MNEMONIC_MOV && info->raw.imm[0].size == 64)
        return spell(name, "movabs", "", "");
    if (info->meta.category == ZYDIS_CATEGORY_X87_ALU)
        return spell(name, x87_name(info, plain),
                     info->operand_count_visible ? x87_suffix(plain, operands) : "", "");
    const ZydisDecodedOperand *last = &operands[MAX(info->operand_count_visible, 1) - 1];
    bool is_arithmetic =
        info->meta.category == ZYDIS_CATEGORY_BINARY || info->mnemonic == ZYDIS_MNEMONIC_NOT;
    if (((is_arithmetic && info->operand_count_visible == 1) || strstr(plain, "si2")) &&
        last->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return spell(name, plain, integer_suffix(last->size), "");
    return (has_vector(info, operands) || strstr(plain, "2si")) && spell(name, plain, "", "");
}
