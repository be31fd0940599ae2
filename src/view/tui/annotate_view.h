/* One function's source and instructions. It opens on the hottest line. */
#pragma once

#include "view/tui/view.h"

/* Opens the view, if the first site can be annotated. */
struct error *annotation_view_open(struct browser *browser, const site_list *sites) MUST_CHECK;
/* Opens the view on a function, or tells the user why not. */
void browser_annotate(struct browser *browser, u32 function);
