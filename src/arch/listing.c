#include "arch/listing.h"

static const struct {
    const struct arch *arch;
    struct disassembler *(*create)(bool intel_syntax);
} disassemblers[] = {{&arch_x86_64, x86_64_disassembler_create},
                     {&arch_arm64, arm64_disassembler_create}};

struct disassembler *disassembler_create(const struct arch *arch, bool intel_syntax)
{
    array_each (row, disassemblers)
        if (row->arch == arch)
            return row->create(intel_syntax);
    return NULL;
}
