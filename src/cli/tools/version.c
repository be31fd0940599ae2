#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"

/* Scripts compare this with the perf that first had an option. */
#define PERF_VERSION "6.1.0"

static const struct option options[] = {
    {0, "build-options", NULL, set_true, 0, "say which of perf's optional features ferv has", 0},
    {0},
};

/* By perf's names, which tools such as hotspot look for. */
static void print_features(struct out *out)
{
    static const struct {
        const char *name;
        bool is_on;
        const char *remark;
    } features[] = {
        {"dwarf", true, "lines and inlined calls"},
        {"libelf", true, "symbols"},
        {"libdw-dwarf-unwind", true, "--call-graph dwarf"},
        {"libtraceevent", true, "the fields of tracepoints"},
        {"libpfm4", true, "vendors' event names, where it is installed"},
        {"zstd", true, "-z"},
        {"lzma", true, "MiniDebugInfo"},
        {"aio", true, "--aio is accepted"},
        {"debuginfod", true, "$DEBUGINFOD_URLS"},
        {"bpf", false, "events from BPF programs"},
        {"libperl", false, "scripts in Perl"},
        {"libpython", false, "scripts in Python"},
    };
    array_each (feature, features)
        out_line(out, "%22s: [ %-3s ]  # %s", feature->name, feature->is_on ? "on" : "OFF",
                 feature->remark);
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct out out = {.fd = STDOUT_FILENO};
    bool with_features = text_equal(arguments[1], "-vv");
    char **ignored;
    TRY(options_parse(&version_command, command_words(arguments), &with_features, &ignored));
    out_line(&out, is_called_perf(arguments) ? "perf version " PERF_VERSION "-ferv-" FERV_VERSION
                                             : "ferv " FERV_VERSION);
    if (with_features)
        print_features(&out);
    return out_finish(&out);
}

const struct command version_command = {"version", "Print the version", "", {{options, 0}}, run};
