#include "view/records/full_header.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "event/hybrid/parts.h"
#include "formats/features.h"
#include "view/records/attr_fields.h"
#include "view/records/record_text.h"
#include "view/records/sample_words.h"

struct section {
    struct out *out;
    const struct recording *recording;
    struct cursor bytes;
    const char *label;
};

static void put(struct section *section, const char *text)
{
    buffer_text(&section->out->text, text);
}

static void put_string(struct section *section)
{
    struct cursor text = cursor_slice(&section->bytes, cursor_u32(&section->bytes));
    AUTO_FREE char *copy = xstrndup((const char *)text.at, cursor_left(&text));
    printable_put(&section->out->text, copy);
}

static u32 take_u32(struct section *section)
{
    return cursor_u32(&section->bytes);
}

static u64 take_u64(struct section *section)
{
    return cursor_u64(&section->bytes);
}

/* Runs for each entry of a list that starts with its count. */
#define entries_each(section)                                                                      \
    for (u32 left = take_u32(section); left && cursor_left(&(section)->bytes); left--)

static void print_labelled(struct section *section, const char *label)
{
    buffer_printf(&section->out->text, "# %s : ", label);
    put_string(section);
    out_newline(section->out);
}

static void print_string(struct section *section)
{
    print_labelled(section, section->label);
}

static void print_label(struct section *section)
{
    out_line(section->out, "# %s", section->label);
}

static void print_cpu_count(struct section *section)
{
    const struct host *host = &section->recording->host;
    out_line(section->out, "# nrcpus online : %u\n# nrcpus avail : %u", host->cpus_online,
             host->cpus_available);
}

static void print_memory(struct section *section)
{
    out_line(section->out, "# total memory : %" PRIu64 " kB", take_u64(section));
}

static void print_command_line(struct section *section)
{
    put(section, "# cmdline : ");
    entries_each (section) {
        put_string(section);
        put(section, " ");
    }
    out_newline(section->out);
}

static void print_events(struct section *section)
{
    buffer *line = &section->out->text;
    vec_each (event, &section->recording->events.events) {
        put(section, "# event : name = ");
        printable_put(line, event_recorded_name(event));
        put(section, event->ids.count ? ", , id = {" : ", ");
        vec_each (id, &event->ids)
            buffer_printf(line, " %" PRIu64 "%s", *id, id == vec_last(&event->ids) ? " }" : ",");
        attr_put_fields(line, &event->attr, " = ");
        out_newline(section->out);
    }
}

static void skip_strings(struct section *section)
{
    entries_each (section)
        cursor_bytes(&section->bytes, take_u32(section));
}

/* Sockets, threads, each CPU's core and socket; then, from later recorders, dies and each CPU's. */
static void print_topology(struct section *section)
{
    u32 cpus = section->recording->host.cpus_available;
    entries_each (section)
        print_labelled(section, "sibling sockets");
    struct section threads = *section;
    skip_strings(section);
    struct cursor ids = cursor_slice(&section->bytes, 2 * sizeof(u32) * cpus);
    bool has_dies = cursor_left(&section->bytes);
    entries_each (section)
        print_labelled(section, "sibling dies   ");
    entries_each (&threads)
        print_labelled(&threads, "sibling threads");
    if (!cursor_left(&ids))
        out_line(section->out, "# Core ID and Socket ID information is not available");
    for (u32 cpu = 0; cursor_left(&ids); cpu++) {
        buffer_printf(&section->out->text, "# CPU %u: Core ID %d, ", cpu, (i32)cursor_u32(&ids));
        if (has_dies)
            buffer_printf(&section->out->text, "Die ID %d, ", (i32)take_u32(section));
        out_line(section->out, "Socket ID %d", (i32)cursor_u32(&ids));
    }
}

static void print_nodes(struct section *section)
{
    entries_each (section) {
        u32 node = take_u32(section);
        u64 total = take_u64(section), free_now = take_u64(section);
        out_line(section->out, "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64 " kB",
                 node, total, free_now);
        buffer_printf(&section->out->text, "# node%u cpu list : ", node);
        put_string(section);
        out_newline(section->out);
    }
}

static void print_pmus(struct section *section)
{
    put(section, "# pmu mappings: ");
    entries_each (section) {
        u32 type = take_u32(section);
        put_string(section);
        buffer_printf(&section->out->text, " = %u%s", type, left > 1 ? ", " : "");
    }
    out_newline(section->out);
}

