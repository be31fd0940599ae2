/* Format 1 has no intervals, and a wait's cause is only in its label's name. This makes up for
 * both. */
#pragma once

#include "event/record.h"

u32 format_1_wait_code(const char *label);

/* Gives samples of waiting the intervals that they most likely stand for. A zeroed one is ready. */
struct wait_guesser {
    i32 tid;
    u64 time;
    struct interval interval;
    struct interval_list list;
    u64 unsure_time; /* of short waits, which may have been anywhere in the 2 s before their stamp
                      */
};

/* Valid until the next call. */
const struct interval_list *wait_guesser_place(struct wait_guesser *guesser,
                                               const struct record *sample);
