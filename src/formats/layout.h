/* The numbers of the perf.data format. docs/file-format.md describes what ferv adds. */
#pragma once

#include "base/util.h"

#define FILE_MAGIC UINT64_C(0x32454c4946524550)     /* "PERFILE2" */
#define FILE_MAGIC_OLD UINT64_C(0x454c494646524550) /* "PERFFILE" */
#define PIPE_HEADER_SIZE 16
#define FEATURE_BITS 256

struct file_section {
    u64 offset, size;
};

struct file_header {
    u64 magic, size, attr_size;
    struct file_section attrs, data, event_types;
    u64 features[FEATURE_BITS / 64];
};

/* Records that a recorder adds to the kernel's. */
enum {
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_LAST_KNOWN = 84,
};

enum {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_NAME = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_MEMORY = 10,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENTS = 12,
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_PMU_NAMES = 16,
    FEATURE_GROUPS = 17,
    FEATURE_AUXTRACE = 18,
    FEATURE_STAT = 19,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_CLOCK_RESOLUTION = 23,
    FEATURE_DIRECTORY = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
};

#define EVENT_UPDATE_NAME 2
#define EVENT_UPDATE_FERV UINT64_C(0x76726566) /* "ferv" */
#define MISC_BUILD_ID_SIZE (1 << 15)

/* The most that one compressed record inflates to: perf sizes its buffer by this. */
#define COMPRESSED_BLOCK_SIZE (512 * KIB)
