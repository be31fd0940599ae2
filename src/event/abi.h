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
 * How the walk of a user stack ended. ferv keeps it in bits 8 to 11 of a sample's `misc`, which
 * the kernel and perf leave unused. The values are part of the file format.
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
    WALK_END_COUNT,
};

#define MISC_WALK_SHIFT 8
#define MISC_WALK_MASK (0xf << MISC_WALK_SHIFT)

static inline bool walk_is_cut(enum walk_end end)
{
    return end > WALK_COMPLETED;
}
