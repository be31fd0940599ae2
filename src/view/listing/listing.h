/* An annotation as rows, which the text, the terminal and the page all show. */
#pragma once

#include "view/listing/rows.h"

/* Makes the rows that the style asks for. All that it is given must outlive it. */
void listing_init(struct listing *listing, const struct annotation *annotation,
                  const struct listing_style *style, struct source_files *sources);
void listing_deinit(struct listing *listing);
