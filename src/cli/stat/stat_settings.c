#include "cli/stat/stat_settings.h"

#include "base/text.h"
#include "capture/counting/event_cgroups.h"
#include "cli/control_options.h"
#include "cli/record_options.h"

static struct error *add_detail(void *field, UNUSED const char *value)
{
    ++*(unsigned *)field;
    return NULL;
}

#define SPLITTER(name, split)                                                                      \
    static struct error *name(void *field, UNUSED const char *value)                               \
    {                                                                                              \
        *(enum count_split *)field = split;                                                        \
        return NULL;                                                                               \
    }

SPLITTER(split_by_cpu, SPLIT_CPUS)
SPLITTER(split_by_thread, SPLIT_THREADS)
SPLITTER(split_by_core, SPLIT_CORES)
SPLITTER(split_by_die, SPLIT_DIES)
SPLITTER(split_by_socket, SPLIT_SOCKETS)
SPLITTER(split_by_node, SPLIT_NODES)

static struct error *set_interval(void *field, const char *value)
{
    TRY(set_milliseconds(field, value));
    return *(u64 *)field >= 1000000 ? NULL : option_expected("a millisecond or more");
}

static struct error *set_separator(void *field, const char *value)
{
    return set_text(field, text_equal(value, "\\t") ? "\t" : value);
}

static struct error *set_runs(void *field, const char *value)
{
    if (!text_equal(value, "0"))
        return set_count(field, value);
    *(u64 *)field = RUNS_FOREVER;
    return NULL;
}

static struct error *set_descriptor(void *field, const char *value)
{
    u64 number;
    if (!text_to_u64(value, &number) || number > INT32_MAX)
        return option_expected("a descriptor's number, such as 3");
    *(int *)field = (int)number;
    return NULL;
}

/* An empty one does nothing, as when a script's variable is not set. */
static struct error *set_shell_command(void *field, const char *value)
{
    *(const char **)field = *value ? value : NULL;
    return NULL;
}

static struct error *add_metrics(void *field, const char *value)
{
    return metrics_choose(field, value);
}

static struct error *add_cgroups(void *field, const char *value)
{
    return strpbrk(value, "{}[]()|*+?^$") ? option_expected("names of cgroups, and no pattern")
                                          : add_names(field, value);
}

static struct error *check_top_down_level(UNUSED void *field, const char *value)
{
    return text_equal(value, "0") || text_equal(value, "1")
               ? NULL
               : option_expected("1, or 0 for the deepest: ferv has only that level");
}

#define SETTING(member) offsetof(struct stat_settings, member)
#define CHOICE(member) SETTING(request.choice.member)

const struct option stat_counting_options[] = {
    {'e', "event", "EVENT,...", add_events, SETTING(request.events),
     "what to count; 'ferv list' shows the choice", 0},
    {0, "pfm-events", "EVENT,...", add_events, SETTING(request.events),
     "the same, as -e takes libpfm4's names too", OPTION_RARE},
    {'d', "detailed", NULL, add_detail, CHOICE(detail),
     "also count the data caches; twice, the other caches and TLBs; three times, prefetches", 0},
    {'M', "metrics", "NAME,...", add_metrics, CHOICE(metrics),
     "count what these metrics or groups need, such as IPC or TopdownL1, and give them",
     OPTION_NEWER},
    {0, "topdown", NULL, set_true, CHOICE(wants_top_down),
     "say what became of the CPU's issue slots", OPTION_RARE},
    {0, "td-level", "N", check_top_down_level, 0, "the depth of that, which can only be 1",
     OPTION_RARE},
    {'n', "null", NULL, set_true, CHOICE(has_no_defaults), "count nothing, and give only the times",
     OPTION_RARE},
    {0, "all-user", NULL, set_true, CHOICE(is_user_only), "count every event in user space only",
     OPTION_RARE},
    {0, "all-kernel", NULL, set_true, CHOICE(is_kernel_only),
     "count every event in the kernel only", OPTION_RARE},
    {'g', "group", NULL, set_true, CHOICE(is_one_group), "count all the events as one group",
     OPTION_RARE},
    {0, "cputype", "KIND", set_text, CHOICE(core_kind),
     "on a hybrid CPU, count only on this kind of core, such as core or atom", OPTION_RARE},
    {'r', "repeat", "N", set_runs, SETTING(runs),
     "run it N times, and give the mean and spread; with 0, print each run until interrupted", 0},
    {0, "table", NULL, set_true, SETTING(style.lists_runs), "with -r, list the time of each run",
     OPTION_RARE},
    {0, "compare", NULL, set_true, SETTING(compares),
     "take two commands, each as one word; run them in turn (default: 10 times each), and give "
     "each count's change",
     0},
    {0, "pre", "COMMAND", set_shell_command, SETTING(before),
     "a shell command to run before each run, uncounted", OPTION_NEWER},
    {0, "post", "COMMAND", set_shell_command, SETTING(after), "the same, after each run",
     OPTION_NEWER},
    {'S', "sync", NULL, set_true, SETTING(syncs), "write out the page cache before each run",
     OPTION_RARE},
    {'I', "interval-print", "MS", set_interval, SETTING(request.interval),
     "print the counts of each interval", 0},
    {0, "interval-count", "N", set_count, SETTING(request.interval_limit),
     "stop after this many intervals", 0},
    {0, "interval-clear", NULL, set_true, SETTING(style.always_heads),
     "clear the terminal before each interval", OPTION_RARE},
    {0, "per-thread", NULL, split_by_thread, SETTING(split),
     "with -p or -t, a row for each thread and what it starts", 0},
    {0, "for-each-cgroup", "NAME,...", add_cgroups, SETTING(request.cgroups),
     "count every event in each of these cgroups", OPTION_RARE},
    {'i', "no-inherit", NULL, set_true, SETTING(request.ignores_children),
     "leave out new threads and children", 0},
    {'D', "delay", "MS", set_delay, SETTING(request.delay),
     "start counting after this many milliseconds; with -1, when --control says so", 0},
    CONTROL_OPTION(SETTING(request.control_spec)),
    {0, "timeout", "MS", set_interval, SETTING(request.duration),
     "stop after this many milliseconds, and end the command", 0},
    {0, "sampler", "KIND", set_sampler, SETTING(request.sampler),
     "perf; ptrace, which here means rusage and /proc; or auto (the default), which takes those "
     "where perf events are refused",
     0},
    {'v', "verbose", NULL, set_true, SETTING(is_verbose),
     "also give each run's raw counts, with their times enabled and running", OPTION_RARE},
    {0, "quiet", NULL, set_true, SETTING(is_quiet), "print no counts and no notes", OPTION_RARE},
    {0},
};

