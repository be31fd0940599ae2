#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/option_help.h"
#include "cli/perf_words.h"

static void print_overview(struct out *out)
{
    out_line(out, "Usage: ferv COMMAND [OPTIONS]\n\nA profiler for Linux. Start with: ferv run -- "
                  "./your-program\n");
    commands_each (command)
        out_line(out, "  %-17s%s", (*command)->name, (*command)->purpose);
    out_line(out, "\n'ferv COMMAND --help' lists a command's options, and 'ferv --version' gives "
                  "the version.");
}

/* The rest of a command's name after this first word: "", " record", or NULL if it has another. */
static const char *rest_of_name(const struct command *command, const char *word)
{
    const char *rest = text_starts(command->name, word) ? command->name + strlen(word) : NULL;
    return rest && (!*rest || *rest == ' ') ? rest : NULL;
}

/* Whether the word only begins commands, as "lock" does and "stat" does not. */
static bool is_family(const char *word)
{
    bool has_members = false;
    commands_each (command) {
        const char *rest = rest_of_name(*command, word);
        if (rest && !*rest)
            return false;
        has_members |= rest != NULL;
    }
    return has_members;
}

static void print_family(struct out *out, const char *word)
{
    out_line(out, "Usage: ferv %s COMMAND [OPTIONS]\n", word);
    commands_each (command)
        if (rest_of_name(*command, word))
            out_line(out, "  %-17s%s", (*command)->name, (*command)->purpose);
}

static const struct command *find_command(char **arguments, char **words)
{
    const struct command *plain = NULL, *member = NULL;
    commands_each (command) {
        const char *rest = rest_of_name(*command, words[0]);
        if (rest && *rest && words[1] && text_equal(rest + 1, words[1]))
            member = *command;
        plain = rest && !*rest ? *command : plain;
    }
    return !member || (plain && plain->operands && strstr(plain->operands, "COMMAND") &&
                       runs_program_named(arguments, words[1]))
               ? plain
               : member;
}

static struct error *unknown_command(char **words)
{
    TRY(refuse_perfs_command(words));
    const char *name = words[0];
    struct nearest nearest;
    nearest_init(&nearest, name + strspn(name, "-"));
    AUTO_BUFFER members = {0};
    commands_each (command) {
        const char *rest = rest_of_name(*command, name);
        if (rest)
            buffer_printf(&members, "%s%s", members.count ? "," : "", rest);
    }
    if (members.count)
        return error_remedy(
            error_usage(words[1] ? "%s has no command '%s'" : "%s needs a command", name, words[1]),
            "Its commands are%s.", buffer_as_text(&members));
    commands_each (command) {
        AUTO_FREE char *first = xstrndup((*command)->name, strcspn((*command)->name, " "));
        nearest_offer(&nearest, first);
    }
    nearest_offer(&nearest, "help");
    AUTO_FREE char *suggestion = nearest_finish(&nearest, *name == '-' ? "--" : "");
    return error_remedy(error_usage("unknown %s '%s'", *name == '-' ? "option" : "command", name),
                        "%s'ferv --help' lists the commands.", suggestion);
}

static bool is_one_of(const char *word, const char *name, const char *letter)
{
    return text_equal(word + (text_starts(word, "--") ? 2 : 0), name) || text_equal(word, letter);
}

static bool is_manual_option(const char *word)
{
    return is_one_of(word, "all", "-a") || is_one_of(word, "man", "-m") ||
           is_one_of(word, "info", "-i") || is_one_of(word, "web", "-w");
}

static void print_names(struct out *out)
{
    const char *last = "";
    commands_each (command) {
        int length = (int)strcspn((*command)->name, " ");
        if (strncmp(last, (*command)->name, (size_t)length) != 0)
            buffer_printf(&out->text, "%.*s ", length, (*command)->name);
        last = (*command)->name;
    }
    out_line(out, "help");
}

static struct error *dispatch(char **arguments, struct out *out, int *exit_code)
{
    const char *first = arguments[1];
    bool is_help = is_one_of(first, "help", "-h");
    if (text_equal(first, "--version") || text_equal(first, "-v") || text_equal(first, "-vv"))
        return version_command.run(arguments, exit_code);
    if (text_equal(first, "--list-cmds")) {
        print_names(out);
        return NULL;
    }
    /* perf's help takes the kind of manual to open. */
    while (is_help && arguments[2] && is_manual_option(arguments[2])) {
        arguments[1] = arguments[0];
        arguments++;
    }
    if (is_help && (!arguments[2] || is_one_of(arguments[2], "help", "-h"))) {
        print_overview(out);
        return NULL;
    }
    char **words = arguments + 1 + is_help;
    if (is_family(words[0]) && (words[1] ? is_one_of(words[1], "help", "-h") : is_help)) {
        print_family(out, words[0]);
        return NULL;
    }
    const struct command *command = find_command(arguments, words);
    if (!command)
        return unknown_command(words);
    enum help_wish wish = options_ask_for_help(command, words + 1 + !!strchr(command->name, ' '));
    if (!is_help && !wish)
        return command->run(arguments, exit_code);
    /* Tools search perf's help for the options that they may pass. */
    options_print_help(out, command, is_called_perf(arguments) ? HELP_ALL : wish);
    return NULL;
}

/*
 * A file that took the number of a closed standard stream would receive that stream's text. A
 * command finds the stream closed, as ferv did.
 */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            return;
}

int main(int count, char **arguments)
{
    static const int exit_codes[] = {[ERROR_FAILURE] = 1,
                                     [ERROR_USAGE] = 2,
                                     [ERROR_COMMAND_NOT_FOUND] = 127,
                                     [ERROR_COMMAND_NOT_RUNNABLE] = 126};
    occupy_standard_streams();
    struct error *error = count ? take_global_options(&arguments) : NULL;
    bool has_command = count && arguments[1];
    struct out out = {.fd = has_command ? STDOUT_FILENO : STDERR_FILENO};
    int exit_code = has_command ? 0 : exit_codes[ERROR_USAGE];
    if (!error && has_command)
        error = dispatch(arguments, &out, &exit_code);
    else if (!error)
        print_overview(&out);
    error = error_first(error, out_finish(&out));
    if (error) {
        console_print_error(error);
        exit_code = exit_codes[error->kind];
    }
    error_destroy(error);
    return exit_code;
}
