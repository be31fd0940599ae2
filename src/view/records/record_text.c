#include "view/records/record_text.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/printable.h"
#include "formats/layout.h"
#include "formats/stat/count_file.h"
#include "formats/stat/cpu_map.h"

#define NAMESPACES_A_LINE 4
#define POKED_A_LINE 16

enum {
    UPDATE_UNIT,
    UPDATE_SCALE,
    UPDATE_CPUS = 3
};
enum {
    CPUS_AS_LIST,
    CPUS_AS_MASK,
    CPUS_AS_RANGE
};

static void put_mmap(buffer *line, const struct record *record, UNUSED struct cursor body)
{
    const struct record_mmap *map = &record->mmap;
    buffer_printf(line, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, record->pid, record->tid,
                  map->start, map->size, map->offset);
    if (record->type == PERF_RECORD_MMAP) {
        buffer_printf(line, "]: %c ", map->protection & PROT_EXEC ? 'x' : 'r');
    } else {
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            buffer_text(line, " <");
            for (size_t i = 0; i < map->build_id.size; i++)
                buffer_number(line, map->build_id.bytes[i], 16, 2, '0');
            buffer_u8(line, '>');
        } else {
            buffer_printf(line, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor,
                          map->inode, map->generation);
        }
        buffer_text(line, "]: ");
        mmap_put_rights(line, map);
        buffer_u8(line, ' ');
    }
    printable_put(line, map->path);
}

void mmap_put_rights(buffer *line, const struct record_mmap *map)
{
    buffer_printf(line, "%c%c%c%c", map->protection & PROT_READ ? 'r' : '-',
                  map->protection & PROT_WRITE ? 'w' : '-', map->protection & PROT_EXEC ? 'x' : '-',
                  map->flags & MAP_SHARED ? 's' : 'p');
}

static void put_comm(buffer *line, const struct record *record, UNUSED struct cursor body)
{
    buffer_text(line, record_is_exec(record) ? " exec: " : ": ");
    printable_put(line, record->comm);
    buffer_printf(line, ":%d/%d", record->pid, record->tid);
}

static void put_task(buffer *line, const struct record *record, UNUSED struct cursor body)
{
    buffer_printf(line, "(%d:%d):(%d:%d)", record->pid, record->tid, record->task.parent_pid,
                  record->task.parent_tid);
}

static void put_lost(buffer *line, const struct record *record, struct cursor body)
{
    buffer_printf(line, ": id:%" PRIu64 ": lost:%" PRIu64, cursor_u64(&body), record->lost);
}

static void put_lost_samples(buffer *line, const struct record *record, UNUSED struct cursor body)
{
    buffer_printf(line, ": id:%" PRIu64 ": lost samples :%" PRIu64, record->id, record->lost);
}

static void put_switch(buffer *line, const struct record *record, struct cursor body)
{
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    buffer_printf(line, " %-11s",
                  !is_out                                              ? "IN"
                  : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt"
                                                                       : "OUT");
    if (record->type == PERF_RECORD_SWITCH)
        return;
    buffer_printf(line, "  %s pid/tid: %5d/", is_out ? "next" : "prev", (i32)cursor_u32(&body));
    buffer_printf(line, "%-5d", (i32)cursor_u32(&body));
}

static void put_namespaces(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    buffer_printf(line, " %d/", (i32)cursor_u32(&body));
    buffer_printf(line, "%d", (i32)cursor_u32(&body));
    u64 count = cursor_u64(&body);
    buffer_printf(line, " - nr_namespaces: %" PRIu64 "\n\t\t[", count);
    for (u64 i = 0; i < count && cursor_left(&body); i++) {
        u64 device = cursor_u64(&body), inode = cursor_u64(&body);
        buffer_printf(line, "%s%s%" PRIu64 "/%s: %" PRIu64 "/%#" PRIx64, i ? ", " : "",
                      i && i % NAMESPACES_A_LINE == 0 ? "\n\t\t " : "", i,
                      i < ARRAY_SIZE(names) ? names[i] : "UNKNOWN", device, inode);
    }
    buffer_u8(line, ']');
}

static void put_cgroup(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    buffer_printf(line, " cgroup: %" PRIu64 " ", cursor_u64(&body));
    printable_put(line, cursor_string(&body));
}

