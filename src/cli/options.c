#include "cli/options.h"

#include "base/text.h"

#define NEGATION "no-"

/* A row under one of its two names. */
struct found {
    const struct option *option;
    size_t offset;
    bool is_negated;
};

typedef VEC(struct found) option_list;

/* An option as it was given. All are applied at the end, as a negation takes back earlier ones. */
struct use {
    struct found found;
    char *spelling;
    const char *value;
    bool is_taken_back;
};

struct parser {
    const struct command *command;
    option_list options;
    VEC(struct use) uses;
    char **words;
    enum help_wish wish;
};

static void parser_init(struct parser *parser, const struct command *command, char **words)
{
    *parser = (struct parser){.command = command, .words = words};
    options_each (option, command)
        vec_push(&parser->options, (struct found){option, group->offset + option->offset, false});
}

static void parser_deinit(struct parser *parser)
{
    vec_each (use, &parser->uses)
        free(use->spelling);
    vec_deinit(&parser->uses);
    vec_deinit(&parser->options);
}

/* A lacking row's text is the reason, and then the remedy. */
static struct error *lacking(const struct parser *parser, const struct option *option,
                             const char *spelling)
{
    const char *end = strstr(option->help, ". ");
    struct error *error =
        error_usage("%s lacks perf's %s: %.*s", parser->command->name, spelling,
                    (int)(end ? (size_t)(end - option->help) : strlen(option->help)), option->help);
    return end ? error_remedy(error, "%s", end + 2) : error;
}

static struct error *take(struct parser *parser, struct found found, const char *spelling,
                          const char *value)
{
    const struct option *option = found.option;
    const char *next = *parser->words;
    if (found.is_negated && option->form & OPTION_ALWAYS)
        return error_usage("%s lacks perf's %s: it always does as --%s asks", parser->command->name,
                           spelling, option->name);
    if (!found.is_negated && option->form & OPTION_LACKING)
        return lacking(parser, option, spelling);
    if (value && (!option->value || found.is_negated))
        return error_usage("%s takes no value", spelling);
    if (!found.is_negated && !value && next &&
        (option_needs_value(option) || (option->form & OPTION_LOOSE && *next != '-')))
        value = *parser->words++;
    if (!found.is_negated && !value && option_needs_value(option))
        return error_remedy(error_usage("%s needs a value", spelling), "Write it as: %s %s",
                            spelling, option->value);
    vec_each (use, &parser->uses)
        use->is_taken_back |= found.is_negated && use->found.option == option;
    vec_push(&parser->uses, (struct use){found, xstrdup(spelling), value, false});
    return NULL;
}

static option_setter *setter_of(const struct found *found)
{
    option_setter *set = found->option->set;
    if (!found->is_negated)
        return set;
    return set == set_true ? set_false : set == set_false ? set_true : set_nothing;
}

static struct error *apply(const struct parser *parser, void *settings)
{
    vec_each (use, &parser->uses) {
        if (use->is_taken_back)
            continue;
        struct error *error =
            setter_of(&use->found)((u8 *)settings + use->found.offset, use->value);
        if (error && text_starts(error->message, OPTION_EXPECTED)) {
            char *message =
                xasprintf("bad value '%s' for %s: %s", use->value, use->spelling, error->message);
            free(error->message);
            error->message = message;
        }
        TRY(error);
    }
    return NULL;
}

static struct error *unknown_option(const struct parser *parser, const char *spelling,
                                    const char *word)
{
    struct nearest nearest;
    nearest_init(&nearest, word);
    vec_each (found, &parser->options)
        if (found->option->name && strlen(word) > 1 && !(found->option->form & OPTION_LACKING))
            nearest_offer(&nearest, found->option->name);
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "--");
    return error_remedy(error_usage("%s has no option %s", parser->command->name, spelling),
                        "%s'ferv %s --help' lists its options.", suggestion, parser->command->name);
}

static char *name_of(const struct found *found)
{
    const char *name = found->option->name;
    if (!found->is_negated)
        return xstrdup(name);
    return text_starts(name, NEGATION) ? xstrdup(name + strlen(NEGATION))
                                       : xasprintf(NEGATION "%s", name);
}

/* How well a word names a row. Of those that it fits, only the best are looked at. */
enum fit {
    FIT_NONE,
    FIT_NEGATION_PREFIX,
    FIT_NEWER_PREFIX,
    FIT_NEGATION,
    FIT_PREFIX,
    FIT_NAME,
};

