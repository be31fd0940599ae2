/* Go: names and frame sizes from its own table, and stacks that cross from one to another. */
#pragma once

#include "binary/runtime.h"

extern const struct runtime runtime_go;
