/* What ferv tells bpf/walker.bpf.c before it is loaded. */
#pragma once

#include "unwind/kernel/table_format.h"

#define WALKER_OUTPUTS_A_CPU 2

struct walker_settings {
    struct walk_arch arch;
    u32 second_output_event; /* the event whose walks go to a CPU's second output, or none's number
                              */
    u32 largest_walk;        /* in bytes: a small ring would lose a larger one, and not a copy */
    bool finds_user_registers; /* also of a sample in the kernel, which takes a kernel with BTF */
};
