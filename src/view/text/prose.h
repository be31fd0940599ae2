/* Sentences for people to read. */
#pragma once

#include "base/out.h"

/* Breaks at spaces. The first line is indented by `first` columns, and the others by `rest`. */
void prose_print(struct out *out, const char *text, size_t first, size_t rest, size_t width);
/* After a blank line. */
void prose_print_heading(struct out *out, bool is_bold, const char *text);
