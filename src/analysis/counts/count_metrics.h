/* The figure beside each count: a ratio to an event that was counted with it, or else a rate. */
#pragma once

#include "analysis/counts/count_table.h"

void count_metrics_derive(struct count_table *table, bool is_unscaled);
