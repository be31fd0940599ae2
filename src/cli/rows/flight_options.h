/* The options that make `record` a flight recorder. */
#pragma once

#include "cli/options.h"
#include "pipeline/live/request.h"

extern const struct option flight_options[]; /* for a struct output_plan */

/* After parsing: works out what those options imply. */
void flight_options_settle(struct record_request *request);
