/* Recordings are often sent compressed or in an archive. ferv reads those through a pipe. */
#pragma once

#include "formats/input_file.h"

/* An error that names the packaging and the pipe that undoes it; or NULL if there is none. */
struct error *packaging_check(const struct input_file *file) MUST_CHECK;
