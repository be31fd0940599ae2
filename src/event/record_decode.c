#include <sys/mman.h>

#include "event/record.h"

#include "event/read_stack.h"
#include "event/waiting.h"

#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static size_t bytes_for(u64 fields)
{
    size_t size = 0;
    for (; fields; fields &= fields - 1)
        size += sizeof(u64);
    return size;
}

static u64 optional_u64(struct cursor *cursor, u64 present)
{
    return present ? cursor_u64(cursor) : 0;
}

static struct words take_words(struct cursor *cursor, u64 count, size_t words_each)
{
    const u8 *bytes = cursor_array(cursor, count, words_each * sizeof(u64));
    return (struct words){bytes, bytes ? count * words_each : 0, cursor->swap};
}

static struct cursor body_of(const struct evlist *events, const u8 *bytes)
{
    struct cursor cursor = cursor_over(bytes, record_size(bytes, events->swap), events->swap);
    cursor_bytes(&cursor, sizeof(struct perf_event_header));
    return cursor_slice(&cursor, cursor_left(&cursor));
}

/* All the events of a recording keep the id in the same place, so the first one tells where. */
static u64 find_id(const struct perf_event_attr *attr, u32 type, struct cursor body)
{
    u64 fields = attr->sample_type;
    size_t at;
    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    if (type == PERF_RECORD_SAMPLE)
        at = bytes_for(fields &
                       (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
    else if (attr->sample_id_all)
        at = cursor_left(&body) -
             bytes_for(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    else
        return 0;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        at = type == PERF_RECORD_SAMPLE ? 0 : cursor_left(&body) - sizeof(u64);
    cursor_bytes(&body, at);
    return cursor_u64(&body);
}

static const struct event *find_event(const struct evlist *events, u32 type, struct cursor body)
{
    const struct event *first = events->events.items;
    if (events->events.count <= 1)
        return first;
    u64 id = find_id(&first->attr, type, body);
    const struct event *event = id ? evlist_find_id(events, id) : first;
    return event || type == PERF_RECORD_SAMPLE ? event : first;
}

static void take_thread(struct cursor *cursor, struct record *record)
{
    record->pid = (i32)cursor_u32(cursor);
    record->tid = (i32)cursor_u32(cursor);
}

/* The fields that a sample starts with and any other record ends with. */
static void take_common(struct cursor *cursor, u64 fields, struct record *record)
{
    if (fields & PERF_SAMPLE_TID)
        take_thread(cursor, record);
    record->time = optional_u64(cursor, fields & PERF_SAMPLE_TIME);
    if (record->type == PERF_RECORD_SAMPLE)
        record->sample.address = optional_u64(cursor, fields & PERF_SAMPLE_ADDR);
    if (fields & PERF_SAMPLE_ID)
        record->id = cursor_u64(cursor);
    optional_u64(cursor, fields & PERF_SAMPLE_STREAM_ID);
    if (fields & PERF_SAMPLE_CPU) {
        record->cpu = (i32)cursor_u32(cursor);
        cursor_u32(cursor);
    }
}

static size_t words_of_times(u64 format)
{
    return bytes_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)) /
           sizeof(u64);
}

static size_t words_per_count(u64 format)
{
    return 1 + bytes_for(format & (PERF_FORMAT_ID | READ_FORMAT_LOST)) / sizeof(u64);
}

static struct words take_counts(struct cursor *cursor, u64 format)
{
    const u8 *start = cursor->at;
    u64 members = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;
    take_words(cursor, words_of_times(format), 1);
    take_words(cursor, members, words_per_count(format));
    return (struct words){start, (u64)(cursor->at - start) / sizeof(u64), cursor->swap};
}

static void take_branches(struct cursor *cursor, u64 options, struct sample *sample)
{
    u64 count = cursor_u64(cursor);
    sample->branch_hardware_index = optional_u64(cursor, options & PERF_SAMPLE_BRANCH_HW_INDEX);
    sample->branches = take_words(cursor, count, BRANCH_WORDS);
    if (options & BRANCH_SAMPLE_COUNTERS)
        take_words(cursor, count, 1);
}

static void take_stack(struct cursor *cursor, struct sample *sample)
{
    sample->stack_reserved = cursor_u64(cursor);
    sample->stack = cursor_bytes(cursor, sample->stack_reserved);
    u64 filled = optional_u64(cursor, sample->stack_reserved);
    sample->stack_size = MIN(filled, sample->stack_reserved);
}

/* IBS marks its samples even if it is not asked for precision, and PEBS does not mark those of :p.
 */
static bool is_early(const struct perf_event_attr *attr, const struct record *record)
{
    bool is_precise = (record->misc & PERF_RECORD_MISC_EXACT_IP) || attr->precise_ip;
    return is_precise && event_is_hardware(attr) &&
           !(attr->exclude_callchain_kernel && record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL);
}

static void decode_sample(struct cursor *cursor, const struct perf_event_attr *attr,
                          struct record *record)
{
    struct sample *sample = &record->sample;
    u64 fields = attr->sample_type;
    record->id = optional_u64(cursor, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = optional_u64(cursor, fields & PERF_SAMPLE_IP);
    take_common(cursor, fields, record);
    sample->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(cursor) : attr->sample_period;
    if (fields & PERF_SAMPLE_READ)
        sample->counts = take_counts(cursor, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->callchain = take_words(cursor, cursor_u64(cursor), 1);
    if (fields & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(cursor);
        sample->raw = cursor_bytes(cursor, sample->raw_size);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        take_branches(cursor, attr->branch_sample_type, sample);
    sample->registers_abi = optional_u64(cursor, fields & PERF_SAMPLE_REGS_USER);
    if (sample->registers_abi)
        sample->registers =
            take_words(cursor, (u64)__builtin_popcountll(attr->sample_regs_user), 1);
    if (fields & PERF_SAMPLE_STACK_USER)
        take_stack(cursor, sample);
    sample->weight =
        optional_u64(cursor, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    sample->data_source = optional_u64(cursor, fields & PERF_SAMPLE_DATA_SRC);
    sample->tail_offset = (u16)cursor_offset(cursor);
    sample->walk_end = walk_of_misc(record->misc);
    sample->is_early = is_early(attr, record);
}

static bool take_read_stack(struct sample *sample, size_t at)
{
    struct read_stack stack;
    if (sample->raw_size < at + sizeof(stack))
        return false;
    sample->read_stack = sample->raw + at;
    memcpy(&stack, sample->read_stack, sizeof(stack));
    return sample->raw_size >= at + stack.size;
}

/* Makes it the sample that the kernel's walker has written it in place of. */
static bool take_kernel_walk(const struct evlist *events, struct record *record)
{
    struct sample *sample = &record->sample;
    struct kernel_walk walk;
    if (sample->raw_size < sizeof(walk))
        return false;
    memcpy(&walk, sample->raw, sizeof(walk));
    size_t size = sizeof(walk) + walk.frames * sizeof(u64) + walk.top_size;
    bool is_miss = walk.outcome > KERNEL_WALKED_TOO_DEEP;
    if (walk.event >= events->events.count || sample->raw_size < size ||
        (walk.has_read_stack && !take_read_stack(sample, size)))
        return false;
    if (is_miss && !walk.has_read_stack) {
        record->type = RECORD_WALK_MISS;
        record->miss = walk;
        return true;
    }
    const struct event *event = &events->events.items[record->event = walk.event];
    record->id = event->ids.count ? event->ids.items[0] : 0;
    sample->period =
        event->attr.sample_type & PERF_SAMPLE_PERIOD ? walk.period : event->attr.sample_period;
    if (event->attr.exclude_callchain_kernel)
        sample->callchain.count = 0;
    sample->kernel_walk = is_miss ? NULL : sample->raw;
    sample->raw = NULL;
    sample->raw_size = 0;
    return true;
}

static void decode_mmap(struct cursor *cursor, struct record *record)
{
    struct record_mmap *map = &record->mmap;
    take_thread(cursor, record);
    map->start = cursor_u64(cursor);
    map->size = cursor_u64(cursor);
    map->offset = cursor_u64(cursor);
    map->protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
    if (record->type == PERF_RECORD_MMAP2) {
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            u8 size = cursor_u8(cursor);
            cursor_bytes(cursor, 3);
            map->build_id = build_id_from(cursor_bytes(cursor, BUILD_ID_MAX), size);
        } else {
            map->major = cursor_u32(cursor);
            map->minor = cursor_u32(cursor);
            map->inode = cursor_u64(cursor);
            map->generation = cursor_u64(cursor);
        }
        map->protection = cursor_u32(cursor);
        map->flags = cursor_u32(cursor);
    }
    map->path = cursor_string(cursor);
}

static void decode_side_band(struct cursor *cursor, const struct perf_event_attr *attr,
                             struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        decode_mmap(cursor, record);
        break;
    case PERF_RECORD_COMM:
        take_thread(cursor, record);
        record->comm = cursor_string(cursor);
        break;
    case PERF_RECORD_NAMESPACES:
        take_thread(cursor, record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->pid = (i32)cursor_u32(cursor);
        record->task.parent_pid = (i32)cursor_u32(cursor);
        record->tid = (i32)cursor_u32(cursor);
        record->task.parent_tid = (i32)cursor_u32(cursor);
        break;
    case PERF_RECORD_READ:
        take_thread(cursor, record);
        record->counts = take_counts(cursor, attr->read_format);
        break;
    case PERF_RECORD_LOST:
        cursor_u64(cursor);
        record->lost = cursor_u64(cursor);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        record->lost = cursor_u64(cursor);
        break;
    case PERF_RECORD_KSYMBOL:
        record->ksymbol.address = cursor_u64(cursor);
        record->ksymbol.size = cursor_u32(cursor);
        record->ksymbol.type = cursor_u16(cursor);
        record->ksymbol.flags = cursor_u16(cursor);
        record->ksymbol.name = cursor_string(cursor);
        record->ksymbol.wait_code = wait_code_at(record->ksymbol.address);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        record->deferred.cookie = cursor_u64(cursor);
        record->deferred.callchain = take_words(cursor, cursor_u64(cursor), 1);
        break;
    default:
        break;
    }
}

static struct cursor trailer_of(struct cursor body, const struct perf_event_attr *attr)
{
    return cursor_from(body, cursor_left(&body) - bytes_for(attr->sample_type & TRAILER_FIELDS));
}

bool record_decode(const struct evlist *events, const u8 *bytes, struct record *record)
{
    struct cursor body = body_of(events, bytes);
    *record = (struct record){
        .type = load_u32(bytes, events->swap),
        .misc = load_u16(bytes + offsetof(struct perf_event_header, misc), events->swap),
        .bytes = bytes,
        .pid = -1,
        .tid = -1,
        .cpu = -1,
    };
    if (record->type > RECORD_LAST_KERNEL_TYPE)
        return true;
    const struct event *event = find_event(events, record->type, body);
    if (!event)
        return false;
    record->event = (u32)(event - events->events.items);
    if (record->type == PERF_RECORD_SAMPLE) {
        decode_sample(&body, &event->attr, record);
        record->type = event->carries_hits ? RECORD_PROBE_HIT : record->type;
        return !body.failed && (!event->carries_walks || take_kernel_walk(events, record));
    }
    if (event->attr.sample_id_all) {
        struct cursor trailer = trailer_of(body, &event->attr);
        take_common(&trailer, event->attr.sample_type, record);
        if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
            record->id = cursor_u64(&trailer);
    }
    decode_side_band(&body, &event->attr, record);
    return !body.failed;
}

struct cursor record_body(const struct evlist *events, const struct record *record)
{
    return record->bytes ? body_of(events, record->bytes) : cursor_over(NULL, 0, false);
}

void record_origin(const struct evlist *events, const struct record *record, i32 *pid, i32 *tid)
{
    const struct perf_event_attr *attr = &events->events.items[record->event].attr;
    struct cursor trailer = trailer_of(record_body(events, record), attr);
    bool says = attr->sample_id_all && (attr->sample_type & PERF_SAMPLE_TID) && !trailer.failed;
    *pid = says ? (i32)cursor_u32(&trailer) : record->pid;
    *tid = says ? (i32)cursor_u32(&trailer) : record->tid;
}

struct sample_tail sample_read_tail(const struct evlist *events, const struct record *record)
{
    const struct perf_event_attr *attr = &events->events.items[record->event].attr;
    struct cursor cursor = cursor_from(record_body(events, record), record->sample.tail_offset);
    u64 fields = attr->sample_type;
    struct sample_tail tail = {.transaction =
                                   optional_u64(&cursor, fields & PERF_SAMPLE_TRANSACTION)};
    tail.registers_abi = optional_u64(&cursor, fields & PERF_SAMPLE_REGS_INTR);
    if (tail.registers_abi)
        tail.registers = take_words(&cursor, (u64)__builtin_popcountll(attr->sample_regs_intr), 1);
    tail.physical_address = optional_u64(&cursor, fields & PERF_SAMPLE_PHYS_ADDR);
    tail.cgroup = optional_u64(&cursor, fields & PERF_SAMPLE_CGROUP);
    tail.data_page_size = optional_u64(&cursor, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
    tail.code_page_size = optional_u64(&cursor, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
    return tail;
}

u64 record_time(const struct evlist *events, const u8 *bytes)
{
    struct cursor cursor = body_of(events, bytes);
    u32 type = load_u32(bytes, events->swap);
    const struct event *event = find_event(events, type, cursor);
    u64 fields = event ? event->attr.sample_type : 0;
    if (!(fields & PERF_SAMPLE_TIME))
        return 0;
    if (type == PERF_RECORD_SAMPLE)
        cursor_bytes(&cursor, bytes_for(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
    else if (event->attr.sample_id_all)
        cursor = trailer_of(cursor, &event->attr);
    else
        return 0;
    optional_u64(&cursor, fields & PERF_SAMPLE_TID);
    return cursor_u64(&cursor);
}

/* Compilers for the other byte order lay bit-fields out from the other end. */
static u64 bit_field(u64 word, bool swap, unsigned low, unsigned count)
{
    return word >> (swap ? 64 - low - count : low) & (BIT(count) - 1);
}

struct branch sample_branch(const struct sample *sample, size_t index)
{
    u64 flags = words_at(sample->branches, index * BRANCH_WORDS + 2);
    bool swap = sample->branches.swap;
    return (struct branch){
        .from = words_at(sample->branches, index * BRANCH_WORDS),
        .to = words_at(sample->branches, index * BRANCH_WORDS + 1),
        .mispredicted = bit_field(flags, swap, 0, 1),
        .predicted = bit_field(flags, swap, 1, 1),
        .in_transaction = bit_field(flags, swap, 2, 1),
        .aborted = bit_field(flags, swap, 3, 1),
        .cycles = (u16)bit_field(flags, swap, 4, 16),
        .type = (u8)bit_field(flags, swap, 20, 4),
    };
}

/* Where a count lies, and its id if the format has ids. Returns false past the last. */
static bool find_count(struct words counts, u64 format, size_t position, size_t *value_at,
                       size_t *id_at)
{
    bool grouped = format & PERF_FORMAT_GROUP;
    *value_at = grouped ? 1 + words_of_times(format) + position * words_per_count(format)
                        : position * counts.count;
    *id_at = *value_at + 1 + (grouped ? 0 : words_of_times(format));
    return (format & PERF_FORMAT_ID ? *id_at : *value_at) < counts.count;
}

bool record_next_count(const struct evlist *events, const struct record *record, size_t *position,
                       u32 *event, u64 *count)
{
    u64 format = events->events.items[record->event].attr.read_format;
    size_t value_at, id_at;
    while (find_count(record->counts, format, (*position)++, &value_at, &id_at)) {
        const struct event_id *id = format & PERF_FORMAT_ID
                                        ? table_find(&events->ids, words_at(record->counts, id_at))
                                        : NULL;
        *event = id ? id->event : record->event;
        *count = words_at(record->counts, value_at);
        if (id || *position == 1)
            return true;
    }
    return false;
}

bool record_next_group_member(struct evlist *events, const struct record *leader, size_t *position,
                              struct record *member)
{
    const struct perf_event_attr *attr = &events->events.items[leader->event].attr;
    u64 format = attr->read_format;
    struct words counts = leader->sample.counts;
    if (!(format & PERF_FORMAT_ID) || !counts.count) {
        *member = *leader;
        return (*position)++ == 0;
    }
    for (size_t value_at, id_at; find_count(counts, format, (*position)++, &value_at, &id_at);) {
        const struct event_id *id = table_find(&events->ids, words_at(counts, id_at));
        /* An inherited event has a total for each thread. */
        struct running_total wanted = {
            .key = {words_at(counts, id_at), attr->inherit ? (u32)leader->tid : 0}};
        u64 total = words_at(counts, value_at),
            *last = &table_get(&events->totals, wanted.key)->count;
        if (total < *last && attr->inherit) /* another thread had this id */
            *last = 0;
        if (!id || total <= *last)
            continue;
        *member = *leader;
        member->event = id->event;
        member->sample.period = total - *last;
        *last = total;
        return true;
    }
    return false;
}
