/*
 * How long a cycle takes on each kind of core, so that a hybrid CPU's cycles can become time.
 *
 * Counters that ran beside the sampler say it exactly. Without them the samples do: while a thread
 * keeps running, a sample's period over the time since its last is the clock rate. A pause only
 * lowers that figure, so the estimate is the upper quartile, provided that samples crowd there.
 */
#pragma once

#include "event/record.h"
#include "formats/recording.h"

struct last_sample {
    struct {
        u32 event;
        i32 tid, cpu;
    } key;
    u64 time;
};

/* The gaps between samples that had about the same rate. */
struct rate_bin {
    struct {
        u32 event, step;
    } key;
    double cycles, time;
    u64 gaps;
};

/* A zeroed one is empty. */
struct core_speeds {
    TABLE(struct last_sample) last;
    TABLE(struct rate_bin) bins;
};

void core_speeds_add(struct core_speeds *speeds, const struct record *record);
/* After the last sample: sets `unit_time` and `is_timed` in the parts of each event of cycles. */
void core_speeds_settle(struct core_speeds *speeds, struct recording *recording);
void core_speeds_deinit(struct core_speeds *speeds);
