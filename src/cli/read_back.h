/* For a command that reads the recording which it has just made. */
#pragma once

#include "cli/reading.h"
#include "pipeline/live/request.h"

/* As reading_open(), of the very file that the request wrote. It sets the input's path. */
struct error *read_back_open(struct reading *reading, struct reading_settings *settings,
                             const struct record_request *request) MUST_CHECK;
