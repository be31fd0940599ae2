/* The kernel's records, decoded. Pointers lead into the bytes that a record came from. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "event/evlist.h"
#include "event/frames.h"
#include "event/kernel_walk.h"
#include "event/thread_time.h"

/* Records that pass between the parts of ferv. No type in a file is so high. */
enum {
    RECORD_LOST_SIDE_BAND = UINT16_MAX + 1, /* `lost` mmap and task records */
    RECORD_LOST_SWITCHES,                   /* after the LOST record that counts them */
    RECORD_SWITCH_STACK,                    /* a `sample` just before its thread leaves a CPU */
    RECORD_LOOK,
    RECORD_CMDLINE,   /* what its process calls itself from its time on */
    RECORD_INTERVALS, /* that no sample stands for */
    RECORD_WAKE,      /* its thread has woken another */
    RECORD_WALK_MISS, /* why the kernel's walker leaves the next sample to ferv */
    RECORD_PROBE_HIT, /* a `sample`; see capture/probes/hits.h */
    RECORD_LOST_HITS, /* some may be missing from its time up to `lost`, which is a time too */
};

#define LONGEST_CMDLINE (4 * KIB)

/* 64-bit words that may be unaligned or in the other byte order. */
struct words {
    const u8 *bytes;
    u64 count;
    bool swap;
};

static inline u64 words_at(struct words words, size_t index)
{
    return load_u64(words.bytes + index * sizeof(u64), words.swap);
}

static inline struct words words_of(const u64_vec *vector)
{
    return (struct words){(const u8 *)vector->items, vector->count, false};
}

struct branch {
    u64 from, to;
    bool mispredicted, predicted, in_transaction, aborted;
    u16 cycles;
    u8 type;
};

#define BRANCH_WORDS 3

struct sample {
    u64 ip, address, period;
    struct words counts; /* laid out by the attr's read_format */
    struct words callchain;
    struct walked_frames frames; /* of the chain's user part, where ferv has just walked it */
    const u8 *raw;
    u32 raw_size;
    u64 branch_hardware_index;
    struct words branches;
    u64 registers_abi;
    struct words registers;
    const u8 *stack;       /* the user stack from sp up */
    u64 stack_size;        /* the bytes of it that are real */
    u64 stack_reserved;    /* the room it has in the record */
    const u8 *kernel_walk; /* in place of `stack`: see kernel_walk.h. It may be unaligned. */
    const u8 *read_stack;  /* what the kernel has read beside either: see read_stack.h; or NULL */
    u64 weight, data_source;
    enum walk_end walk_end;
    u16 tail_offset; /* see sample_read_tail() */
    u64 read_lag;    /* how long its thread may have run before ferv read the rest of its stack */
    bool is_early;   /* the CPU noted `ip` some time before the interrupt that took the stack */
    bool stands_for_time; /* a source says so, before it has the stack walked */
    bool is_read_late;    /* its interpreted frames had to be read from a thread that ran on */
    i32 lock_holder;      /* of what its thread is blocked on, if its runtime says; else 0 */
    const struct interval_list *intervals; /* that a sample of waiting stands for; or NULL */
};

struct record_mmap {
    u64 start, size, offset;
    struct build_id build_id; /* if there is one, the record has no device or inode */
    u32 major, minor;
    u64 inode, generation;
    u32 protection, flags;
    const char *path;
};

struct record_task {
    i32 parent_pid, parent_tid;
};

struct record_ksymbol {
    u64 address;
    u32 size;
    u16 type, flags;
    const char *name;
    u32 wait_code; /* of a label; else 0 */
};

struct record_deferred {
    u64 cookie;
    struct words callchain;
};

/* A thread, as a source that is not told of switches has found it. */
struct record_look {
    enum run_state state;
    u64 read_time;      /* when the kernel's totals were read; 0 if they were not */
    u64 ran, was_ready; /* those */
    bool is_first;      /* they have nothing to do with any before */
    /* Where it runs, or where it is blocked in a wait that is new since the last look; or NULL. */
    const struct sample *stack;
    const struct syscall *call; /* of such a wait; may be NULL */
    u64 arguments[SYSCALL_ARGUMENTS];
};

