/* Decodes the table that gives the line of each position in a function. */
#pragma once

#include "runtime/interpreter/interpreter.h"

bool ruby_read_lines(const struct interpreted_process *process,
                     const struct read_function *function, struct function_texts texts,
                     line_rows *rows);
