#include "cli/record_options.h"

#include <unistd.h>

#include "base/text.h"
#include "capture/control/event_filter.h"
#include "cli/control_options.h"
#include "event/parse.h"

#define MAX_COMPRESSION_LEVEL 22
#define MAX_RING_SIZE (1024 * MIB)

struct error *add_events(void *field, const char *value)
{
    return evlist_parse(field, value);
}

static struct error *add_filter(void *field, const char *value)
{
    if (!*value)
        return option_expected("a condition such as 'count > 1'");
    if (event_filter_add(field, value))
        return NULL;
    return error_remedy(error_usage("--filter is for the tracepoints of the -e before it"),
                        "Write it as: -e syscalls:sys_enter_write --filter 'count > 1'");
}

const struct option filter_options[] = {
    {0, "filter", "CONDITION", add_filter, 0,
     "take only the hits of the tracepoint before it that fit, such as 'count > 1'", OPTION_NEWER},
    {0},
};

static struct error *set_frequency(void *field, const char *value)
{
    if (!text_equal(value, "max"))
        return set_count(field, value);
    *(u64 *)field = FREQUENCY_MAX;
    return NULL;
}

/* What follows a comma is for the ring of a hardware trace, which ferv never has. */
struct error *set_ring_size(void *field, const char *sizes)
{
    AUTO_FREE char *value = xstrndup(sizes, strcspn(sizes, ","));
    u64 page = (u64)sysconf(_SC_PAGESIZE), size;
    if (*sizes == ',' && text_to_size(sizes + 1, &size))
        return NULL;
    bool in_pages = text_to_u64(value, &size);
    if ((!in_pages && !text_to_size(value, &size)) || !size ||
        size > MAX_RING_SIZE / (in_pages ? page : 1))
        return option_expected("a number of pages, or a size up to 1G such as 512K or 8M");
    size *= in_pages ? page : 1;
    for (*(u64 *)field = page; *(u64 *)field < size;)
        *(u64 *)field *= 2;
    return NULL;
}

static struct error *set_compression(void *field, const char *value)
{
    u64 level = 1;
    if (value && (!text_to_u64(value, &level) || level > MAX_COMPRESSION_LEVEL))
        return option_expected("a level from 1 to 22");
    *(u32 *)field = (u32)level;
    return NULL;
}

static bool add_range(u64_vec *turns, char *range)
{
    const char *first = strsep(&range, "-");
    const char *texts[] = {first, range};
    array_each (text, texts) {
        u64 time;
        if (!*text || !text_to_duration(*text, MILLISECOND, &time) ||
            (turns->count && time < *vec_last(turns)))
            return false;
        vec_push(turns, time);
    }
    return true;
}

static struct error *set_times(void *field, const char *value)
{
    struct record_request *request = field;
    string_vec ranges = {0};
    request->turns.count = 0;
    struct error *error = set_delay(&request->delay, value);
    if (!error || !*value || !strchr(value + 1, '-'))
        return error;
    error_destroy(error);
    text_split(&ranges, value, ",");
    bool is_valid = true;
    vec_each (range, &ranges)
        is_valid &= add_range(&request->turns, *range);
    string_vec_deinit(&ranges);
    request->delay = DELAY_UNTIL_ENABLED;
    return is_valid ? NULL : option_expected("rising ranges of milliseconds, such as 10-20,30-40");
}

struct error *set_call_graph(void *field, const char *value)
{
    struct sampling *sampling = field;
    u64 size = 0, frames = 0;
    if (!value) /* -g leaves an earlier --call-graph as it is */
        sampling->stacks = sampling->stacks ? sampling->stacks : STACKS_UNWOUND;
    else if (text_equal(value, "fp") || text_equal(value, "lbr"))
        sampling->stacks = *value == 'f' ? STACKS_FRAME_POINTER : STACKS_LBR;
    else if (text_starts(value, "fp,") && text_to_u64(value + strlen("fp,"), &frames) && frames &&
             frames <= UINT16_MAX)
        sampling->stacks = STACKS_FRAME_POINTER;
    else if (text_equal(value, "auto") || text_equal(value, "dwarf") ||
             (text_starts(value, "dwarf,") && text_to_size(value + strlen("dwarf,"), &size) &&
              size && size <= USER_STACK_MAX_SIZE))
        sampling->stacks = STACKS_UNWOUND;
    else
        return option_expected("auto, dwarf, dwarf,SIZE (at most 65528), fp, fp,DEPTH or lbr");
    sampling->most_frames = value ? (u16)frames : sampling->most_frames;
    sampling->stack_size = size ? (u32)size : sampling->stack_size;
    return NULL;
}

