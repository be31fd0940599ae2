/* The options that `record` and `run` share. */
#pragma once

#include "cli/options.h"
#include "pipeline/recorder.h"

extern const struct option target_options[];   /* for a struct target */
extern const struct option sampling_options[]; /* for a struct record_request */

struct error *record_request_check(const struct record_request *request) MUST_CHECK;
