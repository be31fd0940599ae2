/* The CPU limits of processes' cgroups and of those above them, and how much each held back. */
#pragma once

#include "base/vec.h"

struct throttling {
    u64 periods, throttled_periods;
    u64 time; /* summed over the CPUs on which the cgroup was held back */
};

struct cpu_quota {
    u64 limit; /* in millionths of a CPU; 0 for none */
    struct throttling throttling;
};

/* Where the CPU controller has a process. */
struct cgroup_place {
    char *folder;
    size_t mount_length; /* of that path: the folders above it are no cgroups */
    bool is_version_1;
};

/* From the texts of /proc/PID/cgroup and of a mountinfo. On success the caller frees `folder`. */
bool cgroup_locate(const char *memberships, const char *mounts, struct cgroup_place *place);
/* From cpu.max; or from cpu.cfs_quota_us and cpu.cfs_period_us, with a space between them. */
u64 cgroup_parse_limit(const char *text);
/* From cpu.stat of either version. */
bool cgroup_parse_throttling(const char *text, struct throttling *throttling);

struct quota_watch {
    const char *proc;
    char *own_mounts;
    VEC(struct watched_cgroup) cgroups;
    string_vec memberships; /* the texts of /proc/PID/cgroup that this round has followed */
    struct cpu_quota of_those_left;
};

/* `proc` is where that is mounted. A zeroed watch may be asked for its result, and deinitialised.
 */
void quota_watch_init(struct quota_watch *watch, const char *proc);
void quota_watch_deinit(struct quota_watch *watch);

/* Its cgroups count from now on, if they did not yet. */
void quota_watch_follow(struct quota_watch *watch, i32 pid);
/* Often, as a cgroup may be removed as soon as its last process ends. */
void quota_watch_read(struct quota_watch *watch);
/* Cgroups in which no process has been followed since the last call stop counting. */
void quota_watch_end_round(struct quota_watch *watch);
/* As of the last reading: the tightest limit that throttled, or else the tightest. */
struct cpu_quota quota_watch_result(const struct quota_watch *watch);