struct error *set_sampler(void *field, const char *value)
{
    *(enum sampler_choice *)field = text_equal(value, "perf")     ? SAMPLER_PERF
                                    : text_equal(value, "ptrace") ? SAMPLER_PTRACE
                                                                  : SAMPLER_AUTO;
    return *(enum sampler_choice *)field || text_equal(value, "auto")
               ? NULL
               : option_expected("auto, perf or ptrace");
}

static struct error *set_unwind(void *field, const char *value)
{
    struct sampling *sampling = field;
    sampling->unwind = text_equal(value, "kernel") ? UNWIND_KERNEL
                       : text_equal(value, "copy") ? UNWIND_COPY
                                                   : UNWIND_AUTO;
    return sampling->unwind || text_equal(value, "auto") ? NULL
                                                         : option_expected("auto, kernel or copy");
}

const struct option stack_options[] = {
    {'g', NULL, NULL, set_call_graph, 0, "record whole stacks: the same as --call-graph auto", 0},
    {0, "call-graph", "MODE", set_call_graph, 0,
     "auto or dwarf[,SIZE]: ferv unwinds any binary; fp[,DEPTH]: the kernel follows frame "
     "pointers; lbr: "
     "the CPU keeps the stack",
     0},
    {0},
};

/* perf takes a cgroup for each event, and so its users write "-e cycles,instructions -G db,db". */
static struct error *set_cgroup(void *field, const char *value)
{
    struct target *target = field;
    string_vec *names = &target->cgroup_names;
    size_t first = names->count;
    AUTO_FREE char *list = xstrdup(value);
    const char *separator = cgroup_is_list(value) ? "," : "";
    bool is_repeated = true;
    for (char *rest = list; rest;) {
        vec_push(names, xstrdup(strsep(&rest, separator)));
        is_repeated &= text_equal(*vec_last(names), names->items[first]);
    }
    return set_text(&target->cgroup, is_repeated ? names->items[first] : value);
}

#define TARGET(member) offsetof(struct target, member)

const struct option target_options[] = {
    {'p', "pid", "PID,...", add_ids, TARGET(pids),
     "running processes, with their threads and new children", 0},
    {'t', "tid", "TID,...", add_ids, TARGET(tids), "running threads, and no others", 0},
    {0, "process", "REGEX", set_text, TARGET(pattern),
     "running processes whose name or command line matches", 0},
    {'u', "uid", "USER", set_text, TARGET(user), "this user's running processes, by name or number",
     0},
    {0, "tree", NULL, set_true, TARGET(takes_tree),
     "with -p, --process or -u, also the descendants that are already running; run and calls "
     "always take them",
     0},
    {'a', "all-cpus", NULL, set_true, TARGET(system_wide), "the whole system", 0},
    {'C', "cpu", "LIST", add_cpus, TARGET(cpus), "all that runs on these CPUs, such as 0,2-3", 0},
    {'G', "cgroup", "NAME", set_cgroup, 0, "all that runs in this cgroup", 0},
    {0},
};

bool target_names_several_cgroups(const struct target *target)
{
    vec_each (name, &target->cgroup_names)
        if (!text_equal(*name, *target->cgroup_names.items))
            return true;
    return false;
}

void target_keep_narrowest(struct target *target, const struct diag *diag)
{
    bool has_ids = target->pids.count || target->tids.count;
    if (!has_ids && !target->user)
        return;
    const char *kept = target->pids.count ? "-p" : has_ids ? "-t" : "-u";
    if (target->system_wide)
        diag_warn(diag, "-a is left out, as %s chooses the target", kept);
    if (target->cpus.count)
        diag_warn(diag, "-C is left out, as %s chooses the target", kept);
    if (target->user && has_ids)
        diag_warn(diag, "-u is left out, as %s chooses the target", kept);
    target->system_wide = false;
    target->cpus.count = 0;
    target->user = has_ids ? NULL : target->user;
}

