#include "event/record.h"

#define TAIL_FIELDS                                                                                \
    (PERF_SAMPLE_TRANSACTION | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR |                     \
     PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

size_t record_begin(buffer *bytes, u32 type, u16 misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    buffer_put(bytes, &header, sizeof(header));
    return bytes->count - sizeof(header);
}

void record_end(buffer *bytes, size_t start)
{
    u16 size = (u16)(bytes->count - start);
    memcpy(bytes->items + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static void put_optional(buffer *bytes, u64 present, u64 value)
{
    if (present)
        buffer_u64(bytes, value);
}

static void put_pair(buffer *bytes, i32 first, i32 second)
{
    buffer_u32(bytes, (u32)first);
    buffer_u32(bytes, (u32)second);
}

static void put_words(buffer *bytes, struct words words)
{
    buffer_put(bytes, words.bytes, words.count * sizeof(u64));
}

static void put_name(buffer *bytes, const char *name)
{
    size_t start = bytes->count;
    buffer_string(bytes, name);
    buffer_align(bytes, start, sizeof(u64));
}

static void put_common(buffer *bytes, u64 fields, const struct record *record)
{
    if (fields & PERF_SAMPLE_TID)
        put_pair(bytes, record->pid, record->tid);
    put_optional(bytes, fields & PERF_SAMPLE_TIME, record->time);
    if (record->type == PERF_RECORD_SAMPLE)
        put_optional(bytes, fields & PERF_SAMPLE_ADDR, record->sample.address);
    put_optional(bytes, fields & PERF_SAMPLE_ID, record->id);
    put_optional(bytes, fields & PERF_SAMPLE_STREAM_ID, record->id);
    if (fields & PERF_SAMPLE_CPU)
        put_pair(bytes, MAX(record->cpu, 0), 0);
}

/* ferv has no use for these, and copies them from the kernel's record. */
static void put_tail(buffer *bytes, const struct record *record)
{
    size_t start = sizeof(struct perf_event_header) + record->sample.tail_offset;
    buffer_put(bytes, record->bytes + start, record_size(record->bytes, false) - start);
}

static void put_sample(buffer *bytes, const struct perf_event_attr *attr,
                       const struct record *record)
{
    const struct sample *sample = &record->sample;
    u64 fields = attr->sample_type;
    put_optional(bytes, fields & PERF_SAMPLE_IDENTIFIER, record->id);
    put_optional(bytes, fields & PERF_SAMPLE_IP, sample->ip);
    put_common(bytes, fields, record);
    put_optional(bytes, fields & PERF_SAMPLE_PERIOD, sample->period);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        buffer_u64(bytes, sample->callchain.count);
        put_words(bytes, sample->callchain);
    }
    if (fields & PERF_SAMPLE_RAW) {
        size_t start = bytes->count;
        buffer_u32(bytes, (u32)(ALIGN_UP(sample->raw_size + sizeof(u32), 8) - sizeof(u32)));
        buffer_put(bytes, sample->raw, sample->raw_size);
        buffer_align(bytes, start, sizeof(u64));
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        buffer_u64(bytes, sample->branches.count / BRANCH_WORDS);
        put_optional(bytes, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX,
                     sample->branch_hardware_index);
        put_words(bytes, sample->branches);
    }
    if (fields & PERF_SAMPLE_REGS_USER) {
        buffer_u64(bytes, sample->registers_abi);
        put_words(bytes, sample->registers);
    }
    put_optional(bytes, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT), sample->weight);
    put_optional(bytes, fields & PERF_SAMPLE_DATA_SRC, sample->data_source);
    if (fields & TAIL_FIELDS)
        put_tail(bytes, record);
}

static void put_mmap(buffer *bytes, const struct record *record)
{
    const struct record_mmap *map = &record->mmap;
    put_pair(bytes, record->pid, record->tid);
    buffer_u64(bytes, map->start);
    buffer_u64(bytes, map->size);
    buffer_u64(bytes, map->offset);
    if (record->type == PERF_RECORD_MMAP2) {
        if (map->build_id.size) {
            buffer_u8(bytes, map->build_id.size);
            buffer_fill(bytes, 0, 3);
            buffer_put(bytes, map->build_id.bytes, BUILD_ID_MAX);
        } else {
            put_pair(bytes, (i32)map->major, (i32)map->minor);
            buffer_u64(bytes, map->inode);
            buffer_u64(bytes, map->generation);
        }
        put_pair(bytes, (i32)map->protection, (i32)map->flags);
    }
    put_name(bytes, map->path);
}

static const u8 *body_of(const struct record *record)
{
    return record->bytes + sizeof(struct perf_event_header);
}

/* A thread, its count, two times, the id, and perhaps the number of lost records. */
static void put_read(buffer *bytes, const struct perf_event_attr *attr, const struct record *record)
{
    const u8 *body = body_of(record);
    buffer_put(bytes, body, 4 * sizeof(u64));
    buffer_u64(bytes, record->id);
    if (attr->read_format & READ_FORMAT_LOST)
        buffer_put(bytes, body + 5 * sizeof(u64), sizeof(u64));
}

/* A thread, a count, and so many pairs of a device and an inode. */
static void put_namespaces(buffer *bytes, const struct record *record)
{
    const u8 *body = body_of(record);
    buffer_put(bytes, body, (1 + load_u64(body + sizeof(u64), false)) * 2 * sizeof(u64));
}

static void put_side_band(buffer *bytes, const struct perf_event_attr *attr,
                          const struct record *record)
{
    switch (record->type) {
    case PERF_RECORD_READ:
        put_read(bytes, attr, record);
        break;
    case PERF_RECORD_NAMESPACES:
        put_namespaces(bytes, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        put_mmap(bytes, record);
        break;
    case PERF_RECORD_COMM:
        put_pair(bytes, record->pid, record->tid);
        put_name(bytes, record->comm);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        put_pair(bytes, record->pid, record->task.parent_pid);
        put_pair(bytes, record->tid, record->task.parent_tid);
        buffer_u64(bytes, record->time);
        break;
    case PERF_RECORD_LOST:
        buffer_u64(bytes, record->id);
        buffer_u64(bytes, record->lost);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        buffer_u64(bytes, record->lost);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        buffer_u64(bytes, record->time);
        buffer_u64(bytes, record->id);
        buffer_u64(bytes, record->id);
        break;
    case PERF_RECORD_KSYMBOL:
        buffer_u64(bytes, record->ksymbol.address);
        buffer_u32(bytes, record->ksymbol.size);
        buffer_u16(bytes, record->ksymbol.type);
        buffer_u16(bytes, record->ksymbol.flags);
        put_name(bytes, record->ksymbol.name);
        break;
    default:
        break;
    }
}

static u16 misc_of(const struct record *record)
{
    unsigned misc = record->misc;
    if (record->type == PERF_RECORD_SAMPLE)
        misc = (misc & ~(MISC_WALK_MASK | MISC_FINER_MASK)) | misc_of_walk(record->sample.walk_end);
    if (record->type == PERF_RECORD_MMAP2)
        misc = (misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID) |
               (record->mmap.build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
    return (u16)misc;
}

void record_encode(buffer *bytes, const struct perf_event_attr *attr, const struct record *record)
{
    size_t start = record_begin(bytes, record->type, misc_of(record));
    if (record->type == PERF_RECORD_SAMPLE) {
        put_sample(bytes, attr, record);
    } else {
        put_side_band(bytes, attr, record);
        put_common(bytes, attr->sample_type, record);
        put_optional(bytes, attr->sample_type & PERF_SAMPLE_IDENTIFIER, record->id);
    }
    record_end(bytes, start);
}
