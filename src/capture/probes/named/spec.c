#include "capture/probes/named/spec.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "binary/elf/markers.h"

#define LONGEST_NAME 50 /* the kernel takes 63, with any suffix */
#define DEEPEST_FILTER 64

static struct error *bad_spec(const char *text, const char *why)
{
    return error_remedy(
        error_usage("bad probe '%s': %s", text, why),
        "Write it as [NAME=]FUNCTION[+OFFSET|%%return|:LINE] or FILE:LINE, and then "
        "any values to fetch.");
}

static bool is_name(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((u8)*at) && *at != '_')
            return false;
    return *text && !isdigit((u8)*text);
}

/* Up to the next mark. Neither C++'s :: nor what follows a backslash is one. */
static char *take_word(const char **at)
{
    AUTO_BUFFER word = {0};
    while (**at && (!strchr("@+%:;", **at) || text_starts(*at, "::"))) {
        size_t length = text_starts(*at, "::") ? 2 : 1;
        *at += **at == '\\' && (*at)[1];
        buffer_put(&word, *at, length);
        *at += length;
    }
    return xstrdup(buffer_as_text(&word));
}

static const char *parse_mark(struct probe_spec *spec, char mark, const char *word)
{
    if (mark == ';')
        return "a line cannot be chosen by its text";
    if (mark == '@') {
        free(spec->file);
        spec->file = xstrdup(word);
        return NULL;
    }
    if (mark == '%')
        return (spec->at_return = text_equal(word, "return")) ? NULL : "only return may follow %";
    return text_to_u64(word, mark == '+' ? &spec->offset : &spec->line) && spec->line < INT32_MAX
               ? NULL
               : "a number must follow + or :";
}

/* Returns what is wrong, or NULL. */
static const char *parse_place(struct probe_spec *spec, const char *at)
{
    spec->function = take_word(&at);
    if (*at == ':' && strchr(spec->function, '.'))
        spec->file = TAKE(spec->function);
    while (*at) {
        char mark = *at++;
        AUTO_FREE char *word = take_word(&at);
        const char *fault = parse_mark(spec, mark, word);
        if (fault)
            return fault;
    }
    if (spec->function && !*spec->function)
        free(TAKE(spec->function));
    if (!spec->function && !(spec->file && spec->line))
        return "it names no function or line";
    return !!spec->offset + !!spec->line + spec->at_return > 1
               ? "an offset, a line and %return exclude each other"
               : NULL;
}

static char *marker_pattern(const char *text)
{
    if (!strchr(text, ':'))
        return xasprintf(MARKER_PREFIX "*:%s", text);
    return xasprintf("%s%s", text_starts(text, MARKER_PREFIX) ? "" : MARKER_PREFIX, text);
}

static const char *parse_point(struct probe_spec *spec, const char *word)
{
    size_t length = strcspn(word, "=@+%;");
    if (word[length] == '=') {
        const char *colon = memchr(word, ':', length), *event = colon ? colon + 1 : word;
        spec->group = colon ? xstrndup(word, (size_t)(colon - word)) : NULL;
        spec->event = xstrndup(event, (size_t)(word + length - event));
        if (!is_name(spec->event) || (spec->group && !is_name(spec->group)))
            return "an event's name takes only letters, digits and _";
        word += length + 1;
    }
    spec->point = xstrdup(word);
    if (*word != '%' && !(text_starts(word, MARKER_PREFIX) && strchr(word, ':')))
        return parse_place(spec, word);
    spec->marker = marker_pattern(word + (*word == '%'));
    return NULL;
}

struct error *probe_spec_parse(struct probe_spec *spec, const char *text)
{
    *spec = (struct probe_spec){0};
    text += strspn(text, " \t\n");
    AUTO_FREE char *first = xstrndup(text, strcspn(text, " \t\n"));
    text_split(&spec->values, text + strlen(first), " \t\n");
    const char *fault = parse_point(spec, first);
    return fault ? bad_spec(text, fault) : NULL;
}

void probe_spec_deinit(struct probe_spec *spec)
{
    free(spec->group);
    free(spec->event);
    free(spec->point);
    free(spec->function);
    free(spec->file);
    free(spec->marker);
    string_vec_deinit(&spec->values);
}

bool probe_value_is_raw(const char *value)
{
    return *value && strchr("%$@+-\\", *value) && !text_equal(value, "$params") &&
           !text_equal(value, "$vars");
}

char *probe_name_from(const char *function)
{
    char *name = xasprintf("%s%.*s", isdigit((u8)*function) ? "abs_" : "",
                           (int)MIN(strcspn(function, ".@("), LONGEST_NAME),
                           function + (text_starts(function, "0x") ? 2 : 0));
    for (char *at = name; *at; at++)
        if (!isalnum((u8)*at))
            *at = '_';
    return name;
}

struct filter_reader {
    const char *at, *name;
    unsigned depth;
    bool failed;
};

static bool take_sign(struct filter_reader *reader, char sign)
{
    reader->at += strspn(reader->at, " ");
    bool is_there = *reader->at == sign;
    reader->at += is_there;
    return is_there;
}

static bool read_choice(struct filter_reader *reader);

static bool read_term(struct filter_reader *reader)
{
    bool is_negated = false, matches;
    while (take_sign(reader, '!'))
        is_negated = !is_negated;
    if (reader->depth < DEEPEST_FILTER && take_sign(reader, '(')) {
        reader->depth++;
        matches = read_choice(reader);
        reader->depth--;
        reader->failed |= !take_sign(reader, ')');
    } else {
        AUTO_FREE char *glob = xstrndup(reader->at, strcspn(reader->at, " &|()"));
        reader->at += strlen(glob);
        reader->failed |= !*glob;
        matches = fnmatch(glob, reader->name, 0) == 0;
    }
    return matches != is_negated;
}

static bool read_choice(struct filter_reader *reader)
{
    bool any = false;
    do {
        bool all = read_term(reader);
        while (take_sign(reader, '&'))
            all &= read_term(reader);
        any |= all;
    } while (take_sign(reader, '|'));
    return any;
}

bool name_filter_accepts(const char *filter, const char *name, bool *is_valid)
{
    struct filter_reader reader = {.at = filter, .name = name};
    bool accepts = read_choice(&reader);
    if (is_valid)
        *is_valid = !reader.failed && !*reader.at;
    return accepts;
}
