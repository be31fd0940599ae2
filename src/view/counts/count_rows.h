/* A line for each count. */
#pragma once

#include "view/counts/count_style.h"

void count_rows_print(const struct count_printer *printer);
/* The end of the heading of intervals, from the counts' column on. */
void count_rows_print_heading(const struct count_printer *printer);
