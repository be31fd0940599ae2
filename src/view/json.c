#include "view/json.h"

#include <inttypes.h>

#include "base/printable.h"

void json_init(struct json *json, struct out *out, enum json_layout layout)
{
    *json = (struct json){.out = out, .layout = layout};
}

static void put_string(buffer *line, const char *text)
{
    buffer_u8(line, '"');
    while (*text) {
        u32 character;
        size_t length = utf8_decode(text, &character);
        if (!length)
            buffer_printf(line, "\\\\x%02x", (u8)*text);
        else if (character == '"' || character == '\\')
            buffer_printf(line, "\\%c", *text);
        else if (printable_needs_escape(character))
            buffer_printf(line, "\\u%04x", character);
        else
            buffer_put(line, text, length);
        text += MAX(length, 1);
    }
    buffer_u8(line, '"');
}

static void start_line(struct json *json, unsigned depth)
{
    out_newline(json->out);
    buffer_fill(&json->out->text, json->layout == JSON_VALUE_A_LINE ? '\t' : ' ', depth);
}

/* Each object and array starts a line, which keeps a row to a line. */
static buffer *begin_value(struct json *json, const char *key, bool on_new_line)
{
    buffer *line = &json->out->text;
    on_new_line = json->layout == JSON_ROW_A_LINE ? on_new_line : json->layout == JSON_VALUE_A_LINE;
    if (json->needs_comma)
        buffer_text(line, on_new_line ? "," : ", ");
    if (on_new_line && json->depth)
        start_line(json, json->depth);
    if (key) {
        put_string(line, key);
        buffer_text(line, json->layout == JSON_AS_PERF_STAT ? " : " : ": ");
    }
    json->needs_comma = true;
    return line;
}

void json_open(struct json *json, const char *key, char bracket)
{
    buffer_u8(begin_value(json, key, true), (u8)bracket);
    json->depth++;
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    if (json->layout == JSON_VALUE_A_LINE)
        start_line(json, json->depth - 1);
    buffer_u8(&json->out->text, (u8)bracket);
    json->needs_comma = --json->depth != 0;
    if (!json->depth)
        out_newline(json->out);
}

void json_string(struct json *json, const char *key, const char *text)
{
    buffer *line = begin_value(json, key, false);
    if (text)
        put_string(line, text);
    else
        buffer_text(line, "null");
}

void json_integer(struct json *json, const char *key, u64 number)
{
    buffer_printf(begin_value(json, key, false), "%" PRIu64, number);
}

void json_signed(struct json *json, const char *key, i64 number)
{
    buffer_printf(begin_value(json, key, false), "%" PRId64, number);
}

void json_number(struct json *json, const char *key, double number, int decimals)
{
    buffer_printf(begin_value(json, key, false), "%.*f", decimals, number);
}

void json_literal(struct json *json, const char *key, const char *text)
{
    buffer_text(begin_value(json, key, false), text);
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_literal(json, key, value ? "true" : "false");
}

void json_strings(struct json *json, const char *key, const string_vec *texts)
{
    json_open(json, key, '[');
    vec_each (text, texts)
        json_string(json, NULL, *text);
    json_close(json, ']');
}
