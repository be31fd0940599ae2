#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"

static const struct command *const commands[] = {
    &run_command,      &stat_command,   &record_command,       &report_command,
    &annotate_command, &top_command,    &script_command,       &list_command,
    &doctor_command,   &evlist_command, &buildid_list_command,
};

static void print_overview(struct out *out)
{
    out_line(out, "Usage: ferv COMMAND [OPTIONS]\n\nA profiler for Linux. Start with: ferv run -- "
                  "./your-program\n");
    array_each (command, commands)
        out_line(out, "  %-14s%s", (*command)->name, (*command)->purpose);
    out_line(out, "\n'ferv COMMAND --help' lists a command's options, and 'ferv --version' gives "
                  "the version.");
}

static struct error *find_command(const char *name, const struct command **found)
{
    struct nearest nearest = {.word = name + strspn(name, "-")};
    array_each (command, commands) {
        if (text_equal((*command)->name, name)) {
            *found = *command;
            return NULL;
        }
    }
    array_each (command, commands)
        nearest_offer(&nearest, (*command)->name);
    nearest_offer(&nearest, "help");
    nearest_offer(&nearest, "version");
    AUTO_FREE char *suggestion = nearest_finish(&nearest, *name == '-' ? "--" : "");
    return error_remedy(error_usage("unknown %s '%s'", *name == '-' ? "option" : "command", name),
                        "%s'ferv --help' lists the commands.", suggestion);
}

static bool is_one_of(const char *word, const char *name, const char *letter)
{
    return text_equal(word + (text_starts(word, "--") ? 2 : 0), name) || text_equal(word, letter);
}

static struct error *dispatch(char **arguments, struct out *out, int *exit_code)
{
    const char *first = arguments[1];
    const struct command *command = NULL;
    bool is_help = is_one_of(first, "help", "-h");
    if (is_one_of(first, "version", "-v")) {
        out_line(out, "ferv " FERV_VERSION);
        return NULL;
    }
    if (is_help && !arguments[2]) {
        print_overview(out);
        return NULL;
    }
    TRY(find_command(is_help ? arguments[2] : first, &command));
    if (!is_help && !options_ask_for_help(command, command_words(arguments)))
        return command->run(arguments, exit_code);
    options_print_help(out, command);
    return NULL;
}

/* A file that took the number of a closed standard stream would receive that stream's text. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return;
}

int main(int count, char **arguments)
{
    static const int exit_codes[] = {[ERROR_FAILURE] = 1,
                                     [ERROR_USAGE] = 2,
                                     [ERROR_COMMAND_NOT_FOUND] = 127,
                                     [ERROR_COMMAND_NOT_RUNNABLE] = 126};
    struct out out = {.fd = count > 1 ? STDOUT_FILENO : STDERR_FILENO};
    struct error *error = NULL;
    int exit_code = count > 1 ? 0 : exit_codes[ERROR_USAGE];
    occupy_standard_streams();
    if (count > 1)
        error = dispatch(arguments, &out, &exit_code);
    else
        print_overview(&out);
    error = error_first(error, out_finish(&out));
    if (error) {
        console_print_error(error);
        exit_code = exit_codes[error->kind];
    }
    error_destroy(error);
    return exit_code;
}
