/* Ruby's interpreter. */
#pragma once

#include "runtime/interpreter/interpreter.h"

extern const struct interpreter interpreter_ruby;
