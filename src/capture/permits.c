#include "capture/permits.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/vec.h"
#include "capture/process/proc.h"
#include "event/tracefs.h"

#define SETTINGS "/proc/sys/kernel/"
#define SET_PARANOID(level)                                                                        \
    "Set 'sudo sysctl kernel.perf_event_paranoid=" #level "', or run with CAP_"

struct permits permits_read(void)
{
    struct proc_status self = {0};
    proc_read_status(0, &self);
    return (struct permits){
        .has_perf_events = access(SETTINGS "perf_event_paranoid", F_OK) == 0,
        .paranoid = (int)file_read_number(SETTINGS "perf_event_paranoid", 2),
        .kptr_restrict = (int)file_read_number(SETTINGS "kptr_restrict", 0),
        .max_sample_rate = (u64)file_read_number(SETTINGS "perf_event_max_sample_rate", 100000),
        .has_admin = self.capabilities & BIT(CAP_SYS_ADMIN),
        .has_perfmon = self.capabilities & (BIT(CAPABILITY_PERFMON) | BIT(CAP_SYS_ADMIN)),
        .has_ptrace = self.capabilities & BIT(CAP_SYS_PTRACE),
        .has_syslog = self.capabilities & BIT(CAP_SYSLOG),
        .has_seccomp_filter = self.has_seccomp_filter,
        .has_watchdog = file_read_number(SETTINGS "nmi_watchdog", 0) > 0,
    };
}

bool sampler_avoids_perf(enum sampler_choice choice)
{
    struct perf_event_attr dummy = event_dummy();
    return choice == SAMPLER_AUTO ? event_probe(&dummy) != 0 : choice == SAMPLER_PTRACE;
}

bool permits_whole_cpus(void)
{
    struct perf_event_attr attr = event_dummy();
    AUTO_CLOSE int fd = event_open(&attr, -1, sched_getcpu(), -1, 0);
    return fd >= 0;
}

/* The settings allow it, so something else does not. Debian's 3 and Ubuntu's 4 ignore CAP_PERFMON.
 */
static bool is_filtered(const struct permits *permits)
{
    return permits->paranoid <= 2 || permits->has_admin;
}

char *permits_obstacle(const struct permits *permits, enum privilege privilege)
{
    struct rlimit locked = {0};
    switch (privilege) {
    case PRIVILEGE_OWN_PROCESSES:
        if (!permits->has_perf_events)
            return xstrdup("this kernel has no perf events");
        if (is_filtered(permits))
            return xstrdup(
                permits->has_seccomp_filter
                    ? "a seccomp filter refuses perf_event_open, as most containers' do"
                    : "a security policy or the kernel's lockdown refuses perf_event_open");
        break;
    case PRIVILEGE_OTHER_USERS:
        return xstrdup("permission denied for a process that is another user's or privileged");
    case PRIVILEGE_OTHER_USERS_MAPS:
        return xstrdup("their maps may not be read, so their code has no names or stacks");
    case PRIVILEGE_TRACEFS:
        return xstrdup(tracefs_obstacle(permits->tracefs_failure));
    case PRIVILEGE_COUNTERS:
        return xstrdup("this machine has no PMU, as is usual for a virtual one");
    case PRIVILEGE_PRECISION:
        return xstrdup("this machine offers neither PEBS nor IBS");
    case PRIVILEGE_IBS_AS_USER:
        return xasprintf(
            "AMD's IBS cannot leave out the kernel, and kernel.perf_event_paranoid is %d",
            permits->paranoid);
    case PRIVILEGE_IBS_ON_TASKS:
        return xstrdup("this kernel offers AMD's IBS only for whole CPUs");
    case PRIVILEGE_IBS_FILTERED:
        return xstrdup("AMD's IBS samples only cycles or operations, of all code alike");
    case PRIVILEGE_BRANCH_FILTERS:
        return xstrdup("this CPU has branch records, but not of that kind");
    case PRIVILEGE_BRANCHES:
        return xstrdup("this machine offers no branch records");
    case PRIVILEGE_KERNEL_ADDRESSES:
        if (permits->kptr_restrict || permits->paranoid <= 1)
            return xasprintf("kernel.kptr_restrict is %d", permits->kptr_restrict);
        return xasprintf("kernel.kptr_restrict is 0, but kernel.perf_event_paranoid is %d",
                         permits->paranoid);
    case PRIVILEGE_LOCKED_MEMORY:
        getrlimit(RLIMIT_MEMLOCK, &locked);
        return xasprintf("locked memory is limited (ulimit -l is %" PRIu64
                         " KiB, and other recorders count too)",
                         (u64)locked.rlim_cur / KIB);
    default:
        break;
    }
    return xasprintf("kernel.perf_event_paranoid is %d", permits->paranoid);
}

