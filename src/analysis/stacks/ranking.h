/* The figures of a report's rows, and the order that they give. */
#pragma once

#include "analysis/stacks/report.h"

/* 0 for a row that is NULL. */
u64 row_figure(const struct report_row *row, enum figure figure);

/* Fills `ranked`. */
void report_rank(struct report *report);