const struct option stat_layout_options[] = {
    {'A', "no-aggr", NULL, split_by_cpu, SETTING(split), "with -a or -C, a row for each CPU", 0},
    {0, "per-core", NULL, split_by_core, SETTING(split), "the same for each core", OPTION_NEWER},
    {0, "per-die", NULL, split_by_die, SETTING(split), "the same for each die", OPTION_RARE},
    {0, "per-socket", NULL, split_by_socket, SETTING(split), "the same for each socket",
     OPTION_RARE},
    {0, "per-node", NULL, split_by_node, SETTING(split), "the same for each NUMA node",
     OPTION_RARE},
    {0, "hybrid-merge", NULL, set_true, SETTING(style.hides_parts),
     "on a hybrid CPU, give only each event's sum over all cores", 0},
    {0, "no-merge", NULL, set_true, SETTING(leaves_unmerged),
     "where an event is on several PMUs, give the count of each, and no sum", OPTION_RARE},
    {0, "scale", NULL, set_true, SETTING(scales),
     "scale up the events that took turns, as is the default; --no-scale gives what they saw",
     OPTION_RARE},
    {0, "metric-only", NULL, set_true, SETTING(style.has_only_metrics),
     "give the ratios in columns, and no counts", OPTION_RARE},
    {0, "no-metric-only", NULL, set_true, SETTING(refuses_only_metrics),
     "give the counts, even with --topdown", OPTION_RARE},
    {0, "summary", NULL, set_true, SETTING(has_summary), "after the intervals, give the totals",
     OPTION_RARE},
    {0, "no-csv-summary", NULL, set_true, SETTING(leaves_summary_unmarked),
     "under -x, do not start those with the word 'summary'", OPTION_RARE},
    {'x', "field-separator", "TEXT", set_separator, SETTING(style.separator),
     "print fields with this between them", 0},
    {'j', "json-output", NULL, set_true, SETTING(style.as_json),
     "print a line of JSON for each row", 0},
    {'B', "big-num", NULL, set_true, SETTING(style.groups_digits),
     "put commas in large numbers, as is the default in text", 0},
    {0, "no-big-num", NULL, set_false, SETTING(style.groups_digits), "leave the commas out", 0},
    {0, "log-fd", "N", set_descriptor, SETTING(log_fd),
     "print to this descriptor, not standard error", OPTION_RARE},
    {0},
};

const struct option stat_output_options[] = {
    {'o', "output", "FILE", set_text, SETTING(output), "print to this file, not standard error", 0},
    {0, "append", NULL, set_true, SETTING(appends), "add to the end of that file", 0},
    {0},
};

const struct option stat_record_options[] = {
    {'o', "output", "FILE", set_text, SETTING(recording),
     "the recording (default: perf.data); - is standard output", 0},
    MOOT(0, "append", NULL, "the counts are printed to no file"),
    {0},
};

const struct option stat_report_options[] = {
    {'i', "input", "FILE", set_text, SETTING(recording),
     "the recording (default: perf.data); - is standard input", 0},
    {'f', "force", NULL, set_true, SETTING(force), "read it even if it belongs to another user", 0},
    {0},
};

void stat_settings_init(struct stat_settings *settings, bool is_called_perf)
{
    *settings = (struct stat_settings){
        .style.groups_digits = true, .scales = true, .is_called_perf = is_called_perf};
    settings->request.events.hides_group_modifiers = is_called_perf;
}