#define REQUEST(member) offsetof(struct record_request, member)

// clang-format off
#define RING_OPTION {'m', "mmap-pages", "SIZE", set_ring_size, REQUEST(sampling.ring_size),        \
     "each CPU's ring buffer, in pages or as 8M", 0}

#define UNWIND_OPTIONS                                                                             \
    {0, "unwind", "WHERE", set_unwind, REQUEST(sampling),                                          \
     "where stacks are walked: kernel, with BPF; copy, in ferv; or auto (the default), which "     \
     "takes the kernel where BPF is permitted", 0},                                                \
    {'v', "verbose", NULL, set_true, REQUEST(sampling.is_verbose),                                 \
     "say how many stacks the kernel walked, or why it could not", 0}

/* Only the defaults differ between commands. */
#define SAMPLING_OPTIONS(event, rate, ptrace_rate) {                                               \
    {'e', "event", "EVENT,...", add_events, REQUEST(events),                                       \
     "what to sample (default: " event ")", 0},                                                    \
    {'F', "freq", "HZ", set_frequency, REQUEST(sampling.frequency),                                \
     "samples a second, or 'max' (default: " rate ")", 0},                                         \
    {'c', "count", "N", set_count, REQUEST(sampling.period), "take a sample every N events", 0},   \
    RING_OPTION,                                                                                   \
    {0, "sampler", "KIND", set_sampler, REQUEST(sampler),                                          \
     "perf; ptrace, at " ptrace_rate " Hz; or auto (the default), which takes ptrace where perf "  \
     "events are refused", 0},                                                                     \
    UNWIND_OPTIONS,                                                                                \
    {0}}
// clang-format on

const struct option sampling_options[] = SAMPLING_OPTIONS(
    "cycles, or cpu-clock without counters", "999; 4000 for a recording with no stacks", "250");
const struct option agent_sampling_options[] = SAMPLING_OPTIONS("cpu-clock", "49", "49");

const struct option ring_options[] = {RING_OPTION, {0}};
const struct option ring_and_unwind_options[] = {RING_OPTION, UNWIND_OPTIONS, {0}};

const struct option recording_options[] = {
    {'o', "output", "FILE", set_text, REQUEST(output),
     "the recording (default: perf.data); - is standard output", 0},
    {'z', "compression-level", "N", set_compression, REQUEST(compression_level),
     "compress with zstd (default level: 1)", OPTION_ATTACHED},
    {'D', "delay", "MS", set_times, 0,
     "start sampling after this many milliseconds; -1 waits for --control; 10-20,30-40 samples "
     "only "
     "in those",
     0},
    {0, "duration", "SECONDS", set_seconds, REQUEST(duration),
     "stop after this long, and end the command", 0},
    {0, "no-cmdline", NULL, set_true, REQUEST(omits_cmdlines),
     "leave command lines and process titles out of the recording", 0},
    {0, "no-source", NULL, set_true, REQUEST(omits_source),
     "leave the sampled lines of scripts out of the recording", 0},
    {0},
};

struct error *record_request_check(const struct record_request *request)
{
    const struct sampling *sampling = &request->sampling;
    if (sampling->frequency && sampling->period)
        return error_remedy(error_usage("-F and -c both set the rate"), "Choose one of them.");
    if (sampling->user_only && sampling->kernel_only)
        return error_remedy(error_usage("--all-user and --all-kernel leave nothing to sample"),
                            "Choose one of them, or neither for both.");
    if (sampling->user_frames_only && sampling->kernel_frames_only)
        return error_remedy(
            error_usage("--user-callchains and --kernel-callchains leave no frames"),
            "Choose one of them, or neither for both.");
    if (sampling->with_probes && request->delay == DELAY_UNTIL_ENABLED)
        return error_remedy(error_usage("the timing of calls cannot be turned on and off"),
                            "Give -D one time, at which it starts.");
    if (sampling->branch_filter && sampling->stacks == STACKS_LBR)
        return error_remedy(
            error_usage("--call-graph lbr takes the branch records that -b and -j need"),
            "Use -g for the stacks.");
    return NULL;
}
