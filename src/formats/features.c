#include "formats/features.h"

#include "event/hybrid/spelling.h"
#include "event/record.h"
#include "formats/attr_io.h"
#include "formats/layout.h"

#define STRING_ALIGNMENT 64
#define HOST_MACHINE_PID UINT32_MAX
#define COMPRESSION_ZSTD 1
#define LARGEST_KEPT MIB

static const char *read_string(struct recording *recording, struct cursor *cursor)
{
    struct cursor text = cursor_slice(cursor, cursor_u32(cursor));
    const char *start = (const char *)text.at;
    return strpool_add_n(&recording->strings, start, strnlen(start, cursor_left(&text)));
}

static void write_padded(buffer *bytes, const char *text)
{
    size_t start = bytes->count;
    buffer_string(bytes, text);
    buffer_align(bytes, start, STRING_ALIGNMENT);
}

void feature_write_string(buffer *bytes, const char *text)
{
    buffer_u32(bytes, (u32)ALIGN_UP(strlen(text) + 1, STRING_ALIGNMENT));
    write_padded(bytes, text);
}

/* The features that are one string, and where a recording keeps each. */
static size_t string_member(u64 feature)
{
    static const struct {
        unsigned feature;
        size_t offset;
    } members[] = {
        {FEATURE_HOSTNAME, offsetof(struct recording, host.name)},
        {FEATURE_OS_RELEASE, offsetof(struct recording, host.os_release)},
        {FEATURE_VERSION, offsetof(struct recording, tool_version)},
        {FEATURE_ARCH, offsetof(struct recording, host.arch)},
        {FEATURE_CPU_NAME, offsetof(struct recording, host.cpu)},
    };
    array_each (member, members)
        if (member->feature == feature)
            return member->offset;
    return 0;
}

