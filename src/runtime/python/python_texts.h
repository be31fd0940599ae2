/* CPython's strings, read from outside the kernel. They are cut as a reader cuts them. */
#pragma once

#include "runtime/interpreter/interpreter.h"

/* Appends it in UTF-8. */
bool python_read_text(const struct interpreted_process *process, u64 object, buffer *text);
bool python_is_text(const struct interpreted_process *process, u64 object, const char *wanted);
