/* The file behind -o, for a command that writes anything but a recording. */
#pragma once

#include "base/error.h"

/* Empties it, unless it is a recording. */
struct error *text_file_open(const char *path, int *fd) MUST_CHECK;