static void put_ksymbol(buffer *line, const struct record *record, UNUSED struct cursor body)
{
    const struct record_ksymbol *symbol = &record->ksymbol;
    buffer_printf(line, " addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol->address,
                  symbol->size, symbol->type, symbol->flags);
    printable_put(line, symbol->name);
}

static void put_bpf(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    u16 type = cursor_u16(&body), flags = cursor_u16(&body);
    buffer_printf(line, " type %u, flags %u, id %u", type, flags, cursor_u32(&body));
}

static void put_poked(buffer *line, const char *age, struct cursor bytes)
{
    while (cursor_left(&bytes)) {
        if (cursor_offset(&bytes) % POKED_A_LINE == 0)
            buffer_printf(line, "\n            %s bytes:", age);
        buffer_printf(line, " %02x", cursor_u8(&bytes));
    }
}

static void put_text_poke(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    u64 address = cursor_u64(&body);
    u16 old_size = cursor_u16(&body), new_size = cursor_u16(&body);
    buffer_printf(line, " %" PRIx64 " old len %u new len %u", address, old_size, new_size);
    put_poked(line, "Old", cursor_slice(&body, old_size));
    put_poked(line, "New", cursor_slice(&body, new_size));
}

static void put_aux(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    u64 offset = cursor_u64(&body), size = cursor_u64(&body), flags = cursor_u64(&body);
    buffer_printf(line, " offset: %#" PRIx64 " size: %#" PRIx64 " flags: %#" PRIx64 " [%s%s%s]",
                  offset, size, flags, flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
                  flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "",
                  flags & PERF_AUX_FLAG_PARTIAL ? "P" : "");
}

static void put_trace_start(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    u32 pid = cursor_u32(&body);
    buffer_printf(line, " pid: %u tid: %u", pid, cursor_u32(&body));
}

static void put_read(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    i32 pid = (i32)cursor_u32(&body), tid = (i32)cursor_u32(&body);
    buffer_printf(line, ": %d %d %" PRIu64, pid, tid, cursor_u64(&body));
}

static void put_id_index(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    u64 count = cursor_u64(&body);
    buffer_printf(line, " nr: %" PRIu64, count);
    for (; count && cursor_left(&body); count--) {
        u64 id = cursor_u64(&body), index = cursor_u64(&body), cpu = cursor_u64(&body);
        buffer_printf(line,
                      "\n ... id: %" PRIu64 "  idx: %" PRIu64 "  cpu: %" PRId64 "  tid: %" PRId64,
                      id, index, (i64)cpu, (i64)cursor_u64(&body));
    }
}

static void put_threads(buffer *line, UNUSED const struct record *record, struct cursor body)
{
    u64 count = cursor_u64(&body);
    buffer_printf(line, " nr: %" PRIu64 " thread%s: ", count, count > 1 ? "s" : "");
    for (u64 i = 0; i < count && cursor_left(&body); i++) {
        buffer_printf(line, "%s%d", i ? ", " : "", (i32)cursor_u64(&body));
        cursor_bytes(&body, THREAD_NAME_SIZE);
    }
}

void ranges_put(buffer *line, const i32_vec *numbers)
{
    for (size_t first = 0, last; first < numbers->count; first = last + 1) {
        for (last = first;
             last + 1 < numbers->count && numbers->items[last + 1] == numbers->items[last] + 1;)
            last++;
        buffer_printf(line, "%s%d", first ? "," : "", numbers->items[first]);
        if (last > first)
            buffer_printf(line, "-%d", numbers->items[last]);
    }
}

static void put_cpus(buffer *line, const struct record *record, struct cursor body)
{
    i32_vec cpus = {0};
    cpu_map_read(&cpus, &body);
    buffer_text(line, record->type == RECORD_EVENT_UPDATE ? "" : ": ");
    buffer_text(line, cpus.count ? "" : "-1");
    ranges_put(line, &cpus);
    vec_deinit(&cpus);
}

