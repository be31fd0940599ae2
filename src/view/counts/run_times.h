/* The times under a table of counts. */
#pragma once

#include "view/counts/count_style.h"

void run_times_print(struct out *out, const struct count_style *style,
                     const struct count_table *table);
