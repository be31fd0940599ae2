/*
 * Names come from other people's programs. These functions show one as text and nothing more:
 * control characters, direction overrides and bytes that are not UTF-8 become \xNN.
 */
#pragma once

#include "base/buffer.h"

/* Decodes one character and returns its length in bytes, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, u32 *character);

/* Whether it controls a terminal or the direction of text. */
bool printable_needs_escape(u32 character);

/* Terminal columns that printable_put() takes for this text. */
size_t printable_width(const char *text);
void printable_put(buffer *line, const char *text);
/* At most `width` columns, with "..." in place of the middle. Returns the columns taken. */
size_t printable_put_short(buffer *line, const char *text, size_t width);
/* Exactly `width` columns, from the column `skip` on. */
void printable_put_window(buffer *line, const char *text, size_t skip, size_t width);
/* Padded with spaces as printf's "%*s" would: on the right if `width` is negative. */
void printable_put_padded(buffer *line, const char *text, int width);

struct short_text {
    char text[32];
};

/* "1,234,567" */
struct short_text printable_count(u64 count);
/* "1.2 MB" */
struct short_text printable_size(u64 bytes);
/* "1.20 s" or "35.0 ms" */
struct short_text printable_duration(u64 ns);
/* "850 ns", "35.00 us" and so on; it may be negative. */
struct short_text printable_time(double ns);
