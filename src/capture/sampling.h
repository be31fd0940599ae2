/* From what the user asked for to the attrs that sample it. Nothing here asks the kernel. */
#pragma once

#include "event/evlist.h"

enum stack_mode {
    STACKS_NONE,
    STACKS_UNWOUND,
    STACKS_FRAME_POINTER,
    STACKS_LBR,
};

/* Who walks the stacks of STACKS_UNWOUND. */
enum unwind_choice {
    UNWIND_AUTO,
    UNWIND_KERNEL, /* as UNWIND_AUTO, but it is an error if the kernel cannot */
    UNWIND_COPY,
};

/* Of the processes that were running before the recording. */
enum description {
    DESCRIBE_ALL,
    DESCRIBE_NAMES,
    DESCRIBE_NOTHING,
};

/* Zero means the default throughout. */
struct sampling {
    u64 frequency, period;
    u64 usual_frequency; /* for events that have no rate of their own kind */
    enum stack_mode stacks;
    enum unwind_choice unwind;
    bool is_verbose; /* tells how the kernel's walker has fared */
    u32 stack_size;
    u64 branch_filter; /* PERF_SAMPLE_BRANCH_ bits */
    u64 ring_size;
    bool with_waits;                   /* time off the CPU, as samples */
    u32 wait_stacks_a_second;          /* the ration of samples at switches */
    bool with_addresses, with_weights; /* of the data that an event is about */
    bool is_agent;                     /* cheap matters more than catching short processes alive */
    bool with_probes;                  /* see probes/prober.h */
    bool with_switches;                /* the switch records themselves */
    bool ignores_children;             /* and new threads */
    bool takes_no_samples;
    bool user_only, kernel_only;               /* for every event */
    bool user_frames_only, kernel_frames_only; /* of stacks */
    u16 most_frames;                           /* that the kernel follows by frame pointers */
    bool with_thread_counts;                   /* a READ record as each child ends */
    bool with_namespaces;
    u64 more_fields;                         /* PERF_SAMPLE_ bits, which ferv only passes on */
    u64 written_fields;                      /* those that ferv fills in itself */
    u64 interrupt_registers, user_registers; /* in the kernel's numbering */
    enum description description;
};

#define FREQUENCY_MAX UINT64_MAX

/* `registers` is the architecture's mask. The size of the stack copy is settled with the rings'. */
void sampling_configure(const struct sampling *sampling, u64 registers, struct event *event);

/* For an event whose samples, stacks and periods ferv makes itself. */
void sampling_configure_made_up(const struct sampling *sampling, struct event *event);
/* Makes the first of each :S group sample for all of it. */
void sampling_configure_groups(struct evlist *events);

/* How many of the first events measure CPU time together: 0, 1, or the parts of a hybrid CPU's. */
u32 sampling_count_time_events(const struct evlist *events);
/* The time between samples of one. A cycle is taken for a nanosecond, as few CPUs are slower. */
u64 sampling_longest_period(const struct perf_event_attr *attr);

/*
 * The attr to open an event with, whose rate is just under 1% below the one asked for. A timer at a
 * round rate keeps step with a program's loops and timers, and then sees only one point of their
 * turn. `chance` is random, so that no length of turn keeps step in every run.
 */
struct perf_event_attr sampling_off_beat(const struct perf_event_attr *attr, u32 chance);

/* The attr that describes an event's samples once ferv has unwound and rewritten them. */
struct perf_event_attr sampling_as_written(const struct perf_event_attr *live, bool is_first,
                                           bool is_alone);
/* Puts back into that what the user has asked for by name. */
void sampling_keep_in_written(const struct sampling *sampling, const struct perf_event_attr *live,
                              struct perf_event_attr *written);

/* The attr of offcpu-time, as it is written after the event `first`. */
struct perf_event_attr sampling_of_waits(const struct perf_event_attr *first);
