/*
 * How large the rings are, how much of each stack is copied, how fast to sample by default, and how
 * the events reach the target's threads. It only decides: nothing here asks the kernel.
 */
#pragma once

#include "capture/perf/ring.h"
#include "capture/sampling.h"

/* ferv takes so many samples that the kernel has walked in the time of one that it has not. */
#define WALKS_FOR_A_COPY 8

struct sizing_facts {
    u32 cpus;         /* online */
    u32 sampled_cpus; /* those that get a ring of samples: all, or those of -C */
    u32 usable_cpus;  /* those of them in the target's cpuset */
    u64 threads;      /* to attach to; else 0 */
    u64 siblings;     /* other threads of their processes, which get only the side band */
    bool is_cpu_wide;
    bool may_take_cpus; /* in place of threads: it is permitted, and the events suit it */
    u32 events;         /* on each thread and CPU, but for the doorbell */
    bool copies_stacks, walks_in_kernel, has_switches;
    bool samples_switches, has_probes;
    u64 frequency;           /* the highest of any event; 0 if all go by periods */
    u32 timed_events;        /* on one CPU, those that go by a frequency */
    bool is_usual_frequency; /* the user has not asked for it */
    u64 page_size, memory, locked_memory, descriptors;
};

enum approach {
    APPROACH_TASKS, /* events are opened on the target itself */
    APPROACH_CPUS,  /* on whole CPUs, and the records of all other tasks are passed over */
    APPROACH_NONE,  /* it has too many threads for either */
};

struct sizing {
    u64 rings[RING_KINDS]; /* for each CPU; 0 for a kind that is left out */
    u64 spare_ring;        /* for samples, on a CPU that the target cannot use at present */
    u32 stack_size, switch_stack_size;
    u64 frequency;
    u64 most_samples; /* a second, over all CPUs, at the usual frequency; else 0 */
    u64 span;         /* how long a busy CPU takes to fill its ring */
    u64 backlog;      /* the bytes that may wait for the reader before anything is given up */
    enum approach approach;
    bool has_many_events; /* on tasks, now or as threads inherit them */
    bool is_cramped;      /* locked memory has cost enough for the user to be told */
};

/*
 * The kernel lets a user's processes lock so much a CPU between them, and each its `own` besides.
 * Where that alone would not do for a second recorder, some of the shared part is left to it.
 */
u64 sizing_lockable(u32 cpus, u64 shared_a_cpu, u64 own);
/* Returns false if even the smallest rings do not fit in `locked_memory`. */
bool sizing_decide(const struct sizing_facts *facts, const struct sampling *sampling,
                   struct sizing *sizing);
/* What the kernel charges for all the rings. */
u64 sizing_locked_memory(const struct sizing_facts *facts, const struct sizing *sizing);
