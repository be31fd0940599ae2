/*
 * A library that, preloaded into ferv, stands in for the kernel and the PMUs of another machine.
 *
 *   calls.c      takes over the C library's calls, and runs a clock in place of each hardware event
 *   kernel.c     what perf_event_open refuses, whatever the PMU
 *   drivers.c    what each PMU's driver refuses, and which counters an event may use
 *   counters.c   which events get a counter, and for what share of the time
 *   machine.c    reads the description that tests/e2e/stand_ins.py wrote
 *   old_calls.c  takes away the system calls that an old kernel lacks
 *
 * Comments name the kernel's file and function for each rule, as of Linux 6.1 and 6.12.
 * Every core runs at 1 GHz, so that a sample's period in nanoseconds is also one in cycles.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BIT(n) (UINT64_C(1) << (n))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LINUX(major, minor) ((major)*100 + (minor))
#define MOST_PMUS 8

struct event;

/* A kind of core, or another PMU. */
struct model {
    const char *name;
    int (*init)(struct event *event);           /* returns 0 or an errno */
    uint64_t general, fixed;                    /* its counters, as bits; fixed ones start at 32 */
    const uint16_t *generic;                    /* codes by PERF_COUNT_HW_ number; 0 for none */
    uint16_t reads[PERF_COUNT_HW_CACHE_MAX][2]; /* of each cache: accesses and misses */
    uint16_t top_down[4];                       /* retiring, bad speculation, front and back end */
    double instructions_a_cycle;
    bool has_branch_records;
};

struct pmu {
    const struct model *model;
    uint32_t type;
    int first_cpu, last_cpu;
};

struct machine {
    int release; /* as LINUX() gives it */
    bool has_watchdog, is_hybrid;
    int cpu_limit;
    struct pmu pmus[MOST_PMUS]; /* in the order that the kernel tries them */
    size_t pmu_count;
};

struct event {
    struct perf_event_attr attr; /* as it was asked for */
    int pid, cpu, fd;
    const struct pmu *pmu;        /* NULL for one that the real kernel has */
    struct event *leader;         /* may be itself */
    struct event *sibling, *next; /* in its group, and among all that are open */
    uint64_t code;                /* what the counter would be programmed with */
    uint64_t counters;            /* those that it may use */
    double share;                 /* the least that it has had of its time, from 0 to 1 */
    int *cpu_clocks;              /* for a count on some cores only: one for each, and then -1 */
};

extern struct machine machine;

/* Returns false if the environment names none. */
bool machine_load(void);
bool pmu_has_cpu(const struct pmu *pmu, int cpu);
/* For what a stand-in cannot imitate: the test must fail, and not pass on a wrong likeness. */
_Noreturn void give_up(const char *why);

struct rights {
    bool to_kernel, to_whole_cpus;
};

/* Returns an errno; or 0, having set the event's PMU, code and counters if it has any. */
int kernel_check(struct event *event, const struct rights *rights);

const struct model *model_named(const char *name);
bool model_is_arm(const struct model *model);
/* How often the event happens in a nanosecond. */
double event_rate(const struct event *event);

/* Whether its group, with it added, fits on a PMU that has nothing else to do. */
bool group_fits(const struct event *event);
/* Lowers the shares of the events in the list `all` that must now take turns with `added`. */
void share_counters(struct event *all, const struct event *added);

void remove_newer_calls(int release);
/* Whether a request to bpf() needs more than this machine's kernel has. */
bool is_newer_bpf(int command, const void *request);
