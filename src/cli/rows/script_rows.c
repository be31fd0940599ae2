#include "cli/rows/script_rows.h"

#define NO_INTERPRETER                                                                             \
    "ferv runs no Perl or Python. 'ferv script -l' lists the scripts that are built in, and a "    \
    "program of your own can read 'ferv script -F' or 'ferv data convert --to-json'."
#define NO_TRACES                                                                                  \
    "hardware traces, such as Intel PT's, are not decoded. 'ferv calls' times each call of a "     \
    "function."
#define NO_FILTERS                                                                                 \
    "it loads no libraries that filter samples. Use --comms, --dsos, --symbols, --time and their " \
    "like, or filter the text."
#define NO_GUESTS "the code of a virtual machine's guest is not named. Record inside the guest."

const struct option script_rows[] = {
    ALWAYS('a', "all-cpus", NULL, "the samples of all the CPUs that were recorded are printed"),
    MOOT('v', "verbose", NULL, "what is missing is said in any case"),
    ALWAYS(0, "merge-callchains", NULL, "a deferred user stack is joined to its sample"),
    MOOT(0, "addr2line", "PROGRAM", "source lines are read with no other program"),
    MOOT(0, "max-blocks", "N", "it is for the field brstackinsn, which is refused"),
    MOOT(0, "graph-function", "NAME,...", "it is for --call-trace, which is refused"),
    MOOT(0, "dlarg", "WORD", "it is for --dlfilter, which is refused"),
    LACKING('s', "script", "FILE", NO_INTERPRETER),
    LACKING('g', "gen-script", "LANGUAGE", NO_INTERPRETER),
    LACKING(0, "call-trace", "OPTIONS", NO_TRACES, OPTION_ATTACHED),
    LACKING(0, "call-ret-trace", "OPTIONS", NO_TRACES, OPTION_ATTACHED),
    LACKING(0, "insn-trace", "FORM", NO_TRACES, OPTION_ATTACHED),
    LACKING(0, "xed", "OPTIONS",
            "it does not pass its output through xed. -F +insn prints an instruction's bytes, and "
            "'ferv annotate' its text.",
            OPTION_ATTACHED),
    LACKING(0, "dlfilter", "FILE", NO_FILTERS),
    LACKING(0, "list-dlfilters", NULL, NO_FILTERS),
    LACKING(0, "guest-code", NULL, NO_GUESTS),
    LACKING(0, "guestkallsyms", "FILE", NO_GUESTS),
    LACKING(0, "guestmodules", "FILE", NO_GUESTS),
    LACKING(0, "guestmount", "FOLDER", NO_GUESTS),
    LACKING(0, "guestvmlinux", "FILE", NO_GUESTS),
    {0},
};
