/* Registers, page sizes, dates and kinds of branch, as perf spells them. */
#pragma once

#include "base/printable.h"

/* `number` is a bit of the attr's mask, and `arch` is as uname gives it, or NULL. */
struct short_text register_name(const char *arch, unsigned number);
/* "4K", or "N/A" for 0. */
struct short_text page_size_name(u64 bytes);
/* Of `type` in a `struct branch`; it may be empty. */
const char *branch_type_name(unsigned type);
/* "2024-05-01 12:00:00.000001" in the local zone, of nanoseconds since 1970. */
void date_put(buffer *line, u64 date, bool to_the_nanosecond);
