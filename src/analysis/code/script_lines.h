/* The cost of each line of a script's function: its own, and with all that it calls. */
#pragma once

#include "analysis/code/annotation.h"

/* Fills in the lines and their weights. `places` gives each event's first column. */
void script_lines_weigh(struct annotation *annotation, const struct annotator *annotator,
                        const u32 *places);
