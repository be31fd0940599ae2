#include "cli/perf_words.h"

#include "base/text.h"
#include "cli/options.h"

static struct error *set_cache(UNUSED void *field, const char *value)
{
    setenv("PERF_BUILDID_DIR", value, true);
    return *value ? NULL : option_expected("a folder");
}

static const struct option global_options[] = {
    {0, "buildid-dir", "FOLDER", set_cache, 0, "perf's cache of binaries", 0},
    MOOT(0, "no-pager", NULL, "ferv starts no pager"),
    MOOT(0, "debug", "NAME=LEVEL", "perf's own messages"),
    MOOT(0, "debugfs-dir", "FOLDER", "ferv finds tracefs by itself"),
    LACKING('p', "paginate", NULL, "it starts no pager. Pipe the output to one."),
    LACKING(0, "exec-path", "FOLDER", "it has no helper programs or scripts.", OPTION_ATTACHED),
    LACKING(0, "html-path", NULL, "it has no HTML manual. Use 'man ferv'."),
    {0},
};

static const struct command ferv_itself = {"ferv", NULL, "COMMAND", {{global_options, 0}}, NULL};

/* How many words the option at `word` takes up, or 0 if it is none of those. */
static size_t length_of_global(char **word)
{
    options_each (option, &ferv_itself) {
        AUTO_FREE char *name = xasprintf("--%s", option->name);
        if (text_equal(*word, name) || text_equal(*word, (char[]){'-', option->letter, '\0'}))
            return option->letter || !option_needs_value(option) || !word[1] ? 1 : 2;
        if (text_starts(*word, name) && (*word)[strlen(name)] == '=')
            return 1;
    }
    return 0;
}

struct error *take_global_options(char ***arguments)
{
    char **all = *arguments;
    for (size_t length; all[1] && !text_equal(all[1], "-") && (length = length_of_global(all + 1));
         all += length) {
        char *words[] = {all[1], length > 1 ? all[2] : NULL, NULL};
        TRY(options_parse(&ferv_itself, words, all, NULL));
        all[length] = all[0];
    }
    *arguments = all;
    return NULL;
}

static const struct {
    const char *name, *what, *remedy;
} lacking_commands[] = {
    {"bench", "benchmarks of the kernel", "To time a program of your own, use 'ferv stat -r 10'."},
    {"c2c", "a search for contended cache lines",
     "'ferv mem record' and 'ferv mem report' show the slow loads, and where their data was."},
    {"check", "a test for a feature", "'ferv version --build-options' lists them."},
    {"config", "its file of settings", "ferv reads no ~/.perfconfig: give the options themselves."},
    {"daemon", "sessions in the background",
     "Use 'ferv agent', or 'ferv record --overwrite --switch-output'."},
    {"ftrace", "the kernel's function tracer",
     "'ferv calls' times a program's functions, and 'ferv probe' adds events in the kernel's."},
    {"iostat", "the traffic of PCIe ports", "Give the uncore events to 'ferv stat -a -e'."},
    {"kallsyms", "a search of the kernel's symbols", "Search /proc/kallsyms."},
    {"kmem", "the kernel's allocations",
     "Use 'ferv record -g -e kmem:kmalloc', or for a program's own 'ferv heap'."},
    {"kvm", "profiles of a guest from its host", "Run ferv inside the guest."},
    {"kwork", "the time in interrupts and work queues",
     "Use 'ferv record -a -e irq:*,workqueue:*' and 'ferv script'."},
    {"lock info", "the threads and locks of a recording", "Use 'ferv lock report'."},
    {"lock script", "a recording's events as text", "Use 'ferv script'."},
    {"sched map", "a map of the CPUs over time", "Use 'ferv sched timehist'."},
    {"sched replay", "a replay of the load", "'ferv sched latency' sums it up."},
    {"sched script", "a recording's events as text", "Use 'ferv script'."},
    {"sched stats", "the scheduler's own counts", "Use 'ferv sched latency'."},
    {"test", "its own tests", "Use 'ferv doctor --self-test'."},
    {"timechart", "a chart of tasks over time", "'ferv run --html FILE' has a timeline."},
};

struct error *refuse_perfs_command(char **words)
{
    AUTO_FREE char *both = xasprintf("%s %s", words[0], words[1] ? words[1] : "");
    array_each (command, lacking_commands)
        if (text_equal(command->name, words[0]) || text_equal(command->name, both))
            return error_remedy(
                error_usage("ferv lacks perf's command '%s': %s", command->name, command->what),
                "%s", command->remedy);
    return NULL;
}