static void print_groups(struct section *section)
{
    const struct evlist *events = &section->recording->events;
    entries_each (section) {
        const char *name = (const char *)section->bytes.at + sizeof(u32);
        put(section, "# group: ");
        if (cursor_left(&section->bytes) > sizeof(u32) && *name != '{')
            put_string(section);
        else
            cursor_bytes(&section->bytes, take_u32(section));
        u64 leader = take_u32(section), end = leader + take_u32(section);
        for (u64 i = leader; i < MIN(end, events->events.count); i++) {
            put(section, i == leader ? "{" : ",");
            printable_put(&section->out->text, event_recorded_name(&events->events.items[i]));
        }
        out_line(section->out, "}");
    }
}

/* Pads the next string as printf's "%*s" would. */
static void put_padded(struct section *section, int width)
{
    struct cursor text = cursor_slice(&section->bytes, take_u32(section));
    AUTO_FREE char *copy = xstrndup((const char *)text.at, cursor_left(&text));
    printable_put_padded(&section->out->text, copy, width);
}

static void print_caches(struct section *section)
{
    out_line(section->out, "# CPU cache info:");
    take_u32(section);
    entries_each (section) {
        buffer_printf(&section->out->text, "#  L%u ", take_u32(section));
        cursor_bytes(&section->bytes, 3 * sizeof(u32));
        put_padded(section, -15);
        put(section, " ");
        put_padded(section, 8);
        put(section, " [");
        put_string(section);
        out_line(section->out, "]");
    }
}

static void print_sample_times(struct section *section)
{
    u64 first = take_u64(section), last = take_u64(section);
    out_line(section->out, "# time of first sample : %" PRIu64 ".%06" PRIu64, first / SECOND,
             first % SECOND / MICROSECOND);
    out_line(section->out, "# time of last sample : %" PRIu64 ".%06" PRIu64, last / SECOND,
             last % SECOND / MICROSECOND);
    out_line(section->out, "# sample duration : %10.3f ms", (double)(last - first) / MILLISECOND);
}

static void print_memory_nodes(struct section *section)
{
    take_u64(section);
    u64 block = take_u64(section), count = take_u64(section);
    out_line(section->out, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):", count,
             block);
    for (; count && cursor_left(&section->bytes); count--) {
        u64 node = take_u64(section);
        i32_vec blocks = {0};
        take_u64(section);
        for (u64 bits = take_u64(section), at = 0; at < bits && cursor_left(&section->bytes);
             at += 64)
            for (u64 mask = take_u64(section); mask; mask &= mask - 1)
                vec_push(&blocks, (i32)at + __builtin_ctzll(mask));
        buffer_printf(&section->out->text, "#  %3" PRIu64 " [%s]: ", node,
                      page_size_name(block * blocks.count).text);
        ranges_put(&section->out->text, &blocks);
        out_newline(section->out);
        vec_deinit(&blocks);
    }
}

static void print_clock_rate(struct section *section)
{
    out_line(section->out, "# clockid frequency: %" PRIu64 " MHz", take_u64(section) * 1000);
}

static void print_folder_version(struct section *section)
{
    out_line(section->out, "# directory data version : %" PRIu64, take_u64(section));
}

static void print_compression(struct section *section)
{
    take_u64(section);
    u32 level = take_u32(section);
    out_line(section->out, "# compressed : Zstd, level = %u, ratio = %u", level, take_u32(section));
}

/* `name` is at the PMU's name, or has no bytes for the CPU's. */
static void print_capabilities_of(struct section *section, struct section name)
{
    put(section, cursor_left(&name.bytes) ? "# " : "# cpu");
    put_string(&name);
    put(section, " pmu capabilities: ");
    put(section, cursor_left(&section->bytes) > sizeof(u32) ? "" : "not available");
    entries_each (section) {
        put_string(section);
        put(section, "=");
        put_string(section);
        put(section, left > 1 ? ", " : "");
    }
    out_newline(section->out);
}

static void print_cpu_capabilities(struct section *section)
{
    print_capabilities_of(section,
                          (struct section){section->out, .bytes = cursor_over(NULL, 0, false)});
}

/* Each PMU's name follows its pairs. */
static void print_capabilities(struct section *section)
{
    entries_each (section) {
        struct section pairs = *section;
        for (u64 count = 2 * (u64)take_u32(section); count && cursor_left(&section->bytes); count--)
            cursor_bytes(&section->bytes, take_u32(section));
        print_capabilities_of(&pairs, *section);
        cursor_bytes(&section->bytes, take_u32(section));
    }
}

