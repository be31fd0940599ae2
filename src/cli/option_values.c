/* The setters for the usual types. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/options.h"

struct error *option_expected(const char *kind)
{
    return error_usage(OPTION_EXPECTED "%s", kind);
}

struct error *set_true(void *field, UNUSED const char *value)
{
    *(bool *)field = true;
    return NULL;
}

struct error *set_false(void *field, UNUSED const char *value)
{
    *(bool *)field = false;
    return NULL;
}

struct error *set_nothing(UNUSED void *field, UNUSED const char *value)
{
    return NULL;
}

struct error *set_text(void *field, const char *value)
{
    *(const char **)field = value;
    return *value ? NULL : option_expected("some text");
}

struct error *set_count(void *field, const char *value)
{
    u64 *count = field;
    return text_to_u64(value, count) && *count && *count <= INT64_MAX
               ? NULL
               : option_expected("a whole number above 0");
}

struct error *set_percent(void *field, const char *value)
{
    AUTO_FREE char *number = xstrndup(value, strlen(value) - text_ends(value, "%"));
    return text_to_double(number, field) && *(double *)field <= 100
               ? NULL
               : option_expected("a percentage from 0 to 100");
}

struct error *set_seconds(void *field, const char *value)
{
    return text_to_duration(value, SECOND, field) && *(u64 *)field
               ? NULL
               : option_expected("a time above 0, such as 10, 1.5s or 200ms");
}

struct error *set_milliseconds(void *field, const char *value)
{
    return text_to_duration(value, MILLISECOND, field)
               ? NULL
               : option_expected("milliseconds, or a time such as 2s");
}

struct error *add_ids(void *field, const char *value)
{
    string_vec words = {0};
    text_split(&words, value, ", \n");
    bool is_valid = words.count;
    vec_each (word, &words) {
        u64 id = 0;
        is_valid &= text_to_u64(*word, &id) && id <= INT32_MAX;
        vec_push((i32_vec *)field, (i32)id);
    }
    string_vec_deinit(&words);
    return is_valid ? NULL : option_expected("ids such as 1234 or 1234,5678");
}

struct error *add_cpus(void *field, const char *value)
{
    return text_to_ranges(value, field) ? NULL : option_expected("CPUs such as 0,2 or 0-3");
}

/* A comma inside brackets belongs to a C++ name. */
struct error *add_names(void *field, const char *value)
{
    string_vec *names = field;
    const char *start = value;
    int depth = 0;
    for (const char *at = value;; at++) {
        depth += (*at == '(' || *at == '<') - (depth && (*at == ')' || *at == '>'));
        if (*at && (*at != ',' || depth))
            continue;
        if (at > start)
            vec_push(names, xstrndup(start, (size_t)(at - start)));
        if (!*at)
            return names->count ? NULL : option_expected("names with commas between them");
        start = at + 1;
    }
}
