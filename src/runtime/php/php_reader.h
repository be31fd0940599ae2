/* Reads PHP's frames, in the kernel or in ferv. See runtime/interpreter/reading.h. */
#pragma once

#include "runtime/interpreter/reading.h"

static ALWAYS_INLINE bool php_seek(UNUSED struct reading *reading, UNUSED const void *setup)
{
    return false;
}

static ALWAYS_INLINE bool php_step(UNUSED struct reading *reading, UNUSED const void *setup)
{
    return false;
}

static ALWAYS_INLINE void php_describe(UNUSED struct reading *reading, UNUSED const void *setup,
                                       UNUSED const struct raw_frame *frame,
                                       UNUSED struct read_function *function)
{
}

static ALWAYS_INLINE u32 php_locate(UNUSED struct reading *reading, UNUSED const void *setup,
                                    UNUSED const struct raw_frame *frame,
                                    UNUSED const struct read_function *function)
{
    return 0;
}