const char *permits_remedy(const struct permits *permits, enum privilege privilege)
{
    switch (privilege) {
    case PRIVILEGE_OWN_PROCESSES:
        if (!permits->has_perf_events)
            return "Use a kernel built with CONFIG_PERF_EVENTS.";
        if (is_filtered(permits))
            return NAMING_CAPABILITY("Start the container with --cap-add ",
                                     ", or run ferv on the host with -p PID.");
        return "Set 'sudo sysctl kernel.perf_event_paranoid=2', or use sudo: above 2, CAP_PERFMON "
               "is not enough.";
    case PRIVILEGE_KERNEL:
        return NAMING_CAPABILITY(SET_PARANOID(1), " or sudo.");
    case PRIVILEGE_WHOLE_CPUS:
        return NAMING_CAPABILITY(SET_PARANOID(0), " or sudo.");
    case PRIVILEGE_OTHER_USERS:
        return NAMING_CAPABILITY("Run as its owner, or with CAP_",
                                 " and CAP_SYS_PTRACE, or with sudo.");
    case PRIVILEGE_OTHER_USERS_MAPS:
        return NAMING_CAPABILITY(
            "CAP_", " samples it, but reading its maps and files takes CAP_SYS_PTRACE too.");
    case PRIVILEGE_KERNEL_ADDRESSES:
        if (permits->kptr_restrict >= 2 && permits->has_syslog)
            return "Set 'sudo sysctl kernel.kptr_restrict=1'.";
        return "Set 'sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1', or run with "
               "CAP_SYSLOG.";
    case PRIVILEGE_LOCKED_MEMORY:
        return "Raise 'ulimit -l' or kernel.perf_event_mlock_kb.";
    case PRIVILEGE_TRACEFS:
        return tracefs_remedy(permits->tracefs_failure);
    case PRIVILEGE_COUNTERS:
        return "Have the hypervisor pass on the PMU. Profiles on cpu-clock need none.";
    case PRIVILEGE_PRECISION:
        return "Without them, a sample lands a few instructions after its cause.";
    case PRIVILEGE_IBS_AS_USER: /* until it may be tried, whether it follows a task is not known */
        return NAMING_CAPABILITY(SET_PARANOID(1),
                                 " or sudo. Before Linux 6.2 it also takes -a, and so level 0.");
    case PRIVILEGE_IBS_ON_TASKS:
        return "Add -a, or use Linux 6.2 or later.";
    case PRIVILEGE_IBS_FILTERED:
        return "Use cycles:p or ibs_op// with no other modifier.";
    case PRIVILEGE_BRANCH_FILTERS:
        return "Only Intel's LBR keeps a call stack or knows transactions. Use -g for whole "
               "stacks, or -b for all branches.";
    case PRIVILEGE_BRANCHES:
        break;
    }
    return "-b, -j and --call-graph lbr need Intel's LBR, AMD's LBRv2 or ARM's BRBE, which virtual "
           "machines seldom pass on. Use -g for whole stacks.";
}

struct error *permits_refusal(const struct permits *permits, enum privilege privilege,
                              const char *what)
{
    AUTO_FREE char *obstacle = permits_obstacle(permits, privilege);
    return error_remedy(error_new("cannot %s: %s", what, obstacle), "%s",
                        permits_remedy(permits, privilege));
}

int event_open(const struct perf_event_attr *attr, i32 pid, i32 cpu, int group, unsigned flags)
{
    struct perf_event_attr copy = *attr; /* the kernel may write its own size back */
    copy.size = sizeof(copy);
    return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);
}

int event_probe(const struct perf_event_attr *attr)
{
    return event_probe_group(attr, 1, -1);
}

/* x86 leaves disabled members out of its reckoning, and ARM a leader that no exec will enable. */
int event_probe_group(const struct perf_event_attr *attrs, size_t count, i32 cpu)
{
    i32_vec fds = {0};
    int cause = 0;
    for (size_t i = 0; i < count && !cause; i++) {
        struct perf_event_attr idle = attrs[i];
        idle.disabled = !i;
        idle.enable_on_exec = !i && count > 1;
        idle.inherit = 0;
        if (i)
            idle.pinned = idle.exclusive = 0;
        int fd = event_open(&idle, cpu < 0 ? 0 : -1, cpu, i ? fds.items[0] : -1, 0);
        if (fd < 0)
            cause = errno;
        else
            vec_push(&fds, fd);
    }
    while (fds.count)
        close(fds.items[--fds.count]);
    vec_deinit(&fds);
    return cause;
}

struct perf_event_attr event_dummy(void)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
}

struct error *event_open_error(const struct permits *permits, const char *event, i32 pid, int cause)
{
    struct rlimit files = {0};
    if ((cause == EACCES || cause == EPERM) && pid < 0)
        return permits_refusal(permits, PRIVILEGE_WHOLE_CPUS, "measure whole CPUs");
    if (cause == EACCES || cause == EPERM) {
        AUTO_FREE char *what = xasprintf("measure process %d", pid);
        return permits_refusal(permits, PRIVILEGE_OTHER_USERS, what);
    }
    struct error *error = error_new("cannot open the event '%s': %s", event, strerror(cause));
    if (cause == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0)
        return error_remedy(error,
                            "Each event takes a descriptor for each thread or CPU, and the limit "
                            "is %" PRIu64 ". Raise 'ulimit -Hn', ask for fewer events, or do "
                            "without perf events by --sampler ptrace.",
                            (u64)files.rlim_cur);
    if (cause == ENOSPC)
        return error_remedy(error, "The CPU has only a few breakpoints: use fewer.");
    if (cause == EBUSY)
        return error_remedy(error, "Another profiler has the counters to itself: stop it first.");
    return error_remedy(error, "Try another event with -e, such as cpu-clock.");
}

bool kernel_inherits_reads(void)
{
    struct perf_event_attr attr = event_dummy();
    attr.inherit = 1;
    attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    AUTO_CLOSE int fd = event_open(&attr, 0, -1, -1, 0);
    return fd >= 0;
}