void feature_read_build_id(struct recording *recording, struct cursor *cursor)
{
    cursor_u32(cursor);
    u16 misc = cursor_u16(cursor);
    struct cursor body =
        cursor_slice(cursor, cursor_u16(cursor) - sizeof(struct perf_event_header));
    cursor_u32(&body);
    const u8 *id = cursor_bytes(&body, BUILD_ID_MAX);
    u8 size = cursor_u8(&body);
    cursor_bytes(&body, 3);
    const char *path = cursor_string(&body);
    if (!body.failed)
        vec_push(&recording->build_ids,
                 (struct build_id_entry){
                     strpool_add(&recording->strings, path),
                     build_id_from(id, misc & MISC_BUILD_ID_SIZE ? size : BUILD_ID_MAX),
                     (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
                 });
}

void feature_write_build_id(buffer *bytes, u32 type, const struct build_id_entry *entry)
{
    size_t start = record_begin(
        bytes, type,
        MISC_BUILD_ID_SIZE | (entry->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
    buffer_u32(bytes, HOST_MACHINE_PID);
    buffer_put(bytes, entry->id.bytes, BUILD_ID_MAX);
    buffer_u8(bytes, entry->id.size);
    buffer_fill(bytes, 0, 3);
    write_padded(bytes, entry->path);
    record_end(bytes, start);
}

static void read_event_names(struct recording *recording, struct cursor *cursor)
{
    struct evlist *events = &recording->events;
    u32 count = cursor_u32(cursor), attr_size = cursor_u32(cursor);
    for (u32 i = 0; i < count && !cursor->failed; i++) {
        cursor_bytes(cursor, attr_size);
        u64 id_count = cursor_u32(cursor);
        const char *name = read_string(recording, cursor);
        struct cursor ids = cursor_slice(cursor, id_count * sizeof(u64));
        struct event *event = id_count ? evlist_find_id(events, cursor_u64(&ids)) : NULL;
        if (!event && i < events->events.count)
            event = &events->events.items[i];
        if (event && *name && !cursor->failed)
            event_rename(event, xstrdup(name));
    }
}

static void write_events(const struct evlist *events, buffer *bytes)
{
    buffer_u32(bytes, (u32)events->events.count);
    buffer_u32(bytes, ATTR_SIZE_WRITTEN);
    vec_each (event, &events->events) {
        attr_write(bytes, &event->attr);
        buffer_u32(bytes, (u32)event->ids.count);
        feature_write_string(bytes, event->name);
        buffer_put(bytes, event->ids.items, event->ids.count * sizeof(u64));
    }
}

static void read_command_line(struct recording *recording, struct cursor *cursor)
{
    recording->command_line.count = 0;
    for (u32 left = cursor_u32(cursor); left && !cursor->failed; left--)
        vec_push(&recording->command_line, read_string(recording, cursor));
}

static void read_pmu_names(struct recording *recording, struct cursor *cursor)
{
    for (u32 left = cursor_u32(cursor); left && !cursor->failed; left--) {
        u32 type = cursor_u32(cursor);
        const char *name = read_string(recording, cursor);
        if (pmu_name_is_of_cores(name))
            evlist_name_pmu(&recording->events, type, name);
    }
}

static void write_pmu_names(const struct evlist *events, buffer *bytes)
{
    if (events->pmu_names.count)
        buffer_u32(bytes, (u32)events->pmu_names.count);
    vec_each (pmu, &events->pmu_names) {
        buffer_u32(bytes, pmu->type);
        feature_write_string(bytes, pmu->name);
    }
}

static void keep(struct recording *recording, u64 feature, struct cursor section)
{
    struct kept_feature *kept = &recording->features[feature];
    kept->is_present = true;
    kept->bytes.count = 0;
    if (feature > FEATURE_BUILD_ID && cursor_left(&section) <= LARGEST_KEPT)
        buffer_put(&kept->bytes, section.at, cursor_left(&section));
}

/* Each is a name, its leader's place, and the number of events from there on. */
static void read_groups(struct recording *recording, struct cursor *cursor)
{
    struct evlist *events = &recording->events;
    size_t end = 0;
    for (u32 left = cursor_u32(cursor); left && !cursor->failed; left--) {
        cursor_bytes(cursor, cursor_u32(cursor));
        size_t leader = cursor_u32(cursor), count = cursor_u32(cursor);
        if (cursor->failed || leader < end || leader + count > events->events.count)
            continue;
        events->groups++;
        for (end = leader; end < leader + count; end++)
            events->events.items[end].group = events->groups;
    }
}

/* The format has no place for a group whose events lie apart. */
static void write_groups(const struct evlist *list, buffer *bytes)
{
    const struct event *events = list->events.items;
    AUTO_BUFFER groups = {0};
    u32 count = 0;
    for (u32 first = 0, end = 1; first < list->events.count; first = end++) {
        while (end < list->events.count && events[first].group &&
               events[end].group == events[first].group)
            end++;
        if (end - first < 2 || evlist_leader(list, first) != first)
            continue;
        feature_write_string(&groups, "{anon_group}");
        buffer_u32(&groups, first);
        buffer_u32(&groups, end - first);
        count++;
    }
    if (count)
        buffer_u32(bytes, count);
    buffer_put(bytes, groups.items, groups.count);
}

bool feature_read(struct recording *recording, u64 feature, struct cursor section)
{
    if (feature < KEPT_FEATURES && (feature != FEATURE_EVENTS || cursor_left(&section)))
        keep(recording, feature, section);
    if (!cursor_left(&section))
        return !section.failed;
    if (string_member(feature))
        *(const char **)((u8 *)recording + string_member(feature)) =
            read_string(recording, &section);
    switch (feature) {
    case FEATURE_TRACING_DATA:
        recording->tracing_data.count = 0;
        buffer_put(&recording->tracing_data, section.at, cursor_left(&section));
        break;
    case FEATURE_BUILD_ID:
        while (cursor_left(&section))
            feature_read_build_id(recording, &section);
        break;
    case FEATURE_CPU_COUNT:
        recording->host.cpus_available = cursor_u32(&section);
        recording->host.cpus_online = cursor_u32(&section);
        break;
    case FEATURE_MEMORY:
        recording->host.memory_kib = cursor_u64(&section);
        break;
    case FEATURE_COMMAND_LINE:
        read_command_line(recording, &section);
        break;
    case FEATURE_EVENTS:
        read_event_names(recording, &section);
        break;
    case FEATURE_PMU_NAMES:
        read_pmu_names(recording, &section);
        break;
    case FEATURE_GROUPS:
        read_groups(recording, &section);
        break;
    case FEATURE_COMPRESSED:
        recording->is_compressed = true;
        cursor_u64(&section);
        recording->compression_level = cursor_u32(&section);
        break;
    default:
        break;
    }
    return !section.failed;
}

bool feature_read_clock(const struct recording *recording, struct clock_reference *reference)
{
    struct cursor section = recording_feature(recording, FEATURE_CLOCK_DATA);
    cursor_u32(&section);
    reference->clock = cursor_u32(&section);
    reference->date = cursor_u64(&section);
    reference->time = cursor_u64(&section);
    return !section.failed;
}

static bool has_branch_records(const struct evlist *events)
{
    vec_each (event, &events->events)
        if ((event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
            !event_has_lbr_stack(&event->attr))
            return true;
    return false;
}

static void write_compression(const struct recording *recording, buffer *bytes)
{
    const u32 fields[] = {0, COMPRESSION_ZSTD, recording->compression_level, 1,
                          COMPRESSED_BLOCK_SIZE};
    if (recording->is_compressed)
        buffer_put(bytes, fields, sizeof(fields));
}

bool feature_write(const struct recording *recording, unsigned feature, buffer *bytes)
{
    size_t start = bytes->count, member = string_member(feature);
    const char *text = member ? *(const char *const *)((const u8 *)recording + member) : NULL;
    if (text)
        feature_write_string(bytes, text);
    switch (feature) {
    case FEATURE_TRACING_DATA:
        buffer_put(bytes, recording->tracing_data.items, recording->tracing_data.count);
        break;
    case FEATURE_BUILD_ID:
        vec_each (entry, &recording->build_ids)
            feature_write_build_id(bytes, 0, entry);
        break;
    case FEATURE_CPU_COUNT:
        buffer_u32(bytes, recording->host.cpus_available);
        buffer_u32(bytes, recording->host.cpus_online);
        break;
    case FEATURE_MEMORY:
        buffer_u64(bytes, recording->host.memory_kib);
        break;
    case FEATURE_COMMAND_LINE:
        buffer_u32(bytes, (u32)recording->command_line.count);
        vec_each (word, &recording->command_line)
            feature_write_string(bytes, *word);
        break;
    case FEATURE_EVENTS:
        write_events(&recording->events, bytes);
        break;
    case FEATURE_PMU_NAMES:
        write_pmu_names(&recording->events, bytes);
        break;
    case FEATURE_CPU_TOPOLOGY:
    case FEATURE_NUMA_TOPOLOGY:
    case FEATURE_STAT: /* see count_features.h */
        buffer_put(bytes, recording->features[feature].bytes.items,
                   recording->features[feature].bytes.count);
        return recording->features[feature].is_present;
    case FEATURE_GROUPS:
        write_groups(&recording->events, bytes);
        break;
    case FEATURE_BRANCH_STACK:
        return has_branch_records(&recording->events);
    case FEATURE_COMPRESSED:
        write_compression(recording, bytes);
        break;
    case FEATURE_SAMPLE_TIME:
    case FEATURE_CLOCK_RESOLUTION:
    case FEATURE_CLOCK_DATA:
        buffer_put(bytes, recording->features[feature].bytes.items,
                   recording->features[feature].bytes.count);
        break;
    default:
        break;
    }
    return bytes->count > start;
}

void feature_write_tracing_record(buffer *bytes, const buffer *data)
{
    size_t start = record_begin(bytes, RECORD_TRACING_DATA, 0);
    buffer_u32(bytes, (u32)ALIGN_UP(data->count, sizeof(u64)));
    buffer_u32(bytes, 0);
    record_end(bytes, start);
    buffer_put(bytes, data->items, data->count);
    buffer_align(bytes, start, sizeof(u64));
}
