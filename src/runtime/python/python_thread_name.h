/* Finds a thread's name, in the attributes of the threading.Thread that started it. */
#pragma once

#include "runtime/interpreter/interpreter.h"

bool python_name_thread(const struct interpreted_process *process, const struct read_stack *stack,
                        buffer *name);
