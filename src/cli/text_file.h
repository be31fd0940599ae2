/* The file behind -o, for a command that writes anything but a recording. */
#pragma once

#include "base/error.h"

/* Empties it, unless it is a recording. */
struct error *text_file_open(const char *path, int *fd) MUST_CHECK;
/* The same, but writes at its end. */
struct error *text_file_open_to_append(const char *path, int *fd) MUST_CHECK;
/* Fails if opening it later would, and leaves it as it is. `option` is what named it. */
struct error *text_file_check(const char *path, const char *option) MUST_CHECK;
