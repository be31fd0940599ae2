/* What is to be measured. With none of the first five set, it is the command. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct target {
    i32_vec pids, tids;
    i32_vec cpus; /* empty for all */
    bool system_wide;
    const char *cgroup;
    bool takes_what_it_can; /* the processes are all of the user's, and some may be refused */
    char *const *command;   /* NULL-terminated, or NULL; beside another target it is only a timer */
};

/* Whether it is running processes or threads. */
static inline bool target_is_attached(const struct target *target)
{
    return target->pids.count || target->tids.count;
}

/* Whether the user has said what it is. */
static inline bool target_is_named(const struct target *target)
{
    return target->command || target_is_attached(target) || target->system_wide ||
           target->cpus.count || target->cgroup;
}

/* Whether it is everything that runs on some CPUs. */
static inline bool target_is_cpu_wide(const struct target *target)
{
    return !target_is_attached(target) &&
           (target->system_wide || target->cpus.count || target->cgroup || !target->command);
}

static inline bool target_is_command(const struct target *target)
{
    return !target_is_attached(target) && !target_is_cpu_wide(target);
}

/* Whether every switch of its threads is seen. */
static inline bool target_can_show_waits(const struct target *target)
{
    return !target->cpus.count && !target->cgroup;
}

/* Checks that all of it exists, and turns a thread's id under -p into its process's. */
struct error *target_check(struct target *target) MUST_CHECK;
/* The processes that an attached target's threads belong to. */
void target_list_processes(const struct target *target, i32_vec *pids);
/* "sqlite3 test.db", "process 1234 (redis-server)". The caller frees. */
char *target_describe(const struct target *target);
/* The cgroup's folder, for perf_event_open(). */
struct error *target_open_cgroup(const struct target *target, int *fd) MUST_CHECK;
void target_deinit(struct target *target);

void cpus_list_online(i32_vec *cpus);
