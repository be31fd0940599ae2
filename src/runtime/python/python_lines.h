/* CPython's tables from instructions to lines, in their three formats. */
#pragma once

#include "base/cursor.h"
#include "runtime/interpreter/interpreter.h"

/* Appends rows, with line 0 for code that has none. Returns how many instructions they cover. */
u64 python_decode_lines(unsigned minor, struct cursor *table, u32 first_line, line_rows *rows);
bool python_read_lines(const struct interpreted_process *process,
                       const struct read_function *function, struct function_texts texts,
                       line_rows *rows);
