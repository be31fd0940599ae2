/* What is to be measured. With no tasks, CPUs or cgroup chosen, it is the command. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

struct target {
    i32_vec pids, tids;
    const char *pattern, *user; /* target_check() turns these into pids */
    bool takes_tree;            /* and adds the descendants that there are */
    bool takes_workers;         /* or only those that run their parent's interpreter */
    i32_vec cpus;               /* empty for all */
    bool system_wide;
    const char *cgroup;
    string_vec cgroup_names; /* all that any -G has listed; some may be empty */
    bool takes_what_it_can;  /* the processes are all of the user's, and some may be refused */
    char *const *command; /* NULL-terminated, or NULL; beside another target it is only a timer */

    /* What target_check() has found. */
    size_t descendants;   /* so many of the pids, the last, were taken for their ancestors' sake */
    string_vec omissions; /* warnings of what is left out, which the supervisor gives */
};

/* Whether it is processes that are searched for, and not given by their ids. */
static inline bool target_is_search(const struct target *target)
{
    return target->pattern || target->user;
}

/* How many of the pids, the first, were given or searched for. The run lasts as long as they do. */
static inline size_t target_count_roots(const struct target *target)
{
    return target->pids.count - target->descendants;
}

/* Whether it is running processes or threads. */
static inline bool target_is_attached(const struct target *target)
{
    return target->pids.count || target->tids.count || target_is_search(target);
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

/*
 * Settles which tasks it is: drops those that have ended, turns a thread's id under -p into its
 * process's, searches, and adds descendants. Call it once, before ferv starts any process.
 */
struct error *target_check(struct target *target) MUST_CHECK;
/* Whether the user gave its id or its process's, so that a refusal of the thread is an error. */
bool target_insists_on(const struct target *target, i32 tid);
/* The processes that an attached target's threads belong to. */
void target_list_processes(const struct target *target, i32_vec *pids);
/* "sqlite3 test.db", "process 1234 (postgres) and 7 descendants". The caller frees. */
char *target_describe(const struct target *target);
/* Appends " and 7 descendants", if it has any. */
void target_put_descendants(buffer *text, const struct target *target);
/* The cgroup's folder, for perf_event_open(). */
struct error *target_open_cgroup(const struct target *target, int *fd) MUST_CHECK;
/* Whether it has commas, and is not the name of one cgroup that has them too. */
bool cgroup_is_list(const char *text);
void target_deinit(struct target *target);

void cpus_list_online(i32_vec *cpus);
