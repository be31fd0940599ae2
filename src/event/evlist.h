/* The events of one measurement, and which of them a record's id stands for. */
#pragma once

#include "base/table.h"
#include "event/abi.h"

/* What `stat` can show as an event without asking the kernel for one. */
enum tool_event {
    TOOL_NONE,
    TOOL_WALL_TIME,
    TOOL_USER_TIME,
    TOOL_KERNEL_TIME,
};

/* Where a count comes from. */
enum event_source {
    SOURCE_KERNEL,
    SOURCE_NONE,
    SOURCE_SWITCH_RECORDS,
    SOURCE_ACCOUNTING,
};

/* For an event that takes less of a stack than the others. */
enum own_stacks {
    OWN_STACKS_USUAL,
    OWN_STACKS_KERNEL,
    OWN_STACKS_NONE,
    OWN_STACKS_FRAME_POINTER, /* these two are asked for by a term, until a request is settled */
    OWN_STACKS_UNWOUND,
};

/* For a tracepoint that is made once the target is known; see capture/perf/uprobes.h. */
enum on_demand {
    DEMAND_NONE,
    DEMAND_MARKER,        /* "sdt_PROVIDER:NAME", until then perhaps with wildcards */
    DEMAND_KERNEL_ENTRY,  /* "kprobe:FUNCTION" */
    DEMAND_KERNEL_RETURN, /* "kretprobe:FUNCTION" */
};

/* What an event is that counts on one kind of core; see event/hybrid/parts.h. */
struct event_part {
    u32 event;
    char *pmu;
    char *name; /* one that tells it from its sisters, as the recorded one may not */
    char *recorded_name;
    struct event_part *first, *next; /* of those that are merged; else itself and NULL */
    bool was_split;
    /* Nanoseconds a cycle; where that is not known, a stand-in. See core_speeds.h. */
    double unit_time;
    bool is_timed;
};

/* Only the first three members, and `group`, are known of an event that was read from a file. */
struct event {
    struct perf_event_attr attr;
    char *name;
    u64_vec ids;
    struct event_part *part; /* NULL until parts are merged, and on most machines */

    size_t stem;       /* the length of the name without its modifiers */
    char *whole;       /* where one name opens an event on each of several PMUs, that name */
    u32 group;         /* events with the same number, if it is not 0, are counted together */
    bool weak_group;   /* if they cannot be, they are counted apart */
    bool reads_group;  /* :S, for which only the first of the group samples */
    bool most_precise; /* :P */
    bool has_own_rate;
    bool was_refused_kernel; /* so that it counts only in user space, which was not asked for */
    bool falls_back_quietly; /* to cpu-clock: the command says so at its end */
    bool is_optional;        /* ferv chose it, and leaves it out where it does not work */
    bool is_left_out;        /* the reader of a recording wants none of its samples */
    bool carries_walks;      /* its samples stand for other events': see kernel_walk.h */
    bool carries_hits;       /* its samples become RECORD_PROBE_HIT */
    bool is_uncore;          /* it belongs to no task */
    bool is_on_some_cores;   /* of a hybrid machine */
    i32_vec cpus;            /* where its PMU is; empty for everywhere */
    double scale;            /* from a count to its unit */
    char unit[24];
    const struct metric *metric; /* the figure that was asked for beside its count, if any */
    enum tool_event tool;
    enum event_source source;
    enum own_stacks own_stacks;
    enum on_demand on_demand;
    u32 cgroup;           /* of several that are counted, the only one for it, from 1; or 0 */
    u32 string_arguments; /* of a marker: bit N says that argN points to text */
    char *filter;         /* of a tracepoint, in the kernel's syntax; NULL for none */
    bool excludes_ferv;   /* none of its samples may be of the recorder itself */
    bool switches_output; /* each of its samples ends a file of the recording */
    char *tracepoint;     /* the kernel's name for a probe, once it is defined */
    int guard;            /* if not 0, a socket to the process that removes that probe */
};

struct event_id {
    u64 key;
    u32 event;
};

/* For leader sampling, whose samples hold running totals. */
struct running_total {
    struct {
        u64 id, tid;
    } key;
    u64 count;
};

#define MOST_CORE_KINDS 64

struct pmu_name {
    u32 type;
    char name[64];
};

/* A zeroed list is empty. */
struct evlist {
    VEC(struct event) events;
    TABLE(struct event_id) ids;
    TABLE(struct running_total) totals;
    VEC(struct pmu_name) pmu_names; /* of the kinds of core, as far as they are known */
    u32 groups;
    size_t last_parsed;         /* the first event that the latest evlist_parse() added */
    bool hides_group_modifiers; /* evlist_parse() leaves them out of the members' names */
    bool swap;                  /* records have the other byte order */
};

/* `name` is copied, and made up from the attr if NULL. The result lasts until the next addition. */
struct event *evlist_add(struct evlist *list, const struct perf_event_attr *attr, const char *name);
void evlist_add_id(struct evlist *list, u32 event, u64 id);
/* A type keeps the first name that it is given. */
void evlist_name_pmu(struct evlist *list, u32 type, const char *name);
/* Only before any id is added. */
void evlist_remove(struct evlist *list, size_t index);
/* Puts a copy after an event that so far has only been parsed. */
void evlist_repeat(struct evlist *list, size_t index);
struct event *evlist_find_id(const struct evlist *list, u64 id);
/* Where the events end that one name has opened, on several PMUs, from `first` on. */
size_t evlist_family_end(const struct evlist *list, size_t first);
/* The first event of this one's group, which may be itself. */
u32 evlist_leader(const struct evlist *list, u32 event);
void evlist_deinit(struct evlist *list);

#define PROBE_PREFIX "probe:"

/* "probe:BINARY:FUNCTION". With one colon, it is a tracepoint that `perf probe` has made. */
bool event_name_is_probe(const char *name);
/* Also by the name that was typed, to which ferv may have added a PMU or ":u". */
bool event_is_called(const struct event *event, const char *name);
/* Takes `name`. */
void event_rename(struct event *event, char *name);
bool event_runs_on(const struct event *event, i32 cpu);

enum weight_unit {
    UNIT_COUNT,
    UNIT_TIME, /* nanoseconds */
    UNIT_BYTES,
};

/* Of its samples' periods. */
enum weight_unit event_unit(const struct event *event);
/* Whether it is one of the kernel's clocks. */
bool event_counts_time(const struct perf_event_attr *attr);
/* Whether it exists only to carry mmap and task records. */
bool event_is_dummy(const struct perf_event_attr *attr);
bool event_is_hardware(const struct perf_event_attr *attr);
/* The type of its PMU, or 0 for a generic event that leaves the choice to the kernel. */
u32 event_pmu_type(const struct perf_event_attr *attr);
/* Whether its samples hold registers and stack bytes for ferv to unwind. */
bool event_copies_stack(const struct perf_event_attr *attr);
/* Whether its samples' branch records are the CPU's call stack. */
bool event_has_lbr_stack(const struct perf_event_attr *attr);
