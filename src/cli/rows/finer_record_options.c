#include "cli/rows/finer_record_options.h"

#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/control/event_filter.h"
#include "capture/host.h"
#include "cli/record_options.h"

#define HIGHEST_PRIORITY 99

static struct error *set_clock(void *field, const char *value)
{
    static const struct {
        const char *name;
        clockid_t id;
    } clocks[] = {{"monotonic", CLOCK_MONOTONIC},
                  {"mono", CLOCK_MONOTONIC},
                  {"monotonic_raw", CLOCK_MONOTONIC_RAW},
                  {"raw", CLOCK_MONOTONIC_RAW},
                  {"realtime", CLOCK_REALTIME},
                  {"real", CLOCK_REALTIME},
                  {"boottime", CLOCK_BOOTTIME},
                  {"boot", CLOCK_BOOTTIME},
                  {"tai", CLOCK_TAI}};
    struct record_request *request = field;
    const char *name =
        value + (strncasecmp(value, "CLOCK_", strlen("CLOCK_")) ? 0 : strlen("CLOCK_"));
    u64 number;
    array_each (clock, clocks) {
        if (text_to_u64(value, &number) ? number == (u64)clock->id
                                        : !strcasecmp(name, clock->name)) {
            request->has_clock = true;
            request->clock = clock->id;
            return NULL;
        }
    }
    return option_expected("monotonic, monotonic_raw, realtime, boottime or tai, or its number");
}

struct error *set_priority(void *field, const char *value)
{
    return text_to_u64(value, field) && *(u64 *)field <= HIGHEST_PRIORITY
               ? NULL
               : option_expected("a priority from 1 to 99");
}

static struct error *exclude_ferv(void *field, UNUSED const char *value)
{
    struct evlist *events = field;
    AUTO_FREE char *condition = xasprintf("common_pid != %d", getpid());
    if (!event_filter_add(events, condition))
        return error_remedy(
            error_usage("--exclude-perf is for the tracepoints of the -e before it"),
            "Write it as: -e syscalls:sys_enter_write --exclude-perf");
    for (size_t i = events->last_parsed; i < events->events.count; i++)
        events->events.items[i].excludes_ferv = events->events.items[i].filter != NULL;
    return NULL;
}

static struct error *set_description(void *field, const char *value)
{
    string_vec kinds = {0};
    enum description most = DESCRIBE_NOTHING;
    text_split(&kinds, value, ",");
    bool is_valid = kinds.count;
    vec_each (kind, &kinds) {
        if (text_equal(*kind, "all") || text_equal(*kind, "mmap"))
            most = DESCRIBE_ALL;
        else if (text_equal(*kind, "task"))
            most = MIN(most, (enum description)DESCRIBE_NAMES);
        else
            is_valid &= text_equal(*kind, "no") || text_equal(*kind, "cgroup");
    }
    string_vec_deinit(&kinds);
    *(enum description *)field = most;
    return is_valid ? NULL : option_expected("some of all, mmap, task, cgroup and no");
}

/* In the kernel's order. A dash stands for one that it does not sample. */
static const char *register_names(void)
{
    if (host_arch() == &arch_x86_64)
        return "ax bx cx dx si di bp sp ip flags cs ss - - - - r8 r9 r10 r11 r12 r13 r14 r15";
    if (host_arch() == &arch_arm64)
        return "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 "
               "x23 x24 x25 x26 x27 x28 x29 lr sp pc";
    return "";
}

static struct error *set_registers(void *field, const char *value)
{
    string_vec names = {0}, wanted = {0};
    AUTO_BUFFER list = {0};
    u64 *mask = field;
    size_t found = 0;
    text_split(&names, register_names(), " ");
    text_split(&wanted, value ? value : "", ",");
    buffer_text(&list, "some of the registers");
    for (size_t i = 0; i < names.count; i++) {
        if (*names.items[i] == '-')
            continue;
        buffer_printf(&list, " %s", names.items[i]);
        *mask |= value ? 0 : BIT(i);
        vec_each (name, &wanted) {
            bool fits = !strcasecmp(*name, names.items[i]);
            found += fits;
            *mask |= fits ? BIT(i) : 0;
        }
    }
    bool is_valid = *mask && found == wanted.count;
    string_vec_deinit(&names);
    string_vec_deinit(&wanted);
    return is_valid ? NULL
           : value  ? option_expected(buffer_as_text(&list))
                    : error_usage("ferv does not know this processor's registers");
}

#define FIELD_SETTER(name, bits)                                                                   \
    static struct error *name(void *field, UNUSED const char *value)                               \
    {                                                                                              \
        *(u64 *)field |= (bits);                                                                   \
        return NULL;                                                                               \
    }

