/* The kernel's perf ABI, with the parts that the build machine's headers may be too old for. */
#pragma once

#include <linux/perf_event.h>

#include "base/util.h"

/* The largest attr that perf 6.1 reads. */
#define ATTR_SIZE_WRITTEN 128
#define RECORD_MAX_SIZE 65535
#define USER_STACK_MAX_SIZE 65528

#define RECORD_CALLCHAIN_DEFERRED 22
#define RECORD_LAST_KERNEL_TYPE RECORD_CALLCHAIN_DEFERRED
#define CONTEXT_USER_DEFERRED ((u64)-640)
#define READ_FORMAT_LOST BIT(4)
#define BRANCH_SAMPLE_COUNTERS BIT(19)

/* On a hybrid machine, the top half of a generic event's config is the type of its PMU. */
#define CONFIG_PMU_SHIFT 32
#define CONFIG_EVENT_MASK UINT64_C(0xffffffff)

/*
 * How the walk of a user stack ended. ferv keeps it in a sample's `misc`, in bits that the kernel
 * and perf leave unused: its family in 8 to 11, and in 3 to 7 which finer reason it is, counted
 * from WALK_CUT_UNKNOWN. The values are part of the file format.
 */
enum walk_end {
    WALK_NOT_DONE,  /* no stack, or one that the kernel or the CPU gave */
    WALK_WHOLE,     /* reached the root within the sample's copy of the stack */
    WALK_COMPLETED, /* reached it with the help of the live process */
    WALK_CUT_STACK, /* the copy ended and there was no process to ask */
    WALK_CUT_LATE,  /* the copy ended and the process had moved on */
    WALK_CUT_NO_RULE,
    WALK_CUT_BAD_FRAME,
    WALK_CUT_DEPTH,
    WALK_CUT_UNSUPPORTED,
    WALK_CUT_PRECISE, /* its address is from before the interrupt, and fits no stack found there */
    WALK_CUT_BACKLOG, /* the recorder gave up the copy to keep the sample */
    WALK_CUT_UNKNOWN, /* stands for any reason of a later version, and is never written */

    /* Finer reasons, of the family WALK_CUT_LATE. */
    WALK_CUT_HOLE,        /* the copy stopped short, at a page that was not in memory */
    WALK_CUT_OTHER_STACK, /* the callers lie on another stack than the one that was copied */
    WALK_CUT_CHANGING,    /* they were read, but are known to change faster than that is done */
    /* Of WALK_CUT_NO_RULE. */
    WALK_CUT_JIT,     /* JIT code that keeps no frame pointer */
    WALK_CUT_NO_FILE, /* the module's file could not be read */
    WALK_CUT_NO_CODE, /* no code is known to be mapped there */
    /* Of WALK_CUT_BAD_FRAME. */
    WALK_CUT_NO_REGISTER, /* the tables need a register that the sample lacks */
    /* Of WALK_CUT_NO_RULE again. */
    WALK_CUT_NOT_ELF,
    /* Of WALK_CUT_LATE again. */
    WALK_CUT_REMAPPED, /* the kernel went by the tables of code that was no longer there */
    /* Of WALK_CUT_NO_RULE again. */
    WALK_CUT_IN_HEAP,  /* a virtual thread has left its outer frames there */
    WALK_CUT_VM_ENDED, /* its process had, before its virtual machine's tables were read */
    WALK_END_COUNT,
};

#define MISC_WALK_SHIFT 8
#define MISC_WALK_MASK (0xf << MISC_WALK_SHIFT)
#define MISC_FINER_SHIFT 3
#define MISC_FINER_MASK (0x1f << MISC_FINER_SHIFT)

static inline bool walk_is_cut(enum walk_end end)
{
    return end > WALK_COMPLETED;
}

/* What a reader who does not know the finer reasons takes it for. */
static inline enum walk_end walk_family(enum walk_end end)
{
    switch (end) {
    case WALK_CUT_HOLE:
    case WALK_CUT_OTHER_STACK:
    case WALK_CUT_CHANGING:
    case WALK_CUT_REMAPPED:
        return WALK_CUT_LATE;
    case WALK_CUT_JIT:
    case WALK_CUT_NO_FILE:
    case WALK_CUT_NO_CODE:
    case WALK_CUT_NOT_ELF:
    case WALK_CUT_IN_HEAP:
    case WALK_CUT_VM_ENDED:
        return WALK_CUT_NO_RULE;
    case WALK_CUT_NO_REGISTER:
        return WALK_CUT_BAD_FRAME;
    default:
        return end;
    }
}

static inline unsigned misc_of_walk(enum walk_end end)
{
    unsigned finer = end > WALK_CUT_UNKNOWN ? end - WALK_CUT_UNKNOWN : 0;
    return walk_family(end) << MISC_WALK_SHIFT | finer << MISC_FINER_SHIFT;
}

static inline enum walk_end walk_of_misc(unsigned misc)
{
    unsigned family = MIN((misc & MISC_WALK_MASK) >> MISC_WALK_SHIFT, WALK_CUT_UNKNOWN);
    unsigned finer = WALK_CUT_UNKNOWN + ((misc & MISC_FINER_MASK) >> MISC_FINER_SHIFT);
    return finer < WALK_END_COUNT && walk_family(finer) == family ? finer : family;
}
