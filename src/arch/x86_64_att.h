/* Zydis's AT&T syntax has mnemonics that no assembler takes. These are the ones that people know.
 */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>

#define ATT_MNEMONIC_SIZE 32

/* False if Zydis's own will do. */
bool att_mnemonic(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands,
                  char name[ATT_MNEMONIC_SIZE]);
