/* What ferv tells bpf/walker.bpf.c before it is loaded. */
#pragma once

#include "unwind/kernel/table_format.h"

/*
 * The events that carry the walker's records on each CPU. The kernel has made a sample's call chain
 * by the time that the walker runs, in a buffer that any other chain would be made in too. So a
 * miss, after which that sample is written, must go through an event that takes none.
 */
enum walk_output_kind {
    OUTPUT_OF_MISSES,
    OUTPUT_OF_WALKS,
    OUTPUT_OF_COPIES,   /* an interpreted stack with a copy of the native one, which was missed */
    OUTPUT_OF_SWITCHES, /* their walks, where they have a ring of their own */
    WALK_OUTPUT_KINDS,
};

struct walker_settings {
    struct walk_arch arch;
    u32 switch_event;          /* that of OUTPUT_OF_SWITCHES, or the number of none */
    u32 largest_walk;          /* in bytes: a small ring would lose a larger one, and not a copy */
    bool finds_user_registers; /* also of a sample in the kernel, which takes a kernel with BTF */
};
