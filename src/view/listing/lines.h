/* The source alone. A line that calls inlined code is charged for it, and that code follows. */
#pragma once

#include "view/listing/rows.h"

void listing_add_lines(struct listing *listing);