struct record_wake {
    i32 woken;
    bool is_soft_interrupt; /* then the thread may only have been in the way */
};

struct record {
    u32 type;
    u16 misc;
    bool is_repeat;  /* an mmap record that has been handed over before, and has its file's identity
                      */
    u32 event;       /* its place in the evlist */
    const u8 *bytes; /* that it was decoded from; or NULL */
    u64 id, time;
    i32 pid, tid;
    i32 cpu; /* -1 if not recorded */
    union {
        struct sample sample;
        struct record_mmap mmap;
        struct record_task task;
        struct record_ksymbol ksymbol;
        struct record_deferred deferred;
        struct record_look look;
        struct record_wake wake;
        struct kernel_walk miss;
        struct interval_list intervals;
        struct words counts; /* of a READ record, laid out by the attr's read_format */
        const char *comm;
        const char *cmdline; /* NULL if unknown */
        u64 lost;
    };
};

/* It may change the record, and keeps none of its pointers. */
struct record_sink {
    void (*add)(void *context, struct record *record);
    void *context;
};

static inline void record_sink_add(const struct record_sink *sink, struct record *record)
{
    sink->add(sink->context, record);
}

static inline unsigned record_cpu_mode(const struct record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool record_is_mmap(const struct record *record)
{
    return record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
}

static inline bool record_is_switch(const struct record *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static inline bool record_is_exec(const struct record *record)
{
    return record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
}

/* The size in the header at `bytes`. */
static inline u16 record_size(const u8 *bytes, bool swap)
{
    return load_u16(bytes + offsetof(struct perf_event_header, size), swap);
}

/*
 * `bytes` hold a whole record. Fails if its fields overrun it or it belongs to none of the events.
 * Of a type that ferv has no use for, only the common fields are set.
 */
bool record_decode(const struct evlist *events, const u8 *bytes, struct record *record);
/* Only its time, which is 0 if it has none. */
u64 record_time(const struct evlist *events, const u8 *bytes);

/* The thread that caused a decoded record, which need not be the one that it is about. */
void record_origin(const struct evlist *events, const struct record *record, i32 *pid, i32 *tid);
/* All that follows the header of a decoded record. */
struct cursor record_body(const struct evlist *events, const struct record *record);

/* The last fields of a sample, which few views want. */
struct sample_tail {
    u64 transaction, registers_abi;
    struct words registers; /* at the interrupt */
    u64 physical_address, cgroup, data_page_size, code_page_size;
};

struct sample_tail sample_read_tail(const struct evlist *events, const struct record *record);

/* Starts a record of any type, and returns where it starts for record_end(). */
size_t record_begin(buffer *bytes, u32 type, u16 misc);
void record_end(buffer *bytes, size_t start);
/*
 * Appends a record as the kernel would write it for `attr`, which asks for no copy of the stack. A
 * sample's tail, and READ and NAMESPACES records, come from its `bytes`, which are this machine's.
 */
void record_encode(buffer *bytes, const struct perf_event_attr *attr, const struct record *record);

/* In cycles, or 0. A weight in parts has it in the first. */
static inline u64 sample_latency(const struct perf_event_attr *attr, const struct sample *sample)
{
    return attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? (u32)sample->weight : sample->weight;
}

struct branch sample_branch(const struct sample *sample, size_t index);

/* Yields the counts of a READ record, each with its event. `*position` starts at 0. */
bool record_next_count(const struct evlist *events, const struct record *record, size_t *position,
                       u32 *event, u64 *count);

/*
 * With leader sampling, one record stands for a sample of each event in the group. Yields the
 * member at `*position` or the next one that counted anything; start at 0.
 */
bool record_next_group_member(struct evlist *events, const struct record *leader, size_t *position,
                              struct record *member);
