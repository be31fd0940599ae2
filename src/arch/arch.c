#include "arch/arch.h"

#include "base/text.h"

static const struct arch *const architectures[] = {&arch_x86_64, &arch_arm64};

const struct arch *arch_by_name(const char *name)
{
    array_each (arch, architectures)
        if (name && text_equal((*arch)->name, name))
            return *arch;
    return NULL;
}

const struct arch *arch_by_elf_machine(u16 machine)
{
    array_each (arch, architectures)
        if ((*arch)->elf_machine == machine)
            return *arch;
    return NULL;
}

const struct arch *arch_by_sample_mask(u64 mask)
{
    array_each (arch, architectures)
        if (mask && __builtin_clzll(mask) == __builtin_clzll((*arch)->sample_mask))
            return *arch;
    return NULL;
}
