/* What the walker leaves on its CPU for a reader, and how either writes it in place of a sample. */
#pragma once

#include "gate.h"

#include "capture/bpf/walker_settings.h"
#include "runtime/interpreter/reading.h"
#include "walk_state.h"

SETTINGS(struct walker_settings);

#define NO_ROOM (-28) /* ENOSPC */

struct cpu_state {
    u64 next_miss, next_long_walk;
    u64 sp, global_register; /* of the sample */
    u32 setup_key;
    u32 size; /* of the walk's result, with what follows it */
    struct walk_state walk;
};

/* A map that has a value for each CPU cannot have one so large. The kernel never nests these. */
MAP(cpus, ARRAY, u32, struct cpu_state, 1, 0);
MAP(reader_setups, HASH, u32, struct reader_setup, 1, BPF_F_NO_PREALLOC);

static ALWAYS_INLINE bool is_miss(const struct kernel_walk *walk)
{
    return walk->outcome > KERNEL_WALKED_TOO_DEEP;
}

static ALWAYS_INLINE enum walk_output_kind output_of_walk(const struct kernel_walk *walk)
{
    return walk->event == settings.switch_event ? OUTPUT_OF_SWITCHES : OUTPUT_OF_WALKS;
}

/* With NO_ROOM, the ring has counted a lost sample, so no more of that one may be written. */
static ALWAYS_INLINE long write_output(void *context, enum walk_output_kind kind, void *walk,
                                       u32 size)
{
    return bpf_perf_event_output(context, &outputs,
                                 bpf_get_smp_processor_id() * WALK_OUTPUT_KINDS + kind, walk, size);
}

/* Returns whether the kernel is to write its own sample. */
static ALWAYS_INLINE int write_walk(void *context, enum walk_output_kind kind, void *walk, u32 size)
{
    long failure = write_output(context, kind, walk, size);
    return failure && failure != NO_ROOM ? WRITE_OWN_SAMPLE : DROP_OWN_SAMPLE;
}

/* For a walk that no reader adds to. */
static ALWAYS_INLINE int write_native_walk(void *context, struct cpu_state *cpu)
{
    struct kernel_walk *result = &cpu->walk.result;
    u64 size = cpu->size;
    WALK_OPAQUE(size);
    return is_miss(result) || size > settings.largest_walk ||
                   size > sizeof(*result) + sizeof(cpu->walk.frames)
               ? WRITE_OWN_SAMPLE
               : write_walk(context, output_of_walk(result), result, (u32)size);
}