static enum fit fit_of(const struct found *found, const char *word)
{
    AUTO_FREE char *name = found->option->name ? name_of(found) : NULL;
    if (!name || !*word || !text_starts(name, word))
        return FIT_NONE;
    if (text_equal(name, word))
        return found->is_negated ? FIT_NEGATION : FIT_NAME;
    if (found->is_negated)
        return FIT_NEGATION_PREFIX;
    return found->option->form < OPTION_NEWER ? FIT_PREFIX : FIT_NEWER_PREFIX;
}

static void find_long(const struct parser *parser, const char *word, option_list *matches)
{
    enum fit best = FIT_NEGATION_PREFIX;
    for (size_t i = 0; i < 2 * parser->options.count; i++) {
        struct found found = parser->options.items[i / 2];
        found.is_negated = i % 2;
        enum fit fit = fit_of(&found, word);
        if (fit > best)
            matches->count = 0;
        best = MAX(best, fit);
        if (fit == best && ((fit != FIT_NEGATION && fit != FIT_NAME) || !matches->count))
            vec_push(matches, found);
    }
}

static struct error *ambiguous(const char *spelling, const option_list *matches)
{
    AUTO_BUFFER names = {0};
    vec_each (found, matches) {
        AUTO_FREE char *name = name_of(found);
        const char *joint = found == vec_last(matches) ? " or " : ", ";
        buffer_printf(&names, "%s--%s", names.count ? joint : "", name);
    }
    return error_remedy(error_usage("%s is short for several options", spelling), "Write %s.",
                        buffer_as_text(&names));
}

static struct error *parse_long(struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    AUTO_FREE char *spelling = xstrndup(word, length);
    if (text_equal(word, "--help") || text_equal(word, "--help-all"))
        parser->wish = text_equal(word, "--help") ? HELP_SHORT : HELP_ALL;
    option_list matches = {0};
    find_long(parser, spelling + 2, &matches);
    struct error *error = !matches.count      ? unknown_option(parser, spelling, spelling + 2)
                          : matches.count > 1 ? ambiguous(spelling, &matches)
                                              : take(parser, *matches.items, spelling,
                                                     word[length] ? word + length + 1 : NULL);
    vec_deinit(&matches);
    return error;
}

static struct error *parse_letters(struct parser *parser, const char *word)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const char spelling[] = {'-', *letter, '\0'};
        const struct found *match = NULL;
        vec_each (found, &parser->options)
            match = found->option->letter == *letter ? found : match;
        if (*letter == 'h')
            parser->wish = HELP_SHORT;
        if (!match)
            return unknown_option(parser, spelling, word + 1);
        if (match->option->value)
            return take(parser, *match, spelling, letter[1] ? letter + 1 : NULL);
        TRY(take(parser, *match, spelling, NULL));
    }
    return NULL;
}

static struct error *parse_words(struct parser *parser)
{
    while (*parser->words && (*parser->words)[0] == '-' && (*parser->words)[1]) {
        const char *word = *parser->words++;
        if (text_equal(word, "--"))
            break;
        TRY(word[1] == '-' ? parse_long(parser, word) : parse_letters(parser, word));
    }
    return NULL;
}

static bool reads_recording(const struct command *command)
{
    options_each (option, command)
        if (option->name && text_equal(option->name, "input"))
            return true;
    return false;
}

/* A bad value before a bad option is the first fault on the line. */
static struct error *parser_finish(struct parser *parser, void *settings, struct error *error)
{
    error = error_first(apply(parser, settings), error);
    parser_deinit(parser);
    return error;
}

struct error *options_parse(const struct command *command, char **words, void *settings,
                            char ***operands)
{
    struct parser parser;
    parser_init(&parser, command, words);
    TRY(parser_finish(&parser, settings, parse_words(&parser)));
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
    struct parser parser;
    parser_init(&parser, command, words);
    struct error *error = NULL;
    size_t count = 0;
    while (!error && *parser.words) {
        error = parse_words(&parser);
        if (!error && *parser.words)
            words[count++] = *parser.words++;
    }
    TRY(parser_finish(&parser, settings, error));
    words[count] = NULL;
    *operands = count ? words : NULL;
    return NULL;
}

enum help_wish options_ask_for_help(const struct command *command, char **words)
{
    struct parser parser;
    parser_init(&parser, command, words);
    error_destroy(parse_words(&parser));
    parser_deinit(&parser);
    return parser.wish;
}

const struct option *options_find(const struct command *command, const char *name)
{
    struct parser parser;
    option_list matches = {0};
    parser_init(&parser, command, NULL);
    find_long(&parser, name, &matches);
    const struct option *option =
        matches.count == 1 && !matches.items->is_negated ? matches.items->option : NULL;
    vec_deinit(&matches);
    parser_deinit(&parser);
    return option;
}
