/* Kernel symbols for a recording that carries none: the user's copy, perf's, or this kernel's own.
 */
#pragma once

#include "binary/elf/debug_search.h"
#include "binary/kernel/kallsyms.h"
#include "formats/recording.h"
#include "machine/machine.h"

struct symbol_list {
    struct kallsyms symbols;
    bool tried;
};

struct kernel_names {
    const struct machine *machine;
    const struct recording *recording;
    const struct debug_search *search;
    const char *given_path; /* from --kallsyms, or NULL */
    struct symbol_list copy, live;
};

void kernel_names_init(struct kernel_names *names, const struct machine *machine,
                       const struct recording *recording, const struct debug_search *search,
                       const char *given_path);
void kernel_names_deinit(struct kernel_names *names);

/* Sets the module's names, or its problem. */
void kernel_names_load(struct kernel_names *names, struct module *module);
