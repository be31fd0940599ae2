#include "base/printable.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

#define ESCAPE_WIDTH 4

struct character_range {
    u32 first, last;
    int width; /* -1 to escape */
};

static const struct character_range unusual_characters[] = {
    {0x00, 0x1f, -1},     {0x7f, 0x9f, -1},     {0x300, 0x36f, 0},     {0x1100, 0x115f, 2},
    {0x200b, 0x200f, -1}, {0x2028, 0x202e, -1}, {0x2066, 0x2069, -1},  {0x2e80, 0xa4cf, 2},
    {0xac00, 0xd7a3, 2},  {0xf900, 0xfaff, 2},  {0xfe00, 0xfe0f, 0},   {0xfe30, 0xfe6f, 2},
    {0xff00, 0xff60, 2},  {0xffe0, 0xffe6, 2},  {0x1f300, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
};

size_t utf8_decode(const char *text, u32 *character)
{
    static const u32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const u8 *bytes = (const u8 *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf8 ? 0 : (size_t)__builtin_clz(~((u32)bytes[0] << 24));
    if (length < 2)
        return 0;
    u32 value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

/* One character as it will be shown. */
struct glyph {
    size_t length, width;
    bool escaped;
};

static bool is_plain(char byte)
{
    return (u8)byte >= ' ' && (u8)byte < 0x7f;
}

static int width_of(u32 character)
{
    array_each (range, unusual_characters)
        if (character >= range->first && character <= range->last)
            return range->width;
    return 1;
}

bool printable_needs_escape(u32 character)
{
    return (character < ' ' || character >= 0x7f) && width_of(character) < 0;
}

static struct glyph glyph_at(const char *text)
{
    if (is_plain(*text))
        return (struct glyph){1, 1, false};
    u32 character;
    size_t length = utf8_decode(text, &character);
    int width = length ? width_of(character) : -1;
    if (width < 0)
        return (struct glyph){1, ESCAPE_WIDTH, true};
    return (struct glyph){length, (size_t)width, false};
}

static void glyph_put(buffer *line, const char *text, struct glyph glyph)
{
    if (glyph.escaped)
        buffer_printf(line, "\\x%02x", (u8)*text);
    else
        buffer_put(line, text, glyph.length);
}

size_t printable_width(const char *text)
{
    size_t width = 0;
    while (*text) {
        struct glyph glyph = glyph_at(text);
        width += glyph.width;
        text += glyph.length;
    }
    return width;
}

void printable_put(buffer *line, const char *text)
{
    while (*text) {
        struct glyph run = {0};
        while (is_plain(text[run.length]))
            run.length++;
        if (!run.length)
            run = glyph_at(text);
        glyph_put(line, text, run);
        text += run.length;
    }
}

size_t printable_put_short(buffer *line, const char *text, size_t width)
{
    static const char gap[] = "...";
    size_t left = printable_width(text), used = 0;
    if (left <= width || width < 2 * sizeof(gap)) {
        printable_put(line, text);
        return left;
    }
    size_t head = (width - strlen(gap) + 1) / 2;
    struct glyph glyph = glyph_at(text);
    for (; used + glyph.width <= head; glyph = glyph_at(text += glyph.length)) {
        glyph_put(line, text, glyph);
        used += glyph.width;
        left -= glyph.width;
    }
    buffer_text(line, gap);
    used += strlen(gap);
    for (; used + left > width; glyph = glyph_at(text += glyph.length))
        left -= glyph.width;
    printable_put(line, text);
    return used + left;
}

void printable_put_window(buffer *line, const char *text, size_t skip, size_t width)
{
    size_t column = 0, used = 0;
    for (struct glyph glyph; *text; text += glyph.length, column += glyph.width) {
        glyph = glyph_at(text);
        if (column + glyph.width > skip + width)
            break;
        if (column < skip)
            continue;
        buffer_fill(line, ' ', column - skip - used); /* for half of a wide character */
        glyph_put(line, text, glyph);
        used = column + glyph.width - skip;
    }
    buffer_fill(line, ' ', width - used);
}

void printable_put_padded(buffer *line, const char *text, int width)
{
    size_t used = printable_width(text), wanted = (size_t)abs(width);
    size_t padding = wanted > used ? wanted - used : 0;
    buffer_fill(line, ' ', width > 0 ? padding : 0);
    printable_put(line, text);
    buffer_fill(line, ' ', width < 0 ? padding : 0);
}

struct short_text printable_count(u64 count)
{
    char digits[24];
    struct short_text result = {0};
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

struct short_text printable_size(u64 bytes)
{
    static const char *const units[] = {"KB", "MB", "GB", "TB"};
    struct short_text result;
    double value = (double)bytes / 1000;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
        value /= 1000;
    snprintf(result.text, sizeof(result.text), "%.1f %s", value, units[unit]);
    return result;
}

struct short_text printable_duration(u64 ns)
{
    struct short_text result;
    if (ns >= SECOND)
        snprintf(result.text, sizeof(result.text), "%.2f s", ns_to_seconds(ns));
    else
        snprintf(result.text, sizeof(result.text), "%.1f ms", ns_to_seconds(ns) * 1000);
    return result;
}

struct short_text printable_time(double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct short_text result;
    size_t unit = 0;
    for (; (ns >= 1000 || ns <= -1000) && unit + 1 < ARRAY_SIZE(units); unit++)
        ns /= 1000;
    snprintf(result.text, sizeof(result.text), "%.*f %s", unit ? 2 : 0, ns, units[unit]);
    return result;
}
