/* A flame graph, with the root at the top. Only boxes of a column or more are worked out. */
#pragma once

#include "view/tui/view.h"

struct view *flame_view_create(struct thread_zoom zoom);
