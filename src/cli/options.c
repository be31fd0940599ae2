#include "cli/options.h"

#include "base/clock.h"
#include "base/text.h"

#define HELP_COLUMN 30
#define HELP_WIDTH 100
#define EXPECTED "expected "

struct found {
    const struct option *option;
    size_t offset;
};

typedef VEC(struct found) option_list;

struct parser {
    const struct command *command;
    option_list options;
    char **words;
    void *settings; /* NULL when only looking for --help */
    bool wants_help;
};

static option_list list_options(const struct command *command)
{
    option_list list = {0};
    options_each (option, command)
        vec_push(&list, (struct found){option, group->offset + option->offset});
    return list;
}

static struct error *apply(struct parser *parser, const struct found *found, const char *spelling,
                           const char *value)
{
    const struct option *option = found->option;
    const char *next = *parser->words;
    if (option->value && !value && next &&
        (option->form == OPTION_PLAIN || (option->form == OPTION_LOOSE && *next != '-')))
        value = *parser->words++;
    if (option->value && !value && option->form == OPTION_PLAIN)
        return error_remedy(error_usage("%s needs a value", spelling), "Write it as: %s %s",
                            spelling, option->value);
    struct error *error =
        parser->settings ? option->set((u8 *)parser->settings + found->offset, value) : NULL;
    if (error && text_starts(error->message, EXPECTED)) {
        char *message = xasprintf("bad value '%s' for %s: %s", value, spelling, error->message);
        free(error->message);
        error->message = message;
    }
    return error;
}

static struct error *unknown_option(const struct parser *parser, const char *spelling,
                                    const char *word)
{
    struct nearest nearest;
    nearest_init(&nearest, word);
    vec_each (found, &parser->options)
        if (found->option->name && strlen(word) > 1)
            nearest_offer(&nearest, found->option->name);
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "--");
    return error_remedy(error_usage("%s has no option %s", parser->command->name, spelling),
                        "%s'ferv %s --help' lists its options.", suggestion, parser->command->name);
}

/* Like perf, takes any abbreviation that fits only one option. */
static const struct found *find_long(const struct parser *parser, const char *name)
{
    const struct found *match = NULL;
    size_t matches = 0;
    vec_each (found, &parser->options) {
        if (!found->option->name || !text_starts(found->option->name, name))
            continue;
        if (text_equal(found->option->name, name))
            return found;
        match = found;
        matches++;
    }
    return matches == 1 ? match : NULL;
}

static struct error *parse_long(struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    AUTO_FREE char *spelling = xstrndup(word, length);
    const struct found *found = find_long(parser, spelling + 2);
    parser->wants_help |= text_equal(word, "--help");
    if (!found)
        return unknown_option(parser, spelling, spelling + 2);
    if (word[length] && !found->option->value)
        return error_usage("%s takes no value", spelling);
    return apply(parser, found, spelling, word[length] ? word + length + 1 : NULL);
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const char spelling[] = {'-', *letter, '\0'};
        const struct found *match = NULL;
        vec_each (found, &parser->options)
            match = found->option->letter == *letter ? found : match;
        parser->wants_help |= *letter == 'h';
        if (!match)
            return unknown_option(parser, spelling, word + 1);
        if (match->option->value)
            return apply(parser, match, spelling, letter[1] ? letter + 1 : NULL);
        TRY(apply(parser, match, spelling, NULL));
    }
    return NULL;
}

static struct error *parse_words(struct parser *parser)
{
    struct error *error = NULL;
    parser->options = list_options(parser->command);
    while (!error && *parser->words && (*parser->words)[0] == '-' && (*parser->words)[1]) {
        const char *word = *parser->words++;
        if (text_equal(word, "--"))
            break;
        error = word[1] == '-' ? parse_long(parser, word) : parse_letters(parser, word);
    }
    vec_deinit(&parser->options);
    return error;
}

static bool reads_recording(const struct command *command)
{
    options_each (option, command)
        if (option->name && text_equal(option->name, "input"))
            return true;
    return false;
}

struct error *options_parse(const struct command *command, char **words, void *settings,
                            char ***operands)
{
    struct parser parser = {.command = command, .words = words, .settings = settings};
    TRY(parse_words(&parser));
    if (*parser.words && !command->operands)
        return error_remedy(error_usage("%s does not take '%s'", command->name, *parser.words),
                            "%s'ferv %s --help' says more.",
                            reads_recording(command) ? "A recording is named with -i FILE. " : "",
                            command->name);
    if (operands)
        *operands = *parser.words ? parser.words : NULL;
    return NULL;
}

struct error *options_parse_mixed(const struct command *command, char **words, void *settings,
                                  char ***operands)
{
    struct parser parser = {.command = command, .words = words, .settings = settings};
    size_t count = 0;
    while (*parser.words) {
        TRY(parse_words(&parser));
        if (*parser.words)
            words[count++] = *parser.words++;
    }
    words[count] = NULL;
    *operands = count ? words : NULL;
    return NULL;
}

bool options_ask_for_help(const struct command *command, char **words)
{
    struct parser parser = {.command = command, .words = words};
    error_destroy(parse_words(&parser));
    return parser.wants_help;
}

void option_put_spelling(buffer *line, const struct option *option)
{
    static const char *const value_forms[][2] = {{" ", ""}, {"[=", "]"}, {" [", "]"}};
    if (option->letter)
        buffer_printf(line, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        buffer_printf(line, "--%s", option->name);
    if (option->value)
        buffer_printf(line, "%s%s%s", value_forms[option->form][0], option->value,
                      value_forms[option->form][1]);
}

static void print_option(struct out *out, const struct option *option)
{
    buffer *line = &out->text;
    size_t start = line->count;
    buffer_text(line, option->letter ? "  " : "      ");
    option_put_spelling(line, option);
    size_t used = line->count - start;
    string_vec words = {0};
    text_split(&words, option->help, " ");
    vec_each (word, &words) {
        bool is_first = word == words.items;
        if (is_first ? used + 1 >= HELP_COLUMN : used + 1 + strlen(*word) > HELP_WIDTH) {
            out_newline(out);
            used = 0;
        }
        size_t gap = used < HELP_COLUMN ? HELP_COLUMN - used : 1;
        buffer_printf(line, "%*s%s", (int)gap, "", *word);
        used += gap + strlen(*word);
    }
    out_newline(out);
    string_vec_deinit(&words);
}

void options_print_help(struct out *out, const struct command *command)
{
    out_line(out, "Usage: ferv %s [OPTIONS]%s%s\n\n%s.\n", command->name,
             command->operands ? " " : "", command->operands ? command->operands : "",
             command->purpose);
    options_each (option, command)
        print_option(out, option);
    print_option(out, &(struct option){.letter = 'h', .name = "help", .help = "show this help"});
}

struct error *option_expected(const char *kind)
{
    return error_usage(EXPECTED "%s", kind);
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
