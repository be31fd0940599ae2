/* All that a perf.data file holds besides its stream of records. A zeroed one is empty. */
#pragma once

#include "base/strpool.h"
#include "binary/module.h"
#include "binary/name_table.h"
#include "event/calls.h"
#include "event/counts.h"
#include "event/evlist.h"
#include "event/interpreted.h"
#include "formats/intervals_io.h"
#include "machine/books/books.h"

/* Strings are NULL and numbers 0 where the file does not say. */
struct host {
    const char *name, *os_release, *arch, *cpu;
    u32 cpus_online, cpus_available;
    u64 memory_kib;
};

struct build_id_entry {
    const char *path;
    struct build_id id;
    bool is_kernel;
};

/* A module that ferv sampled: its identity from the start, its names once the recording is
 * finished. */
struct stored_module {
    struct {
        const char *path;
        struct module_key details;
    } key;
    struct file_identity identity;
    struct name_table *names; /* owned, until a module takes it */
    const char *problem;      /* as in `struct module` */
    enum language language;   /* that it interprets */
    bool is_finished;
    bool had_debug_info, is_foreign;
};

struct stored_function {
    u64 key; /* its address */
    struct interpreted_function function;
};

/* Some lines of a script. */
struct stored_source {
    const char *key; /* its path */
    u64 hash; /* of the whole file; 0 if it is unknown or has had several, and then no lines */
    TABLE(struct text_line) lines;
};

/* What a process calls itself from `time` on. */
struct stored_cmdline {
    u64 time;
    i32 pid;
    u32 order;        /* in the file: of two with one pid and time, the later holds */
    const char *text; /* NULL if unknown */
};

/* Figures about the run. The numbers are part of the file format. */
enum fact {
    FACT_START_DATE, /* nanoseconds since 1970 */
    FACT_WALL_TIME,
    FACT_USER_TIME,
    FACT_KERNEL_TIME,
    FACT_WAIT_STATUS,
    FACT_LOST_SIDE_BAND, /* mmap and task records */
    FACT_RUNNING_TIME,   /* these three come from switch records */
    FACT_RUNNABLE_TIME,
    FACT_ALL_BLOCKED_TIME,
    FACT_BOOT,          /* the same in all recordings of one boot */
    FACT_LOST_SWITCHES, /* these five are of `enum given_up`, as is the side band */
    FACT_DROPPED,
    FACT_THINNED,
    FACT_TIME_OFF_COUNTER,
    FACT_TIME_DUE,
    FACT_QUOTA, /* these four are a `struct cpu_quota`, and absent where there is no limit */
    FACT_THROTTLED_TIME,
    FACT_THROTTLED_PERIODS,
    FACT_QUOTA_PERIODS,
    FACT_HEARD_WAKES,  /* the scheduler said who woke whom */
    FACT_PAUSED_TIME,  /* between the regions that were recorded; absent if it is of a whole run */
    FACT_UNASKED_CPUS, /* perf, in whose place it was recorded, would have kept no sample's CPU */
    FACT_COUNT,
};

#define KEPT_FEATURES 32

/* A section of the header, as it was read. The large ones have no bytes here. */
struct kept_feature {
    bool is_present;
    buffer bytes;
};

struct recording {
    struct evlist events;
    struct host host;
    const char *tool_version;
    VEC(const char *) command_line;
    VEC(struct build_id_entry) build_ids;
    buffer tracing_data;
    u32 compression_level;
    bool is_pipe, is_compressed, has_hardware_trace;
    u64 data_offset, data_size;                  /* when reading */
    struct kept_feature features[KEPT_FEATURES]; /* the same */

    u32 format_version; /* 0 if ferv did not write it */
    const char *target; /* what was recorded, in words */
    TABLE(struct stored_module) modules;
    TABLE(struct stored_function) functions; /* when reading */
    TABLE(struct stored_source) sources;     /* the same */
    stored_locks locks;
    VEC(struct stored_cmdline) cmdlines; /* when reading */
    u64 facts[FACT_COUNT];
    u32 facts_known;
    struct evlist counted; /* the counters that ran beside it */
    struct counts counts;
    VEC(const char *) omissions; /* what its source knew that it did not see, in sentences */
    struct books books;
    struct call_log calls;

    struct strpool strings; /* holds every string above */
};

static inline bool recording_knows(const struct recording *recording, enum fact fact)
{
    return recording->facts_known & BIT(fact);
}

static inline void recording_set_fact(struct recording *recording, enum fact fact, u64 value)
{
    recording->facts[fact] = value;
    recording->facts_known |= BIT(fact);
}

/* For a section that ferv keeps only as bytes: returns the buffer to fill. */
static inline buffer *recording_add_feature(struct recording *recording, unsigned feature)
{
    recording->features[feature].is_present = true;
    return &recording->features[feature].bytes;
}

/* Over no bytes if it has none. */
static inline struct cursor recording_feature(const struct recording *recording, unsigned feature)
{
    const buffer *bytes = &recording->features[feature].bytes;
    return cursor_over(bytes->items, bytes->count, recording->events.swap);
}

/* Adds amounts, by `enum given_up`, to its facts. */
void recording_add_given_up(struct recording *recording, const u64 *amounts);
void recording_get_given_up(const struct recording *recording, u64 *amounts);

struct stored_module *recording_find_module(struct recording *recording, const char *path,
                                            const struct module_key *key);
/* Copies its strings. */
void recording_add_function(struct recording *recording, struct interpreted_function function);
/* The same. It adds to what is known of that script, if the hashes agree. */
void recording_add_source(struct recording *recording, const struct stored_source *source);
void recording_deinit(struct recording *recording);
