#include "formats/gmon.h"

#define MAGIC "gmon"
#define VERSION 1
#define SPARE_SIZE 12
#define UNIT_SIZE 16

enum {
    TAG_HISTOGRAM,
    TAG_ARC,
    TAG_BLOCK_COUNTS
};

bool gmon_is_one(const u8 *bytes, size_t size)
{
    return size >= strlen(MAGIC) && memcmp(bytes, MAGIC, strlen(MAGIC)) == 0;
}

/* Returns what is wrong with it, or NULL. */
static const char *read_entry(struct gmon *gmon, struct cursor *cursor)
{
    u8 tag = cursor_u8(cursor);
    if (tag == TAG_BLOCK_COUNTS) {
        cursor_array(cursor, cursor_u32(cursor), 2 * sizeof(u64));
        return cursor->failed ? "it is cut short" : NULL;
    }
    u64 first = cursor_u64(cursor), second = cursor_u64(cursor);
    u32 count = cursor_u32(cursor);
    if (tag == TAG_ARC) {
        vec_push(&gmon->arcs, (struct gmon_arc){first, second, count});
        return cursor->failed ? "it is cut short" : NULL;
    }
    if (tag != TAG_HISTOGRAM)
        return "an entry is of no known kind";
    struct gmon_histogram histogram = {first, second, cursor_u32(cursor), {0}};
    cursor_bytes(cursor, UNIT_SIZE);
    histogram.bins = cursor_slice(cursor, (u64)count * sizeof(u16));
    vec_push(&gmon->histograms, histogram);
    return cursor->failed                                 ? "it is cut short"
           : first >= second || !count || !histogram.rate ? "its histogram has no range or no rate"
                                                          : NULL;
}

struct error *gmon_read(struct gmon *gmon, const u8 *bytes, size_t size, const char *name)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    cursor_bytes(&cursor, strlen(MAGIC));
    u32 version = cursor_u32(&cursor);
    cursor.swap = version == __builtin_bswap32(VERSION);
    cursor_bytes(&cursor, SPARE_SIZE);
    const char *fault = !gmon_is_one(bytes, size)            ? "it does not start with 'gmon'"
                        : cursor.failed                      ? "it is cut short"
                        : version != VERSION && !cursor.swap ? "its version is not 1"
                                                             : NULL;
    while (!fault && cursor_left(&cursor))
        fault = read_entry(gmon, &cursor);
    fault = fault || gmon->histograms.count ? fault : "it has no histogram";
    return fault ? error_remedy(
                       error_new("%s is damaged, or is not the gmon.out of a 64-bit program: %s",
                                 name, fault),
                       "Run the program again, and let it exit normally.")
                 : NULL;
}

void gmon_deinit(struct gmon *gmon)
{
    vec_deinit(&gmon->histograms);
    vec_deinit(&gmon->arcs);
}
