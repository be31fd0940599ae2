/* The names of system calls' flags and constants, on the machine that ferv runs on. */
#pragma once

#include "base/buffer.h"

/* `type` is a letter from arch/syscalls.h. Returns false, having added nothing, if it has no names.
 */
bool syscall_flags_put(buffer *line, char type, u64 value);

/* "ENOENT", also for the kernel's own codes. NULL if unknown. */
const char *errno_name(int number);
