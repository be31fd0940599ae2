/* The table of functions. Zooms and filters only hide rows, so shares are always of all. */
#pragma once

#include "view/tui/view.h"

struct view *functions_view_create(struct browser *browser);
