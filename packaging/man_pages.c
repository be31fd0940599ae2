#include "cli/option_help.h"
#include "describe.h"

char *page_name_of(const struct command *command)
{
    char *name = xasprintf("ferv-%s", command->name), *space = strchr(name, ' ');
    if (space)
        *space = '-';
    return name;
}

/* Starts with a character of no width, so that no text is taken for a request. */
static void put_text(struct out *out, const char *text)
{
    buffer_text(&out->text, "\\&");
    for (; *text; text++)
        buffer_printf(&out->text,
                      *text == '-'    ? "\\-"
                      : *text == '\\' ? "\\e"
                      : *text == '\'' ? "\\(aq"
                                      : "%c",
                      *text);
}

static void print_option(struct out *out, const struct option *option)
{
    AUTO_BUFFER spelling = {0};
    option_put_spelling(&spelling, option);
    buffer_text(&out->text, ".TP\n\\fB");
    put_text(out, buffer_as_text(&spelling));
    out_line(out, "\\fR");
    put_text(out, option->help);
    out_newline(out);
}

static void print_overview(struct out *out)
{
    out_line(out, ".SH DESCRIPTION\nferv takes the commands, flags and files of perf. It gives "
                  "whole stacks on any binary, the time\n"
                  "that a program waits, and a plain answer, with no root. Start with:\n.PP\n.B "
                  "ferv run \\-\\- ./app\n.SH COMMANDS");
    commands_each (command) {
        AUTO_FREE char *name = page_name_of(*command);
        out_line(out, ".TP\n.BR %s (1)\n%s.", name, (*command)->purpose);
    }
    out_line(out,
             ".SH EXIT STATUS\nA command that runs a program returns its status, or 127 if it is "
             "not found. Otherwise 0 is success,\n"
             "1 failure and 2 a usage error.\n.SH ENVIRONMENT\n.TP\n.B DEBUGINFOD_URLS\nServers of "
             "debug files. With none, ferv asks for none.\n"
             ".TP\n.B NO_COLOR\nTurns colours off.\n.SH SEE ALSO\nThe manual, in share/doc/ferv.");
}

void describe_man_page(struct out *out, const struct command *command)
{
    AUTO_FREE char *name = command ? page_name_of(command) : xstrdup("ferv");
    out_line(out,
             ".TH %s 1 \"\" \"ferv " FERV_VERSION
             "\" \"ferv manual\"\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.B ferv %s",
             name, name, command ? command->purpose : "A profiler for Linux",
             command ? command->name : "COMMAND");
    put_text(out, "[OPTIONS] ");
    put_text(out, command && command->operands ? command->operands : "");
    out_newline(out);
    if (!command) {
        print_overview(out);
        return;
    }
    out_line(out, ".SH OPTIONS");
    options_each (option, command)
        if (!(option->form & OPTION_LACKING))
            print_option(out, option);
    print_option(out, &(struct option){.name = "help-all", .help = "list all of these"});
    out_line(out, ".SH SEE ALSO\n.BR ferv (1)");
}
