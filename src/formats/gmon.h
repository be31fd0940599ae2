/* The gmon.out that a program built with -pg leaves: a histogram of time, and counts of calls. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

struct gmon_histogram {
    u64 low, high;
    u32 rate;
    struct cursor bins; /* of 16 bits each */
};

struct gmon_arc {
    u64 from, to;
    u32 count;
};

/* Points into the file's bytes. A zeroed one is empty. */
struct gmon {
    VEC(struct gmon_histogram) histograms;
    VEC(struct gmon_arc) arcs;
};

bool gmon_is_one(const u8 *bytes, size_t size);
/* Of a 64-bit program. Deinit it also after a failure. */
struct error *gmon_read(struct gmon *gmon, const u8 *bytes, size_t size,
                        const char *name) MUST_CHECK;
void gmon_deinit(struct gmon *gmon);
