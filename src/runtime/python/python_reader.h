/* Reads CPython's frames, in the kernel or in ferv. See runtime/interpreter/reading.h. */
#pragma once

#include "runtime/interpreter/reading.h"

static ALWAYS_INLINE bool python_seek(UNUSED struct reading *reading, UNUSED const void *setup)
{
    return false;
}

static ALWAYS_INLINE bool python_step(UNUSED struct reading *reading, UNUSED const void *setup)
{
    return false;
}

static ALWAYS_INLINE void python_describe(UNUSED struct reading *reading, UNUSED const void *setup,
                                          UNUSED const struct raw_frame *frame,
                                          UNUSED struct read_function *function)
{
}

static ALWAYS_INLINE u32 python_locate(UNUSED struct reading *reading, UNUSED const void *setup,
                                       UNUSED const struct raw_frame *frame,
                                       UNUSED const struct read_function *function)
{
    return 0;
}
