/* A command's options are a table, from which come both its parser and its help. */
#pragma once

#include "base/error.h"
#include "base/out.h"

/* Stores `value`, which is NULL if there is none, at `field`. */
typedef struct error *option_setter(void *field, const char *value);

enum option_form {
    OPTION_PLAIN,
    OPTION_ATTACHED, /* its value is optional, and only as -z3 or --name=3 */
    OPTION_LOOSE,    /* the same, and also the next word unless that is an option */
};

struct option {
    char letter; /* 0 if there is only the long form */
    const char *name;
    const char *value; /* its name in the help; NULL for a flag */
    option_setter *set;
    size_t offset;
    const char *help;
    enum option_form form;
};

/* Options that several commands share, for a struct at `offset` in the command's settings. */
struct option_group {
    const struct option *options; /* ends with one that has no setter */
    size_t offset;
};

#define MAX_OPTION_GROUPS 9

struct command {
    const char *name;
    const char *purpose;
    const char *operands; /* NULL if it takes none */
    struct option_group groups[MAX_OPTION_GROUPS];
    /* `arguments` are all of ferv's own. Sets `*exit_code` if it is not 0 or the error's. */
    struct error *(*run)(char **arguments, int *exit_code);
};

#define options_each(each, command)                                                                \
    array_each (group, (command)->groups)                                                          \
        for (const struct option *each = group->options; each && each->set; each++)

/* Parses up to the first operand, and sets `*operands` to the rest, or NULL if there are none. */
struct error *options_parse(const struct command *command, char **words, void *settings,
                            char ***operands) MUST_CHECK;
/* The same where options may follow operands. It moves the operands to the front of `words`. */
struct error *options_parse_mixed(const struct command *command, char **words, void *settings,
                                  char ***operands) MUST_CHECK;
/* Whether -h or --help comes before the operands. */
bool options_ask_for_help(const struct command *command, char **words);
/* "-o, --output FILE" */
void option_put_spelling(buffer *line, const struct option *option);
void options_print_help(struct out *out, const struct command *command);

/* Setters for the usual types. The parser adds the option's name to their errors. */
option_setter set_true, set_false;           /* bool */
option_setter set_text;                      /* const char * */
option_setter set_count;                     /* u64, at least 1 */
option_setter set_percent;                   /* double */
option_setter set_seconds, set_milliseconds; /* u64 nanoseconds; a unit may follow */
option_setter add_ids;                       /* i32_vec: "12,34" */
option_setter add_cpus;                      /* i32_vec: "0-3,8" */
option_setter add_names;                     /* string_vec: "a,b" */
option_setter set_nothing; /* for a flag of perf's that asks for what ferv always does */

/* What a setter returns for a value that is not of the kind described. */
struct error *option_expected(const char *kind) MUST_CHECK;