void stat_settings_deinit(struct stat_settings *settings)
{
    count_request_deinit(&settings->request);
}

struct error *stat_settings_check_layout(const struct stat_settings *settings)
{
    if (settings->style.as_json && settings->style.separator)
        return error_usage("-x and -j cannot be combined");
    if (settings->output && settings->log_fd)
        return error_usage("-o and --log-fd cannot be combined");
    if (settings->style.hides_parts && settings->leaves_unmerged)
        return error_usage("--hybrid-merge and --no-merge cannot be combined");
    return NULL;
}

static struct error *check_comparing(const struct stat_settings *settings)
{
    const struct count_request *request = &settings->request;
    char *const *words = request->target.command;
    if (!target_is_command(&request->target) || !words[1] || words[2] || request->interval ||
        settings->runs == 1 || settings->runs == RUNS_FOREVER)
        return error_remedy(
            error_usage("--compare takes two commands and two runs or more, and no -I or target"),
            "Quote each, as in: ferv stat --compare './old input' './new input'");
    if (request->choice.metrics.count || request->choice.wants_top_down ||
        settings->style.has_only_metrics || settings->style.lists_runs)
        return error_usage("--compare gives the changes of counts, and no metrics or --table");
    return NULL;
}

static struct error *check_runs(const struct stat_settings *settings)
{
    const struct count_request *request = &settings->request;
    if (settings->runs > 1 &&
        (!request->target.command || request->interval || settings->split == SPLIT_THREADS))
        return error_usage("-r needs a command, and cannot be combined with -I or --per-thread");
    if (settings->style.lists_runs && (settings->runs < 2 || settings->runs == RUNS_FOREVER))
        return error_usage("--table needs -r, with two runs or more");
    if (request->interval_limit && !request->interval)
        return error_usage("--interval-count needs -I");
    if (settings->recording && (settings->runs > 1 || settings->compares || request->cgroups.count))
        return error_usage("stat record cannot take -r, --compare or several cgroups");
    if (settings->recording && request->choice.has_no_defaults && !request->events.events.count)
        return error_usage("with --null, stat record would have no counts to write");
    return NULL;
}

static struct error *check_places(const struct stat_settings *settings)
{
    const struct count_request *request = &settings->request;
    const struct target *target = &request->target;
    if (request->cgroups.count && (target->cgroup || target_is_attached(target)))
        return error_usage("--for-each-cgroup cannot be combined with -G, -p or -t");
    if (settings->split == SPLIT_CPUS && !target_is_cpu_wide(target))
        return error_usage("-A needs -a or -C");
    if (split_is_sum(settings->split) && !target_is_cpu_wide(target))
        return error_usage("--per-core, --per-die, --per-socket and --per-node need -a or -C");
    if (settings->split == SPLIT_THREADS && !target_is_attached(target))
        return error_usage("--per-thread needs -p or -t");
    if (target_is_attached(target) && target->cpus.count)
        return error_usage("stat cannot combine -C with -p or -t");
    return NULL;
}

/* Under ferv's name, the last of several -G counts, unless it is a list. */
static bool has_cgroup_for_each_event(const struct stat_settings *settings)
{
    const struct target *target = &settings->request.target;
    return target_names_several_cgroups(target) &&
           (settings->is_called_perf || cgroup_is_list(target->cgroup));
}

struct error *stat_settings_settle(struct stat_settings *settings)
{
    struct count_request *request = &settings->request;
    if (!request->cgroups.count && !target_is_attached(&request->target) &&
        has_cgroup_for_each_event(settings)) {
        TRY(event_cgroups_assign(&request->events, &request->target.cgroup_names,
                                 &request->cgroups));
        request->target.cgroup = NULL;
    }
    request->target.system_wide |= request->cgroups.count && !target_is_attached(&request->target);
    if (settings->compares)
        TRY(check_comparing(settings));
    TRY(check_runs(settings));
    TRY(check_places(settings));
    TRY(stat_settings_check_layout(settings));
    if (request->choice.is_user_only && request->choice.is_kernel_only)
        return error_usage("--all-user and --all-kernel cannot be combined");
    /* A recording keeps the count of each CPU, so that a report can sum them as it likes. */
    bool needs_cpus = split_is_sum(settings->split) ||
                      (settings->recording && target_is_cpu_wide(&request->target));
    request->split = needs_cpus ? SPLIT_CPUS : settings->split;
    request->choice.sums_whole_cores = target_is_cpu_wide(&request->target) &&
                                       !request->target.cpus.count && !request->target.cgroup &&
                                       !request->cgroups.count && settings->split != SPLIT_CPUS;
    request->keeps_stdout = settings->recording && text_equal(settings->recording, "-");
    settings->is_quiet |= request->keeps_stdout;
    request->choice.as_perf = settings->is_called_perf;
    request->announces_delay = request->wants_all_cpu_time = settings->is_called_perf;
    return NULL;
}
