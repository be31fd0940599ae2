/* The layouts of each version of CPython, as scripts/layouts/print gives them. */
#pragma once

#include "runtime/python/python_layout.h"

struct python_release {
    struct python_layout layout;
    struct python_offsets in_table; /* where `_Py_DebugOffsets` has each offset, or 0 */
};

/* NULL if it is unknown. */
const struct python_release *python_release_find(unsigned minor, bool is_free_threaded);
