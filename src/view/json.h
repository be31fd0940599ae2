/* Writes JSON. `key` is NULL for a value in an array or at the top. */
#pragma once

#include "base/out.h"

enum json_layout {
    JSON_ROW_A_LINE, /* each object and array starts a line */
    JSON_ONE_LINE,
    JSON_AS_PERF_STAT, /* one line, with a blank before each colon too */
    JSON_VALUE_A_LINE, /* each value and closing bracket does, after tabs */
};

struct json {
    struct out *out;
    enum json_layout layout;
    unsigned depth;
    bool needs_comma;
};

/* It owns nothing, and so has no deinit. */
void json_init(struct json *json, struct out *out, enum json_layout layout);

/* `bracket` is { or [, and then } or ]. The last one ends the line. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* NULL is null. Bytes that are not UTF-8 become the text \xNN. */
void json_string(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, u64 number);
void json_signed(struct json *json, const char *key, i64 number);
void json_number(struct json *json, const char *key, double number, int decimals);
void json_bool(struct json *json, const char *key, bool value);
/* `text` is JSON already. */
void json_literal(struct json *json, const char *key, const char *text);
void json_strings(struct json *json, const char *key, const string_vec *texts);
