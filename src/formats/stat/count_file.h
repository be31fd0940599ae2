/*
 * The perf.data of `perf stat record`. It has no samples, but these records:
 *
 *     THREAD_MAP, CPU_MAP, STAT_CONFIG    once: the places, and how they were shown
 *     STAT ... STAT_ROUND                 for each interval, or once: the totals since the start
 */
#pragma once

#include "formats/input_file.h"
#include "formats/record_stream.h"
#include "formats/writer.h"

enum {
    RECORD_THREAD_MAP = 73,
    RECORD_CPU_MAP = 74,
    RECORD_STAT_CONFIG = 75,
    RECORD_STAT = 76,
    RECORD_STAT_ROUND = 77,
};

enum {
    EVENT_UPDATE_UNIT = 0,
    EVENT_UPDATE_SCALE = 1,
    EVENT_UPDATE_CPUS = 3
};
enum {
    STAT_TERM_SPLIT,
    STAT_TERM_INTERVAL,
    STAT_TERM_SCALE,
    STAT_TERM_CACHE_LEVEL
};
enum {
    CPU_MAP_LIST,
    CPU_MAP_MASK,
    CPU_MAP_RANGE
};
enum {
    STAT_ROUND_INTERVAL,
    STAT_ROUND_FINAL
};

#define THREAD_NAME_SIZE 16

/* The values of STAT_TERM_SPLIT. */
#define STAT_SPLIT_NUMBERS                                                                         \
    {                                                                                              \
        [SPLIT_CPUS] = 0, [SPLIT_NONE] = 1, [SPLIT_SOCKETS] = 2, [SPLIT_DIES] = 3,                 \
        [SPLIT_CORES] = 4, [SPLIT_THREADS] = 5, [SPLIT_NODES] = 7                                  \
    }

struct count_file_setup {
    enum count_split split; /* in which they were shown */
    u64 interval;           /* 0 for none */
    bool is_unscaled;
};

/* `events` are the writer's, as they were counted. `counts` are like all that will follow. */
void count_file_start(struct writer *writer, const struct evlist *events,
                      const struct counts *counts, const struct count_file_setup *setup);
/* The totals are split by CPU if they are of whole CPUs. `time` is an interval's end, or the wall
 * time. */
void count_file_add(struct writer *writer, const struct evlist *events, const struct counts *total,
                    u64 time, bool is_interval);

struct count_reader {
    struct recording *recording;
    struct record_stream stream;
    struct count_file_setup setup;
    i32_vec cpus, tids;
    string_vec thread_names;
    struct counts total; /* by CPU, by thread or whole; its wall is the time of the round */
    bool is_damaged;
};

/* Fills `recording`. It and `file` must outlive the reader. Deinit it also after a failure. */
struct error *count_reader_init(struct count_reader *reader, const struct input_file *file,
                                const struct diag *diag, struct recording *recording) MUST_CHECK;
void count_reader_deinit(struct count_reader *reader);
/* Brings `total` to the end of the next round. After the last, `is_damaged` is final. */
bool count_reader_next(struct count_reader *reader);