FIELD_SETTER(add_raw, PERF_SAMPLE_RAW)
FIELD_SETTER(add_period, PERF_SAMPLE_PERIOD)
FIELD_SETTER(add_identifier, PERF_SAMPLE_IDENTIFIER)
FIELD_SETTER(add_transaction, PERF_SAMPLE_TRANSACTION)
FIELD_SETTER(add_data_source, PERF_SAMPLE_DATA_SRC)
FIELD_SETTER(add_physical_address, PERF_SAMPLE_PHYS_ADDR)
FIELD_SETTER(add_data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE)
FIELD_SETTER(add_code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE)

#define REQUEST(member) offsetof(struct record_request, member)
#define RARE(...)                                                                                  \
    {                                                                                              \
        __VA_ARGS__, OPTION_RARE                                                                   \
    }

const struct option finer_record_options[] = {
    RARE('k', "clockid", "CLOCK", set_clock, 0,
         "stamp samples by monotonic (the default), monotonic_raw, realtime, boottime or tai"),
    RARE(0, "pfm-events", "EVENT,...", add_events, REQUEST(events),
         "the same as -e, which takes libpfm4's names too"),
    RARE('i', "no-inherit", NULL, set_true, REQUEST(sampling.ignores_children),
         "sample no new threads or children"),
    RARE(0, "per-thread", NULL, set_true, REQUEST(sampling.ignores_children), "the same"),
    RARE(0, "all-user", NULL, set_true, REQUEST(sampling.user_only),
         "sample every event in user space only"),
    RARE(0, "all-kernel", NULL, set_true, REQUEST(sampling.kernel_only),
         "sample every event in the kernel only"),
    RARE(0, "user-callchains", NULL, set_true, REQUEST(sampling.user_frames_only),
         "leave the kernel's frames out of stacks"),
    RARE(0, "kernel-callchains", NULL, set_true, REQUEST(sampling.kernel_frames_only),
         "leave the user's frames out of stacks"),
    RARE(0, "exclude-perf", NULL, exclude_ferv, REQUEST(events),
         "leave out ferv's own hits of the tracepoint before it"),
    RARE(0, "group", NULL, set_true, REQUEST(is_one_group), "put all the events in one group"),
    RARE(0, "strict-freq", NULL, set_true, REQUEST(has_strict_rate),
         "fail if the rate of -F cannot be had"),
    RARE('s', "stat", NULL, set_true, REQUEST(sampling.with_thread_counts),
         "record the counts of each new thread as it ends, for 'ferv report -T'"),
    RARE('n', "no-samples", NULL, set_true, REQUEST(sampling.takes_no_samples),
         "take no samples, as for -s alone"),
    RARE('R', "raw-samples", NULL, add_raw, REQUEST(sampling.more_fields),
         "record every event's raw data, as is always done for tracepoints"),
    RARE('P', "period", NULL, add_period, REQUEST(sampling.written_fields),
         "write each sample's period, even if it is fixed"),
    RARE(0, "sample-identifier", NULL, add_identifier, REQUEST(sampling.written_fields),
         "write each sample's event, even if there is only one"),
    RARE(0, "transaction", NULL, add_transaction, REQUEST(sampling.more_fields),
         "record the flags of hardware transactions, where the event has them"),
    RARE(0, "sample-mem-info", NULL, add_data_source, REQUEST(sampling.more_fields),
         "record where each sample's data was found, as -d does, but not its address"),
    RARE(0, "phys-data", NULL, add_physical_address, REQUEST(sampling.more_fields),
         "record the physical address of each sample's data"),
    RARE(0, "data-page-size", NULL, add_data_page_size, REQUEST(sampling.more_fields),
         "record the size of the page of each sample's data"),
    RARE(0, "code-page-size", NULL, add_code_page_size, REQUEST(sampling.more_fields),
         "record the size of the page of each sample's code"),
    {'I', "intr-regs", "REGISTER,...", set_registers, REQUEST(sampling.interrupt_registers),
     "record the registers at each sample (default: all)", OPTION_RARE | OPTION_ATTACHED},
    {0, "user-regs", "REGISTER,...", set_registers, REQUEST(sampling.user_registers),
     "the same, as they last were in user space", OPTION_RARE | OPTION_ATTACHED},
    RARE(0, "namespaces", NULL, set_true, REQUEST(sampling.with_namespaces),
         "record the namespaces of each new thread, and each change to them"),
    RARE(
        0, "synth", "KIND,...", set_description, REQUEST(sampling.description),
        "what to record of processes that are already running: all; task, only their names; or no"),
    RARE(0, "buildid-all", NULL, set_true, REQUEST(lists_all_build_ids),
         "list the build id of every file that is mapped, with samples or not"),
    RARE(0, "timestamp-boundary", NULL, set_true, REQUEST(notes_sample_times),
         "put the times of the first and the last sample in the header"),
    RARE(0, "no-buffering", NULL, set_true, REQUEST(writes_at_once),
         "write samples as soon as they are read, and not four times a second"),
    RARE('r', "realtime", "PRIORITY", set_priority, REQUEST(priority),
         "run ferv, and not the command, in the real-time class"),
    {0},
};
