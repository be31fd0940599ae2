#include "base/text.h"
#include "describe.h"

static int first_word_length(const struct command *command)
{
    return (int)strcspn(command->name, " ");
}

/* "record" of "lock record", or NULL. */
static const char *second_word(const struct command *command)
{
    return strchr(command->name, ' ') ? strchr(command->name, ' ') + 1 : NULL;
}

static bool starts_family(const struct command *const *command)
{
    return command == all_commands || !second_word(*command) ||
           strncmp(command[-1]->name, (*command)->name, (size_t)first_word_length(*command) + 1) !=
               0;
}

/* Such as "stat record", where "stat" is a command too. */
static bool extends_command(const struct command *member)
{
    size_t length = (size_t)first_word_length(member);
    commands_each (command)
        if (second_word(member) && strlen((*command)->name) == length &&
            text_starts(member->name, (*command)->name))
            return true;
    return false;
}

/* From the last, so that a pattern for "stat record" comes before that for "stat". */
#define commands_each_backwards(command)                                                           \
    for (const struct command *const *command = end_of_commands(); command-- != all_commands;)

static const struct command *const *end_of_commands(void)
{
    const struct command *const *end = all_commands;
    while (*end)
        end++;
    return end;
}

static bool is_offered(const struct option *option)
{
    return option_is_common(option) || option->form & OPTION_RARE;
}

/* For the inside of single quotes in any of the shells. */
static void put_plain(struct out *out, const char *text)
{
    for (; *text; text++)
        if (!strchr("'\\", *text))
            buffer_u8(&out->text, *text == '[' ? '(' : *text == ']' ? ')' : (u8)*text);
}

static void put_command_words(struct out *out)
{
    commands_each (command) {
        if (starts_family(command))
            buffer_printf(&out->text, "    \"1 \"*) choices+=\" %.*s\" ;;&\n",
                          first_word_length(*command), (*command)->name);
        if (second_word(*command))
            buffer_printf(&out->text, "    \"2 %.*s \"*) %schoices+=\" %s\" ;;&\n",
                          first_word_length(*command), (*command)->name,
                          extends_command(*command) ? "[[ $word ]] && " : "",
                          second_word(*command));
    }
}

void describe_bash(struct out *out)
{
    out_line(out, "_ferv() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n    COMPREPLY=()\n"
                  "    [[ \" ${COMP_WORDS[*]:1:COMP_CWORD-1} \" == *\" -- \"* ]] && return\n"
                  "    case \"$COMP_CWORD ${COMP_WORDS[1]} ${COMP_WORDS[2]} \" in");
    put_command_words(out);
    out_line(out,
             "    esac\n    [[ $word == -* ]] && case \"${COMP_WORDS[1]} ${COMP_WORDS[2]} \" in");
    commands_each_backwards (command) {
        buffer_printf(&out->text, "    \"%s \"*) choices=\"--help", (*command)->name);
        options_each (option, *command) {
            if (!is_offered(option))
                continue;
            if (option->letter)
                buffer_printf(&out->text, " -%c", option->letter);
            if (option->name)
                buffer_printf(&out->text, " --%s", option->name);
        }
        out_line(out, "\" ;;");
    }
    out_line(out, "    esac\n    if [[ ${COMP_WORDS[COMP_CWORD-1]} == -e && ${COMP_WORDS[1]} =~ "
                  "^(stat|record|run|top)$ ]]; then\n"
                  "        choices=$(\"${COMP_WORDS[0]}\" list 2>/dev/null | awk '/^  [^ ]/ { "
                  "print $1 }')\n    fi\n"
                  "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n}\ncomplete "
                  "-o default -F _ferv ferv");
}

static void put_zsh_option(struct out *out, const struct option *option, const char *spelling)
{
    buffer_printf(&out->text, " \\\n        '*%s[", spelling);
    put_plain(out, option->help);
    buffer_text(&out->text, !option_needs_value(option)            ? "]'"
                            : text_equal(option->value, "PID,...") ? "]:pid:_pids'"
                                                                   : "]:value:_files'");
}

static void put_zsh_choice(struct out *out, const char *word, int length, const char *purpose)
{
    buffer_printf(&out->text, "choices+='%.*s:", length, word);
    put_plain(out, purpose);
    out_line(out, "'");
}

void describe_zsh(struct out *out)
{
    out_line(out, "#compdef ferv\nlocal -a choices");
    commands_each (command) {
        if (starts_family(command)) {
            buffer_text(&out->text, "((CURRENT == 2)) && ");
            put_zsh_choice(out, (*command)->name, first_word_length(*command), (*command)->purpose);
        }
        if (second_word(*command)) {
            buffer_printf(&out->text, "((CURRENT == 3)) && [[ $words[2] == %.*s ]] && ",
                          first_word_length(*command), (*command)->name);
            if (extends_command(*command))
                buffer_printf(&out->text, "[[ -n $PREFIX && %s == $PREFIX* ]] && ",
                              second_word(*command));
            put_zsh_choice(out, second_word(*command), -1, (*command)->purpose);
        }
    }
    out_line(
        out,
        "(($#choices)) && { _describe command choices; return }\ncase \"$words[2] $words[3] \" in");
    commands_each_backwards (command) {
        int words = second_word(*command) ? 2 : 1;
        buffer_printf(&out->text,
                      "\"%s \"*)\n    shift %d words; ((CURRENT -= %d))\n    _arguments -S",
                      (*command)->name, words, words);
        options_each (option, *command) {
            if (!is_offered(option))
                continue;
            AUTO_FREE char *name = option->name ? xasprintf("--%s", option->name) : NULL;
            if (option->letter)
                put_zsh_option(out, option, (char[]){'-', option->letter, '\0'});
            if (name)
                put_zsh_option(out, option, name);
        }
        out_line(out, " '*:: :%s' ;;",
                 (*command)->operands && strstr((*command)->operands, "COMMAND") ? "_normal"
                                                                                 : "_files");
    }
    out_line(out, "esac");
}

static void end_fish_line(struct out *out, const char *description)
{
    buffer_text(&out->text, " -d '");
    put_plain(out, description);
    out_line(out, "'");
}

void describe_fish(struct out *out)
{
    out_line(out, "function __ferv_after\n    string match -qr -- \"^\\S+$argv\" (commandline -opc "
                  "| string join ' ')' '\nend");
    commands_each (command) {
        int length = first_word_length(*command);
        if (starts_family(command)) {
            buffer_printf(&out->text, "complete -c ferv -f -n \"__ferv_after ' \\$'\" -a %.*s",
                          length, (*command)->name);
            end_fish_line(out, (*command)->purpose);
        }
        if (second_word(*command)) {
            buffer_printf(&out->text, "complete -c ferv -f -n \"__ferv_after ' %.*s \\$'\" -a %s",
                          length, (*command)->name, second_word(*command));
            end_fish_line(out, (*command)->purpose);
        }
        options_each (option, *command) {
            if (!is_offered(option))
                continue;
            buffer_printf(&out->text, "complete -c ferv -n \"__ferv_after ' %s '\"%s",
                          (*command)->name, option_needs_value(option) ? " -r" : "");
            if (option->letter)
                buffer_printf(&out->text, " -s %c", option->letter);
            if (option->name)
                buffer_printf(&out->text, " -l %s", option->name);
            end_fish_line(out, option->help);
        }
    }
}
