/* A script's function: its source, each line with its own cost and its total. */
#pragma once

#include "view/listing/rows.h"

/* A row's `instruction` is the number of its line. */
void listing_add_script(struct listing *listing);
