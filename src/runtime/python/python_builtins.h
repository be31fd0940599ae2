/* Names the interpreter's C functions as scripts do, from the tables that it registers them with.
 */
#pragma once

#include "base/arena.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/python/python_layout.h"

/* Fills `code->builtins`, whose names go to `names`. */
void python_find_builtins(struct image *image, const struct python_layout *layout,
                          struct interpreter_code *code, struct arena *names);
