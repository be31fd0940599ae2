/* CPython's interpreter. */
#pragma once

#include "runtime/interpreter/interpreter.h"
#include "runtime/python/python_layout.h"

extern const struct interpreter interpreter_python;

/* Sets its sizes from its layout. Fails if an object is too large to be read. */
bool python_setup_measure(struct python_setup *setup);
