/*
 * CPU_TOPOLOGY   the CPUs of each socket, and of each core; each CPU's core and socket;
 *                the CPUs of each die; each CPU's die
 * NUMA_TOPOLOGY  for each node, its number, its total and free memory, and its CPUs
 */
#include "formats/stat/count_features.h"

#include "base/text.h"
#include "formats/features.h"
#include "formats/layout.h"

/* "0,1,8,9": those that share this one's core, die, socket or node. NULL unless it is the first. */
static char *list_sharers(const topology *seats, const struct cpu_seat *seat,
                          enum count_split split)
{
    buffer list = {0};
    vec_each (other, seats) {
        if (!seat->is_known || !other->is_known || !seats_are_shared(seat, other, split))
            continue;
        if (other < seat)
            return NULL;
        buffer_printf(&list, "%s%td", list.count ? "," : "", other - seats->items);
    }
    return list.count ? buffer_as_text(&list) : NULL;
}

static void put_lists(buffer *bytes, const topology *seats, enum count_split split)
{
    AUTO_BUFFER lists = {0};
    u32 count = 0;
    vec_each (seat, seats) {
        AUTO_FREE char *list = list_sharers(seats, seat, split);
        if (!list)
            continue;
        count++;
        if (split == SPLIT_NODES) {
            buffer_u32(&lists, (u32)seat->node);
            buffer_fill(&lists, 0, 2 * sizeof(u64));
        }
        feature_write_string(&lists, list);
    }
    buffer_u32(bytes, count);
    buffer_put(bytes, lists.items, lists.count);
}

static struct cpu_seat seat_or_none(const topology *seats, u32 cpu)
{
    return cpu < seats->count && seats->items[cpu].is_known
               ? seats->items[cpu]
               : (struct cpu_seat){-1, -1, -1, -1, false};
}

void count_features_add(struct recording *recording, const topology *seats)
{
    struct kept_feature *features = recording->features;
    buffer *bytes = &features[FEATURE_CPU_TOPOLOGY].bytes;
    u32 cpus = MAX(recording->host.cpus_available, (u32)seats->count);
    recording->host.cpus_available = cpus;
    put_lists(bytes, seats, SPLIT_SOCKETS);
    put_lists(bytes, seats, SPLIT_CORES);
    for (u32 cpu = 0; cpu < cpus; cpu++) {
        buffer_u32(bytes, (u32)seat_or_none(seats, cpu).core);
        buffer_u32(bytes, (u32)seat_or_none(seats, cpu).socket);
    }
    put_lists(bytes, seats, SPLIT_DIES);
    for (u32 cpu = 0; cpu < cpus; cpu++)
        buffer_u32(bytes, (u32)seat_or_none(seats, cpu).die);
    put_lists(&features[FEATURE_NUMA_TOPOLOGY].bytes, seats, SPLIT_NODES);
    features[FEATURE_CPU_TOPOLOGY].is_present = features[FEATURE_NUMA_TOPOLOGY].is_present =
        features[FEATURE_STAT].is_present = true;
}

static void skip_lists(struct cursor *cursor)
{
    for (u32 left = cursor_u32(cursor); left && !cursor->failed; left--)
        cursor_bytes(cursor, cursor_u32(cursor));
}

static void read_nodes(struct cursor cursor, topology *seats)
{
    for (u32 left = cursor_u32(&cursor); left && !cursor.failed; left--) {
        i32 node = (i32)cursor_u32(&cursor);
        cursor_bytes(&cursor, 2 * sizeof(u64));
        struct cursor text = cursor_slice(&cursor, cursor_u32(&cursor));
        AUTO_FREE char *list = xstrndup((const char *)text.at, cursor_left(&text));
        i32_vec cpus = {0};
        text_to_ranges(list, &cpus);
        vec_each (cpu, &cpus)
            if ((size_t)*cpu < seats->count)
                seats->items[*cpu].node = node;
        vec_deinit(&cpus);
    }
}

void count_features_read_seats(const struct recording *recording, topology *seats)
{
    struct cursor cursor = recording_feature(recording, FEATURE_CPU_TOPOLOGY);
    skip_lists(&cursor);
    skip_lists(&cursor);
    for (u32 cpu = 0; cpu < recording->host.cpus_available && !cursor.failed; cpu++) {
        i32 core = (i32)cursor_u32(&cursor), socket = (i32)cursor_u32(&cursor);
        vec_push(seats, (struct cpu_seat){.socket = socket, .core = core, .is_known = true});
    }
    if (cursor.failed)
        seats->count = 0;
    skip_lists(&cursor); /* where the machine has no dies, the section has ended, and gives 0 */
    vec_each (seat, seats) {
        i32 die = (i32)cursor_u32(&cursor);
        seat->die = MAX(die, 0);
    }
    read_nodes(recording_feature(recording, FEATURE_NUMA_TOPOLOGY), seats);
}
