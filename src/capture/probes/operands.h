/* From a marker's operands, which are in the assembler's syntax, to values that a probe fetches. */
#pragma once

#include "capture/probes/site.h"

struct operand_setting {
    u16 elf_machine;
    /* Where a variable lies in memory, counted from where the site's file would start there. */
    bool (*find_variable)(void *context, const char *name, u64 *distance);
    void *context;
};

/* Appends arg1, arg2 and so on. One that the kernel has no way to read gets no fetch. */
void operands_translate(const struct operand_setting *setting, const char *operands,
                        struct probe_site *site);