static void put_update(buffer *line, const struct record *record, struct cursor body)
{
    u64 kind = cursor_u64(&body);
    buffer_printf(line, "\n... id:    %" PRIu64 "\n... ", cursor_u64(&body));
    if (kind == EVENT_UPDATE_UNIT || kind == EVENT_UPDATE_NAME) {
        buffer_text(line, kind == EVENT_UPDATE_UNIT ? "unit:  " : "name:  ");
        printable_put(line, cursor_string(&body));
    } else if (kind == EVENT_UPDATE_SCALE) {
        union {
            u64 bits;
            double value;
        } scale = {cursor_u64(&body)};
        buffer_printf(line, "scale: %f", scale.value);
    } else if (kind == EVENT_UPDATE_CPUS) {
        put_cpus(line, record, body);
    } else {
        buffer_text(line, "unknown type");
    }
}

static void put_time_conversion(buffer *line, UNUSED const struct record *record,
                                struct cursor body)
{
    buffer_printf(line, "\n... Time Shift      %" PRIu64, cursor_u64(&body));
    buffer_printf(line, "\n... Time Muliplier  %" PRIu64, cursor_u64(&body)); /* as perf has it */
    buffer_printf(line, "\n... Time Zero       %" PRIu64, cursor_u64(&body));
    if (!cursor_left(&body))
        return;
    buffer_printf(line, "\n... Time Cycles     %" PRIu64, cursor_u64(&body));
    buffer_printf(line, "\n... Time Mask       %#" PRIx64, cursor_u64(&body));
    buffer_printf(line, "\n... Cap Time Zero   %u", cursor_u8(&body));
    buffer_printf(line, "\n... Cap Time Short  %u", cursor_u8(&body));
}

static void put_unhandled(buffer *line, UNUSED const struct record *record,
                          UNUSED struct cursor body)
{
    buffer_text(line, ": unhandled!");
}

static const struct record_kind {
    const char *name;
    void (*put)(buffer *line, const struct record *record, struct cursor body);
} kinds[] = {
    {"TOTAL", NULL},
    {"MMAP", put_mmap},
    {"LOST", put_lost},
    {"COMM", put_comm},
    {"EXIT", put_task},
    {"THROTTLE", put_unhandled},
    {"UNTHROTTLE", put_unhandled},
    {"FORK", put_task},
    {"READ", put_read},
    {"SAMPLE", NULL},
    {"MMAP2", put_mmap},
    {"AUX", put_aux},
    {"ITRACE_START", put_trace_start},
    {"LOST_SAMPLES", put_lost_samples},
    {"SWITCH", put_switch},
    {"SWITCH_CPU_WIDE", put_switch},
    {"NAMESPACES", put_namespaces},
    {"KSYMBOL", put_ksymbol},
    {"BPF_EVENT", put_bpf},
    {"CGROUP", put_cgroup},
    {"TEXT_POKE", put_text_poke},
    {"AUX_OUTPUT_HW_ID", NULL},
    {"CALLCHAIN_DEFERRED", NULL},
    [RECORD_ATTR] = {"ATTR", NULL},
    {"EVENT_TYPE", NULL},
    {"TRACING_DATA", NULL},
    {"BUILD_ID", NULL},
    {"FINISHED_ROUND", NULL},
    {"ID_INDEX", put_id_index},
    {"AUXTRACE_INFO", NULL},
    {"AUXTRACE", NULL},
    {"AUXTRACE_ERROR", NULL},
    {"THREAD_MAP", put_threads},
    {"CPU_MAP", put_cpus},
    {"STAT_CONFIG", NULL},
    {"STAT", NULL},
    {"STAT_ROUND", NULL},
    {"EVENT_UPDATE", put_update},
    {"TIME_CONV", put_time_conversion},
    {"FEATURE", NULL},
    {"COMPRESSED", NULL},
    {"FINISHED_INIT", put_unhandled},
    {"COMPRESSED2", NULL},
    {"BPF_METADATA", NULL},
};

const char *record_type_name(u32 type)
{
    return type < ARRAY_SIZE(kinds) && kinds[type].name ? kinds[type].name : "UNKNOWN";
}

void record_put_text(buffer *line, const struct evlist *events, const struct record *record)
{
    buffer_printf(line, "PERF_RECORD_%s", record_type_name(record->type));
    if (record->type < ARRAY_SIZE(kinds) && kinds[record->type].put)
        kinds[record->type].put(line, record, record_body(events, record));
}
