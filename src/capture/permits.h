/* What this kernel lets this user do, and the least that would let them do more. */
#pragma once

#include "base/error.h"
#include "event/abi.h"

struct permits {
    bool has_perf_events;
    int paranoid, kptr_restrict;
    u64 max_sample_rate;
    bool has_admin, has_perfmon, has_ptrace, has_syslog;
    bool has_seccomp_filter;
    bool has_watchdog;   /* the NMI watchdog, which holds a counter on each CPU */
    int tracefs_failure; /* an errno, for whoever has tried it to set */
};

/* Things that may be refused or missing. Each has one explanation, which every command gives. */
enum privilege {
    PRIVILEGE_OWN_PROCESSES,
    PRIVILEGE_KERNEL,
    PRIVILEGE_WHOLE_CPUS,
    PRIVILEGE_OTHER_USERS,
    PRIVILEGE_OTHER_USERS_MAPS,
    PRIVILEGE_KERNEL_ADDRESSES,
    PRIVILEGE_LOCKED_MEMORY,
    PRIVILEGE_TRACEFS,
    PRIVILEGE_COUNTERS,
    PRIVILEGE_PRECISION,
    PRIVILEGE_IBS_AS_USER,
    PRIVILEGE_IBS_ON_TASKS,
    PRIVILEGE_IBS_FILTERED,
    PRIVILEGE_BRANCHES,
    PRIVILEGE_BRANCH_FILTERS,
};

/* Whether to use perf events, or what works without them. */
enum sampler_choice {
    SAMPLER_AUTO,
    SAMPLER_PERF,
    SAMPLER_PTRACE,
};

/* Tries them, if it is left to ferv. */
bool sampler_avoids_perf(enum sampler_choice choice);

struct permits permits_read(void);

/* Tries it. */
bool permits_whole_cpus(void);

/* Both are sentences or parts of one. The caller frees. */
char *permits_obstacle(const struct permits *permits, enum privilege privilege);
const char *permits_remedy(const struct permits *permits, enum privilege privilege);
/* "cannot WHAT: OBSTACLE", with the remedy. */
struct error *permits_refusal(const struct permits *permits, enum privilege privilege,
                              const char *what) MUST_CHECK;

/* perf_event_open(2), always close-on-exec. */
int event_open(const struct perf_event_attr *attr, i32 pid, i32 cpu, int group, unsigned flags);
/* Whether ferv may open it on itself: returns 0 or an errno. */
int event_probe(const struct perf_event_attr *attr);
/* The same for a group, leader first: on ferv itself, or with `cpu` not -1 on that whole CPU. */
int event_probe_group(const struct perf_event_attr *attrs, size_t count, i32 cpu);
/* An event that counts nothing and that anyone who may use perf events at all may open. */
struct perf_event_attr event_dummy(void);
/* Explains why event_open() failed with `cause` on a task, or with `pid` -1 on a CPU. */
struct error *event_open_error(const struct permits *permits, const char *event, i32 pid,
                               int cause) MUST_CHECK;
/* Whether an inherited event may sample counts. Linux 6.12 is the first that lets it. */
bool kernel_inherits_reads(void);
