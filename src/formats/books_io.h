/* The chunk that holds a recording's books; see docs/file-format.md. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "machine/books/books.h"

void books_write(buffer *bytes, const struct books *books);
/* Replaces `books`. */
bool books_read(struct cursor *cursor, struct books *books);
