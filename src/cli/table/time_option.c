#include "cli/table/time_option.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/filter.h"

/* Seconds with up to nine decimals, exactly: a double would lose the last digits. */
static bool parse_time(const char *text, size_t length, u64 fallback, u64 *time)
{
    u64 unit = 0;
    *time = length ? 0 : fallback;
    for (const char *at = text; at < text + length; at++) {
        if (*at == '.' && !unit)
            unit = SECOND;
        else if (*at < '0' || *at > '9' || unit == 1 || (!unit && *time > UINT64_MAX / 20))
            return false;
        else
            *time = unit ? *time + (u64)(*at - '0') * (unit /= 10)
                         : *time * 10 + (u64)(*at - '0') * SECOND;
    }
    return true;
}

static bool add_seconds(struct sample_filter *filter, const char *text)
{
    struct time_range range = {0};
    size_t length = strcspn(text, ",");
    const char *end = text + length + (text[length] == ',');
    bool is_valid = parse_time(text, length, 0, &range.from) &&
                    parse_time(end, strlen(end), UINT64_MAX, &range.to) && range.from <= range.to;
    filter_add_time(filter, range);
    return is_valid;
}

static bool parse_percent(const char *text, size_t length, double *percent)
{
    AUTO_FREE char *number = length && text[length - 1] == '%' ? xstrndup(text, length - 1) : NULL;
    return number && text_to_double(number, percent);
}

/* "20%-30%", "10%/3", or "10%" for the first such slice. */
static bool add_percents(struct sample_filter *filter, const char *text)
{
    size_t length = strcspn(text, "-/");
    const char *rest = text + length + (text[length] != '\0');
    struct percent_range range;
    u64 slice = 1;
    if (!parse_percent(text, length, &range.from))
        return false;
    if (text[length] == '-' ? !parse_percent(rest, strlen(rest), &range.to)
                            : text[length] && (!text_to_u64(rest, &slice) || !slice))
        return false;
    if (text[length] != '-')
        range =
            (struct percent_range){range.from * (double)(slice - 1), range.from * (double)slice};
    vec_push(&filter->percents, range);
    return range.from <= range.to && range.to <= 100 + 1e-9;
}

struct error *add_times(void *field, const char *value)
{
    struct sample_filter *filter = field;
    bool in_percents = strchr(value, '%');
    string_vec ranges = {0};
    text_split(&ranges, value, in_percents ? ", " : " ");
    bool is_valid = ranges.count;
    filter->times_as_given = value;
    vec_each (text, &ranges)
        is_valid &= (in_percents ? add_percents : add_seconds)(filter, *text);
    string_vec_deinit(&ranges);
    if (!is_valid)
        return option_expected(
            in_percents
                ? "parts of the run up to 100%, such as 0%-50%, or 10%/2 for the second tenth"
                : "START,STOP in the seconds that 'ferv script' prints; either may be left out");
    return filter->times.count && filter->percents.count
               ? option_expected("seconds in every range, or percentages in every range")
               : NULL;
}
