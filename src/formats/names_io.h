/* A name table as a recording stores it. See docs/file-format.md. */
#pragma once

#include "base/cursor.h"
#include "binary/name_table.h"

/* The table has been indexed. */
void names_write(buffer *bytes, struct name_table *table);
/* Reads to the end of the cursor. NULL if the data is damaged. */
struct name_table *names_read(struct cursor *packed);
