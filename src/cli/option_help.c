#include "cli/option_help.h"

#include "base/text.h"

#define HELP_COLUMN 30
#define HELP_WIDTH 100

void option_put_spelling(buffer *line, const struct option *option)
{
    static const char *const value_forms[][2] = {{" ", ""}, {"[=", "]"}, {" [", "]"}};
    const char *const *around = value_forms[option->form & (OPTION_ATTACHED | OPTION_LOOSE)];
    if (option->letter)
        buffer_printf(line, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        buffer_printf(line, "--%s", option->name);
    if (option->value)
        buffer_printf(line, "%s%s%s", around[0], option->value, around[1]);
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

static bool is_rare(const struct option *option)
{
    return option->form & OPTION_RARE;
}

static size_t count_options(const struct command *command, bool (*is_wanted)(const struct option *))
{
    size_t count = 0;
    options_each (option, command)
        count += is_wanted(option);
    return count;
}

static void print_section(struct out *out, const struct command *command, const char *title,
                          bool (*is_wanted)(const struct option *))
{
    if (title && count_options(command, is_wanted))
        out_line(out, "\n%s:\n", title);
    options_each (option, command)
        if (is_wanted(option))
            print_option(out, option);
}

void options_print_help(struct out *out, const struct command *command, enum help_wish wish)
{
    out_line(out, "Usage: ferv %s [OPTIONS]%s%s\n\n%s.\n", command->name,
             command->operands ? " " : "", command->operands ? command->operands : "",
             command->purpose);
    print_section(out, command, NULL, option_is_common);
    print_option(out, &(struct option){.letter = 'h', .name = "help", .help = "show this help"});
    if (count_options(command, is_rare) || count_options(command, option_is_accepted))
        print_option(out, &(struct option){.name = "help-all", .help = "show every option"});
    if (wish != HELP_ALL)
        return;
    print_section(out, command, "More options", is_rare);
    print_section(out, command, "Options of perf's that change nothing", option_is_accepted);
}
