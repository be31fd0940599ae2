/* What the x86-64 descriptor shares with its disassembler. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

struct instruction x86_64_instruction_of(const ZydisDecodedInstruction *info,
                                         const ZydisDecodedOperand *operands, u64 address);