static void print_reference_time(struct section *section)
{
    static const char *const clocks[] = {[CLOCK_REALTIME] = "realtime",
                                         [CLOCK_MONOTONIC] = "monotonic",
                                         [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
                                         [CLOCK_BOOTTIME] = "boottime",
                                         [CLOCK_TAI] = "tai"};
    struct clock_reference reference;
    feature_read_clock(section->recording, &reference);
    const char *clock = reference.clock < ARRAY_SIZE(clocks) && clocks[reference.clock]
                            ? clocks[reference.clock]
                            : "(not found)";
    out_line(section->out, "# clockid: %s (%u)", clock, reference.clock);
    put(section, "# reference time: ");
    date_put(&section->out->text, reference.date, false);
    out_line(section->out, " = %" PRIu64 ".%06" PRIu64 " (TOD) = %" PRIu64 ".%09" PRIu64 " (%s)",
             reference.date / SECOND, reference.date % SECOND / MICROSECOND,
             reference.time / SECOND, reference.time % SECOND, clock);
}

static void print_core_kinds(struct section *section)
{
    out_line(section->out, "# hybrid cpu system:");
    entries_each (section) {
        put(section, "# ");
        put_string(section);
        put(section, " cpu list : ");
        put_string(section);
        out_newline(section->out);
    }
}

/* By their numbers in the file. */
static const struct feature {
    const char *name;
    void (*print)(struct section *section);
    const char *label;
    bool is_topology;
} features[KEPT_FEATURES] = {
    {NULL, NULL, NULL, false},
    {"TRACING_DATA", NULL, NULL, false},
    {"BUILD_ID", NULL, NULL, false},
    {"HOSTNAME", print_string, "hostname", false},
    {"OSRELEASE", print_string, "os release", false},
    {"VERSION", print_string, "perf version", false},
    {"ARCH", print_string, "arch", false},
    {"NRCPUS", print_cpu_count, NULL, false},
    {"CPUDESC", print_string, "cpudesc", false},
    {"CPUID", print_string, "cpuid", false},
    {"TOTAL_MEM", print_memory, NULL, false},
    {"CMDLINE", print_command_line, NULL, false},
    {"EVENT_DESC", print_events, NULL, false},
    {"CPU_TOPOLOGY", print_topology, NULL, true},
    {"NUMA_TOPOLOGY", print_nodes, NULL, true},
    {"BRANCH_STACK", print_label, "contains samples with branch stack", false},
    {"PMU_MAPPINGS", print_pmus, NULL, false},
    {"GROUP_DESC", print_groups, NULL, false},
    {"AUXTRACE", print_label, "contains AUX area data (e.g. instruction trace)", false},
    {"STAT", print_label, "contains stat data", false},
    {"CACHE", print_caches, NULL, true},
    {"SAMPLE_TIME", print_sample_times, NULL, false},
    {"MEM_TOPOLOGY", print_memory_nodes, NULL, true},
    {"CLOCKID", print_clock_rate, NULL, false},
    {"DIR_FORMAT", print_folder_version, NULL, false},
    {"BPF_PROG_INFO", NULL, NULL, false},
    {"BPF_BTF", NULL, NULL, false},
    {"COMPRESSED", print_compression, NULL, false},
    {"CPU_PMU_CAPS", print_cpu_capabilities, NULL, false},
    {"CLOCK_DATA", print_reference_time, NULL, false},
    {"HYBRID_TOPOLOGY", print_core_kinds, NULL, true},
    {"PMU_CAPS", print_capabilities, NULL, false},
};

static void print_sizes(struct out *out, const struct recording *recording, u64 date)
{
    time_t seconds = (time_t)(date / SECOND);
    char text[64];
    buffer_printf(&out->text, "# captured on    : %s", ctime_r(&seconds, text) ? text : "\n");
    out_line(out, "# header version : 1");
    out_line(out, "# data offset    : %" PRIu64, recording->data_offset);
    out_line(out, "# data size      : %" PRIu64, recording->data_size);
    out_line(out, "# feat offset    : %" PRIu64, recording->data_offset + recording->data_size);
}

void full_header_print(struct out *out, const struct recording *recording, u64 date,
                       bool with_topology)
{
    AUTO_BUFFER missing = {0};
    out_line(out, "# ========");
    print_sizes(out, recording, date);
    for (unsigned i = 1; i < KEPT_FEATURES; i++) {
        const struct feature *feature = &features[i];
        if (!recording->features[i].is_present && feature->print != print_events)
            buffer_printf(&missing, "%s ", feature->name);
        else if (feature->is_topology && !with_topology)
            out_line(out, "# %s info available, use -I to display", feature->name);
        else if (feature->print)
            feature->print(
                &(struct section){out, recording, recording_feature(recording, i), feature->label});
    }
    out_line(out, "# missing features: %s\n# ========\n#", buffer_as_text(&missing));
}
