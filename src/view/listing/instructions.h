/* The instructions in order, with their jumps, their loops and the source that they come from. */
#pragma once

#include "view/listing/rows.h"

void listing_add_instructions(struct listing *listing);
