/* The counters that ran beside a recording, as it stores them. See docs/file-format.md. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "event/counts.h"
#include "event/evlist.h"

void counts_write(buffer *bytes, const struct evlist *events, const struct counts *counts);
bool counts_read(struct cursor *cursor, struct evlist *events, struct counts *counts);
