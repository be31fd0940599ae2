#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "base/clock.h"

#define MAX_RANGE_MEMBER 65535

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && text_equal(text + length - tail, suffix);
}

void text_split(string_vec *pieces, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        vec_push(pieces, xstrndup(text, length));
        text += length;
    }
}

char *text_next_line(char **rest)
{
    char *line = *rest;
    if (!line || !*line)
        return NULL;
    if ((*rest = strchr(line, '\n')))
        *(*rest)++ = '\0';
    return line;
}

const char *text_field(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!text_starts(line, key))
            continue;
        const char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");
        if (*colon == ':')
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return NULL;
}

/* Returns what follows the number, or NULL. */
static const char *scan_u64(const char *text, u64 *number)
{
    if (!isdigit((u8)*text))
        return NULL;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, text_starts(text, "0x") || text_starts(text, "0X") ? 16 : 10);
    return errno ? NULL : end;
}

static const char *scan_double(const char *text, double *number)
{
    if (!isdigit((u8)*text) && *text != '.')
        return NULL;
    char *end;
    *number = strtod(text, &end);
    return end != text && isfinite(*number) ? end : NULL;
}

bool text_to_u64(const char *text, u64 *number)
{
    const char *end = scan_u64(text, number);
    return end && !*end;
}

bool text_to_size(const char *text, u64 *bytes)
{
    static const char units[] = "kmg";
    const char *end = scan_u64(text, bytes);
    if (!end)
        return false;
    const char *unit = *end ? strchr(units, tolower((u8)*end)) : NULL;
    if (unit && __builtin_mul_overflow(*bytes, BIT(10 * (unit - units + 1)), bytes))
        return false;
    end += unit != NULL;
    return !*end || strcasecmp(end, "b") == 0;
}

bool text_to_double(const char *text, double *number)
{
    const char *end = scan_double(text, number);
    return end && !*end;
}

bool text_to_duration(const char *text, u64 bare_unit, u64 *ns)
{
    const struct {
        const char *name;
        u64 ns;
    } units[] = {{"", bare_unit}, {"ns", 1},          {"us", MICROSECOND}, {"ms", MILLISECOND},
                 {"s", SECOND},   {"m", 60 * SECOND}, {"h", 3600 * SECOND}};
    double number;
    const char *end = scan_double(text, &number);
    array_each (unit, units) {
        if (end && text_equal(end, unit->name) && number * (double)unit->ns < 9e18) {
            *ns = (u64)llround(number * (double)unit->ns);
            return true;
        }
    }
    return false;
}

bool text_to_ranges(const char *text, i32_vec *numbers)
{
    for (;;) {
        u64 first, last;
        if (!(text = scan_u64(text, &first)))
            return false;
        last = first;
        if (*text == '-' && !(text = scan_u64(text + 1, &last)))
            return false;
        if (last < first || last > MAX_RANGE_MEMBER)
            return false;
        for (u64 number = first; number <= last; number++)
            if (!i32_vec_contains(numbers, (i32)number))
                vec_push(numbers, (i32)number);
        if (*text != ',')
            return !*text;
        text++;
    }
}

static bool needs_quotes(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((u8)*at) && !strchr("_-+=/.,:@%", *at))
            return true;
    return !*word;
}

void text_quote_command(buffer *line, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *quote = needs_quotes(words[i]) ? "'" : "";
        buffer_printf(line, "%s%s", i ? " " : "", quote);
        for (const char *at = words[i]; *at; at++) {
            if (*at == '\'')
                buffer_text(line, "'\\'");
            buffer_u8(line, (u8)*at);
        }
        buffer_text(line, quote);
    }
}

/* Edits between two words, where swapping neighbours is one edit and case is ignored. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a) + 1, columns = strlen(b) + 1;
    AUTO_FREE size_t *cost = xzalloc(rows * columns, sizeof(*cost));
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j++) {
            size_t *cell = &cost[i * columns + j];
            if (!i || !j) {
                *cell = i + j;
                continue;
            }
            *cell = *(cell - columns - 1) + (tolower((u8)a[i - 1]) != tolower((u8)b[j - 1]));
            *cell = MIN(*cell, MIN(*(cell - 1), *(cell - columns)) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                *cell = MIN(*cell, *(cell - 2 * columns - 2) + 1);
        }
    }
    return cost[rows * columns - 1];
}

void nearest_init(struct nearest *nearest, const char *word)
{
    *nearest = (struct nearest){.word = word};
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t length = strlen(nearest->word), limit = length / 3 + 1;
    size_t other = strlen(candidate), least = MAX(length, other) - MIN(length, other);
    size_t distance = least > limit ? least : edit_distance(nearest->word, candidate);
    if (length >= 3 && strcasestr(candidate, nearest->word))
        distance = MIN(distance, 2);
    if (distance > limit || (nearest->best.count && distance > nearest->distance))
        return;
    if (distance < nearest->distance)
        string_vec_deinit(&nearest->best);
    nearest->distance = distance;
    if (nearest->best.count < NEAREST_LIMIT && !string_vec_contains(&nearest->best, candidate))
        vec_push(&nearest->best, xstrdup(candidate));
}

char *nearest_finish(struct nearest *nearest, const char *prefix)
{
    buffer text = {0};
    for (size_t i = 0; i < nearest->best.count; i++)
        buffer_printf(&text, "%s'%s%s'", i ? " or " : "Did you mean ", prefix,
                      nearest->best.items[i]);
    if (text.count)
        buffer_text(&text, "? ");
    string_vec_deinit(&nearest->best);
    return buffer_as_text(&text);
}

char *text_list_briefly(const string_vec *names)
{
    buffer text = {0};
    size_t shown = MIN(names->count, BRIEF_LIST);
    for (size_t i = 0; i < shown; i++)
        buffer_printf(&text, "%s%s",
                      !i                      ? ""
                      : i + 1 == names->count ? " and "
                                              : ", ",
                      names->items[i]);
    if (shown < names->count)
        buffer_printf(&text, " and %zu more", names->count - shown);
    return buffer_as_text(&text);
}
