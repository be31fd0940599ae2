/* A command's options are a table, from which come both its parser and its help. */
#pragma once

#include "base/error.h"
#include "base/out.h"

/* Stores `value`, which is NULL if there is none, at `field`. */
typedef struct error *option_setter(void *field, const char *value);

enum option_form {
    OPTION_PLAIN,
    OPTION_ATTACHED = BIT(0), /* its value is optional, and only as -z3 or --name=3 */
    OPTION_LOOSE = BIT(1),    /* the same, and also the next word unless that is an option */
    /* An abbreviation that fits one row without this, or any of the flags below, stays that row's.
     */
    OPTION_NEWER = BIT(2),
    OPTION_RARE = BIT(3), /* only --help-all lists it */
    OPTION_ALWAYS = BIT(4),
    OPTION_MOOT = BIT(5),
    OPTION_LACKING = BIT(6),
};

struct option {
    char letter; /* 0 if there is only the long form */
    const char *name;
    const char *value; /* its name in the help; NULL for a flag */
    option_setter *set;
    size_t offset;
    const char *help;
    u32 form; /* enum option_form */
};

/*
 * Rows for perf's options that set nothing. The last argument, which may be left out, is
 * OPTION_ATTACHED or OPTION_LOOSE.
 *
 *   ALWAYS   ferv already does what it asks. So its negation is refused.
 *   MOOT     It cannot change the result, and nor can its negation.
 *   LACKING  It is refused. `help` is the reason, and then a sentence on what to use.
 */
// clang-format off
#define IDLE_ROW(kind, letter, name, value, help, ...)                                             \
    {letter, name, value, set_nothing, 0, help, (kind) | (__VA_ARGS__ + 0)}
// clang-format on
#define ALWAYS(...) IDLE_ROW(OPTION_ALWAYS, __VA_ARGS__)
#define MOOT(...) IDLE_ROW(OPTION_MOOT, __VA_ARGS__)
#define LACKING(...) IDLE_ROW(OPTION_LACKING, __VA_ARGS__)

static inline bool option_needs_value(const struct option *option)
{
    return option->value && !(option->form & (OPTION_ATTACHED | OPTION_LOOSE));
}

static inline bool option_is_accepted(const struct option *option)
{
    return option->form & (OPTION_ALWAYS | OPTION_MOOT);
}

static inline bool option_is_common(const struct option *option)
{
    return option->form < OPTION_RARE;
}

/* Options that several commands share, for a struct at `offset` in the command's settings. */
struct option_group {
    const struct option *options; /* ends with one that has no setter */
    size_t offset;
};

#define MAX_OPTION_GROUPS 14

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

/*
 * --no-NAME takes back each earlier --NAME, and turns a flag off; --NAME does the same for a row
 * called no-NAME. A long name may be abbreviated.
 *
 * Parses up to the first operand, and sets `*operands` to the rest, or NULL if there are none.
 */
struct error *options_parse(const struct command *command, char **words, void *settings,
                            char ***operands) MUST_CHECK;
/* The same where options may follow operands. It moves the operands to the front of `words`. */
struct error *options_parse_mixed(const struct command *command, char **words, void *settings,
                                  char ***operands) MUST_CHECK;

/* The one row that a long name or its abbreviation stands for, not negated; or NULL. */
const struct option *options_find(const struct command *command, const char *name);

enum help_wish {
    HELP_NONE,
    HELP_SHORT,
    HELP_ALL,
};

/* Whether -h, --help or --help-all comes before the operands. */
enum help_wish options_ask_for_help(const struct command *command, char **words);

/* Setters for the usual types. The parser adds the option's name to their errors. */
option_setter set_true, set_false;           /* bool */
option_setter set_text;                      /* const char * */
option_setter set_count;                     /* u64, at least 1 */
option_setter set_percent;                   /* double */
option_setter set_seconds, set_milliseconds; /* u64 nanoseconds; a unit may follow */
option_setter add_ids;                       /* i32_vec: "12,34" */
option_setter add_cpus;                      /* i32_vec: "0-3,8" */
option_setter add_names;                     /* string_vec: "a,b" */
option_setter set_nothing;

#define OPTION_EXPECTED "expected "

/* What a setter returns for a value that is not of the kind described. */
struct error *option_expected(const char *kind) MUST_CHECK;
