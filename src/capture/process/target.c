#include "capture/process/target.h"

#include <errno.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/permits.h"
#include "capture/process/proc.h"

void cpus_list_online(i32_vec *cpus)
{
    AUTO_FREE char *text = file_read_text("/sys/devices/system/cpu/online");
    if (text && text_to_ranges(text, cpus))
        return;
    cpus->count = 0;
    for (i32 cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        vec_push(cpus, cpu);
}

static struct error *check_tasks(i32_vec *ids, bool are_threads)
{
    i32_vec given = *ids;
    ids->count = 0;
    vec_each (id, &given) {
        struct proc_status status;
        struct proc_times times;
        if (!proc_read_status(*id, &status) || !proc_read_times(*id, are_threads, &times) ||
            times.has_ended)
            return error_remedy(
                error_new("there is no %s %d", are_threads ? "thread" : "process", *id),
                "It may have ended. Find its id with '%s'.",
                are_threads ? "ps -eLf" : "pgrep NAME");
        i32 checked = are_threads ? *id : status.pid;
        if (!i32_vec_contains(ids, checked))
            ids->items[ids->count++] = checked;
    }
    return NULL;
}

static struct error *check_cpus(const i32_vec *cpus)
{
    i32_vec online = {0};
    struct error *error = NULL;
    cpus_list_online(&online);
    vec_each (cpu, cpus)
        if (!error && online.count && !i32_vec_contains(&online, *cpu))
            error = error_remedy(error_usage("CPU %d does not exist or is offline", *cpu),
                                 "The highest that is online is %d.", *vec_last(&online));
    vec_deinit(&online);
    return error;
}

struct error *target_check(struct target *target)
{
    if (target_is_attached(target) && (target->system_wide || target->cgroup))
        return error_remedy(error_usage("-p and -t cannot be combined with -a or -G"),
                            "Choose one target.");
    if (proc_is_foreign())
        return error_remedy(
            error_new("/proc belongs to another pid namespace, and would show the wrong processes"),
            "Enter that namespace too (nsenter -p), or run ferv under 'unshare --mount-proc'.");
    TRY(check_tasks(&target->pids, false));
    TRY(check_tasks(&target->tids, true));
    return check_cpus(&target->cpus);
}

void target_list_processes(const struct target *target, i32_vec *pids)
{
    struct proc_status status;
    vec_each (pid, &target->pids)
        vec_push(pids, *pid);
    vec_each (tid, &target->tids)
        if (proc_read_status(*tid, &status) && !i32_vec_contains(pids, status.pid))
            vec_push(pids, status.pid);
}

static void describe_tasks(buffer *text, const char *kind, const i32_vec *ids)
{
    vec_each (id, ids) {
        AUTO_FREE char *name = file_read_text("/proc/%d/comm", *id);
        buffer_printf(text, "%s%s %d (%s)", text->count ? ", " : "", kind, *id, name ? name : "?");
    }
}

char *target_describe(const struct target *target)
{
    if (target->takes_what_it_can)
        return xstrdup("your own processes");
    buffer text = {0};
    describe_tasks(&text, "process", &target->pids);
    describe_tasks(&text, "thread", &target->tids);
    if (target->cgroup) {
        buffer_printf(&text, "cgroup %s", target->cgroup);
    } else if (target_is_cpu_wide(target)) {
        buffer_text(&text, target->cpus.count ? "CPU" : "the whole system");
        vec_each (cpu, &target->cpus)
            buffer_printf(&text, "%c%d", cpu == target->cpus.items ? ' ' : ',', *cpu);
    } else if (target_is_command(target)) {
        size_t count = 0;
        while (target->command[count])
            count++;
        text_quote_command(&text, target->command, count);
    }
    return buffer_as_text(&text);
}

/* A version 1 hierarchy that has the perf_event controller takes it from the unified one. */
static char *find_cgroup_mount(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    for (struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        bool is_version_1 = text_equal(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
        if (is_version_1 || (!found && text_equal(mount->mnt_type, "cgroup2"))) {
            free(found);
            found = xstrdup(mount->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

struct error *target_open_cgroup(const struct target *target, int *fd)
{
    AUTO_FREE char *mount = find_cgroup_mount();
    if (!mount)
        return error_remedy(
            error_new("no cgroup file system is mounted"),
            "Mount one with 'mount -t cgroup2 none /sys/fs/cgroup', or use -p PID.");
    AUTO_FREE char *path =
        text_starts(target->cgroup, mount)
            ? xstrdup(target->cgroup)
            : xasprintf("%s/%s", mount, target->cgroup + (*target->cgroup == '/'));
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return error_remedy(error_new("cannot open the cgroup %s: %s", path, strerror(errno)),
                            "/proc/PID/cgroup names the cgroup that a process is in.");
    struct perf_event_attr dummy = event_dummy();
    AUTO_CLOSE int trial = event_open(&dummy, *fd, sched_getcpu(), -1, PERF_FLAG_PID_CGROUP);
    if (trial < 0 && errno == ENOENT)
        return error_remedy(error_new("the cgroup %s has no perf_event controller", path),
                            "It comes with the first controller that is written to the parent's "
                            "cgroup.subtree_control.");
    return NULL;
}

void target_deinit(struct target *target)
{
    vec_deinit(&target->pids);
    vec_deinit(&target->tids);
    vec_deinit(&target->cpus);
}
