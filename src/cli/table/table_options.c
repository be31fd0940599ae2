#include "cli/table/table_options.h"

#include "base/text.h"

#define WIDEST_COLUMN 10000

struct error *set_table_order(void *field, const char *value)
{
    return sort_order_parse(field, value);
}

static void free_pattern(regex_t *pattern)
{
    if (pattern)
        regfree(pattern);
    free(pattern);
}

struct error *set_pattern(void *field, const char *value)
{
    AUTO_FREE regex_t *pattern = xalloc(sizeof(*pattern));
    if (regcomp(pattern, value, REG_EXTENDED | REG_NOSUB))
        return option_expected("an extended regular expression, as for 'grep -E'");
    free_pattern(*(regex_t **)field);
    *(regex_t **)field = TAKE(pattern);
    return NULL;
}

struct error *set_percentage(void *field, const char *value)
{
    *(bool *)field = text_equal(value, "relative");
    return *(bool *)field || text_equal(value, "absolute")
               ? NULL
               : option_expected("relative or absolute");
}

static struct error *set_widths(void *field, const char *value)
{
    struct report_style *style = field;
    string_vec words = {0};
    text_split(&words, value, ",");
    bool is_valid = words.count && words.count <= MAX_COLUMNS;
    memset(style->widths, 0, sizeof(style->widths));
    for (size_t i = 0; is_valid && i < words.count; i++) {
        u64 width = 0;
        is_valid = text_to_u64(words.items[i], &width) && width <= WIDEST_COLUMN;
        style->widths[i] = (u32)width;
    }
    style->has_widths = true;
    string_vec_deinit(&words);
    return is_valid ? NULL : option_expected("a width for each column, such as 8,0,20; 0 is free");
}

struct error *set_number(void *field, const char *value)
{
    return text_to_u64(value, field) ? NULL : option_expected("a whole number");
}

static struct error *set_quantum(void *field, const char *value)
{
    return text_to_duration(value, 1, field) && *(u64 *)field
               ? NULL
               : option_expected("a time above 0, such as 10ms or 1s");
}

#define SETTING(member) offsetof(struct table_settings, member)

const struct option table_options[] = {
    {'H', "hierarchy", NULL, set_true, SETTING(style.is_nested),
     "put each sort key's rows under those of the key before", OPTION_NEWER},
    {0, "group", NULL, say_yes, SETTING(joins_groups),
     "show the events of a group side by side; all events, if there is no group", OPTION_RARE},
    {0, "no-group", NULL, say_no, SETTING(joins_groups), "give each event a table", OPTION_RARE},
    {0, "group-sort-idx", "N", set_number, SETTING(report.ranking_member),
     "rank by this event of the group, counted from 0", OPTION_RARE},
    {0, "max-stack", "N", set_count, SETTING(trimming.max_stack),
     "keep only so many of each stack's innermost frames", OPTION_RARE},
    {0, "ignore-callees", "REGEX", set_pattern, SETTING(trimming.opaque),
     "charge the functions that match for all that they call", OPTION_RARE},
    {'w', "column-widths", "WIDTH,...", set_widths, SETTING(style),
     "pad or cut the columns to these widths; 0 leaves one as it is", OPTION_RARE},
    {0, "show-cpu-utilization", NULL, set_true, SETTING(style.shows_modes),
     "add columns for the shares in the kernel and in user code", OPTION_RARE},
    {0, "time-quantum", "TIME", set_quantum, SETTING(time_quantum),
     "the length of each slice of --sort time (default: 100ms)", OPTION_RARE},
    {0, "ns", NULL, set_true, SETTING(style.shows_nanoseconds),
     "show those times to the nanosecond", OPTION_RARE},
    {0, "full-source-path", NULL, set_true, SETTING(style.shows_full_paths),
     "show source files with their folders", OPTION_RARE},
    {0},
};

bool table_is_shaped(const struct table_settings *settings)
{
    const struct report_style *style = &settings->style;
    const struct trimming *trimming = &settings->trimming;
    return style->is_nested || style->has_widths || style->shows_modes || style->shows_full_paths ||
           style->is_verbose || settings->joins_groups == YES || settings->fields.named.count ||
           settings->graph.is_inverted || trimming->max_stack || trimming->hides_unnamed ||
           trimming_needs_stacks(trimming);
}

void table_settings_deinit(struct table_settings *settings)
{
    field_keys_deinit(&settings->field_keys);
    free_pattern(settings->trimming.opaque);
    free_pattern(settings->trimming.parents);
}
