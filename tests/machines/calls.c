#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stand_in.h"

#define EXPORTED __attribute__((visibility("default")))
#define MOST_DESCRIPTORS (1 << 20)
#define SHORTEST_PERIOD 50000

/* The next library's, which may be a sanitizer's. It can be needed before any constructor has run.
 */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        next ? next : (next = dlsym(RTLD_NEXT, #name));                                            \
    })

/* ferv opens and closes events in one thread, so there is no lock. */
static struct event *by_descriptor[MOST_DESCRIPTORS], *all;
static struct rights rights;
static bool is_active;
static pid_t owner;

static struct event *event_of(int fd)
{
    return fd >= 0 && fd < MOST_DESCRIPTORS ? by_descriptor[fd] : NULL;
}

static int real_open(struct perf_event_attr *attr, int pid, int cpu, int group)
{
    attr->size = sizeof(*attr);
    return (int)REAL(syscall)(SYS_perf_event_open, attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);
}

static __attribute__((constructor)) void start(void)
{
    struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    if (!(is_active = machine_load()))
        return;
    unsetenv("LD_PRELOAD"); /* what ferv starts runs on the real machine */
    owner = getpid();
    int fd = real_open(&dummy, 0, -1, -1);
    rights = (struct rights){.to_kernel = fd >= 0, .to_whole_cpus = geteuid() == 0};
    REAL(close)(fd);
    remove_newer_calls(machine.release);
}

/* No other process is ever sampled: all that runs on a stand-in's CPUs is ferv's command. */
static int task_for_whole_cpu(void)
{
    char path[64], text[32] = "";
    snprintf(path, sizeof(path), "/proc/self/task/%d/children", owner);
    int fd = REAL(open)(path, O_RDONLY | O_CLOEXEC);
    if (REAL(read)(fd, text, sizeof(text) - 1) < 0)
        give_up("this kernel does not list a task's children");
    REAL(close)(fd);
    return (int)strtol(text, NULL, 10);
}

static struct perf_event_attr clock_for(const struct event *event)
{
    const uint64_t after_branches = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    struct perf_event_attr attr = event->attr;
    double rate = event_rate(event), period = rate ? (double)attr.sample_period / rate : 0;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = rate ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
    attr.config1 = attr.config2 = attr.branch_sample_type = attr.precise_ip = 0;
    if (period && !attr.freq)
        attr.sample_period = period < SHORTEST_PERIOD ? SHORTEST_PERIOD : (uint64_t)period;
    /* A clock has no branch records. Its weight is a word of 0, which reads as an empty list. */
    if (attr.sample_type & PERF_SAMPLE_BRANCH_STACK) {
        if (attr.sample_type & (after_branches | PERF_SAMPLE_WEIGHT))
            give_up("branch records cannot be had with stack copies or weights");
        attr.sample_type ^= PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT;
    }
    return attr;
}

/* An event that follows a task everywhere counts only while that is on its own kind of core. */
static bool follows_off_its_cores(const struct event *event)
{
    return event->pmu && event->cpu < 0 &&
           event->pmu->last_cpu - event->pmu->first_cpu + 1 < machine.cpu_limit;
}

static void open_cpu_clocks(struct event *event)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .disabled = event->leader->attr.disabled,
                                   .enable_on_exec = event->leader->attr.enable_on_exec,
                                   .inherit = event->attr.inherit,
                                   .exclude_kernel = 1};
    int *next = event->cpu_clocks = calloc((size_t)machine.cpu_limit + 1, sizeof(int));
    for (int cpu = event->pmu->first_cpu; cpu <= event->pmu->last_cpu; cpu++)
        if ((*next = real_open(&attr, event->pid, cpu, -1)) >= 0)
            next++;
        else if (errno == EMFILE)
            give_up("there are too few descriptors");
    *next = -1;
}

static void remember(struct event *event)
{
    struct event **end = &all;
    while (*end)
        end = &(*end)->next;
    *end = by_descriptor[event->fd] = event;
    for (end = &event->leader->sibling; *end;)
        end = &(*end)->sibling;
    *end = event->leader == event ? NULL : event;
    if (!event->pmu || !event->pid) /* ferv only tries events on itself */
        return;
    if (follows_off_its_cores(event))
        open_cpu_clocks(event);
    share_counters(all, event);
    for (struct event *other = all; other; other = other->next)
        if (other->pmu && !other->share)
            REAL(ioctl)(other->fd, PERF_EVENT_IOC_SET_OUTPUT, -1);
}

static int open_event(const struct perf_event_attr *asked, int pid, int cpu, int group, long flags)
{
    struct event *event = calloc(1, sizeof(*event));
    *event = (struct event){.attr = *asked, .pid = pid, .cpu = cpu, .fd = -1, .share = 1};
    event->leader = event_of(group) ? event_of(group) : event;
    if (flags != PERF_FLAG_FD_CLOEXEC)
        give_up("cgroups are not imitated");
    int cause = kernel_check(event, &rights);
    if (!cause && pid == -1 && asked->mmap && owner != 1) /* it would go on to read all of /proc */
        give_up("the whole system may be recorded only in a PID namespace");
    if (!cause) {
        struct perf_event_attr attr = event->pmu ? clock_for(event) : *asked;
        attr.inherit |= pid == -1;
        event->fd = real_open(&attr, pid == -1 ? task_for_whole_cpu() : pid, cpu, group);
        cause = errno;
    }
    int fd = event->fd;
    if (fd >= 0 && fd < MOST_DESCRIPTORS)
        remember(event);
    else
        free(event);
    errno = cause;
    return fd;
}

EXPORTED long syscall(long number, ...)
{
    long words[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (is_active && number == SYS_perf_event_open)
        return open_event((void *)words[0], (int)words[1], (int)words[2], (int)words[3],
                          (unsigned)words[4]);
    if (is_active && number == SYS_bpf && is_newer_bpf((int)words[0], (void *)words[1])) {
        errno = EINVAL;
        return -1;
    }
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* A line for each hardware event that was put to use, so that a test need not take ferv's word. */
static void log_event(const struct event *event)
{
    const char *path = getenv("STAND_IN_LOG");
    FILE *log = path && event->pmu && event->pid && getpid() == owner ? fopen(path, "ae") : NULL;
    if (!log)
        return;
    fprintf(log, "%s %llu %d %d %d %f\n", event->pmu->model->name, (unsigned long long)event->code,
            event->attr.sample_period != 0, (int)event->attr.precise_ip, event->cpu, event->share);
    fclose(log);
}

static void forget(struct event *event)
{
    struct event **link = &all;
    while (*link != event)
        link = &(*link)->next;
    *link = event->next;
    by_descriptor[event->fd] = NULL;
    for (struct event *member = event->leader; member; member = member->sibling)
        if (member->sibling == event)
            member->sibling = event->sibling;
    /* perf_group_detach(): members outlive their leader, each alone. */
    for (struct event *member = event->sibling, *after; event->leader == event && member;
         member = after) {
        after = member->sibling;
        member->leader = member;
        member->sibling = NULL;
    }
    for (int *fd = event->cpu_clocks; fd && *fd >= 0; fd++)
        REAL(close)(*fd);
    free(event->cpu_clocks);
    free(event);
}

EXPORTED int close(int fd)
{
    struct event *event = event_of(fd);
    if (event) {
        log_event(event);
        forget(event);
    }
    return REAL(close)(fd);
}

EXPORTED int ioctl(int fd, unsigned long request, ...)
{
    const struct event *event = event_of(fd);
    va_list list;
    va_start(list, request);
    long argument = va_arg(list, long);
    va_end(list);
    if (event && request == PERF_EVENT_IOC_SET_OUTPUT && follows_off_its_cores(event))
        give_up("samples of one kind of core need an event for each CPU");
    if (event && request == PERF_EVENT_IOC_SET_OUTPUT && !event->share)
        return 0; /* it never has a counter, and so has no samples */
    if (event && (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE))
        for (const struct event *member = event; member && member->leader == event;
             member = member->sibling)
            for (const int *clock = member->cpu_clocks; clock && *clock >= 0; clock++)
                REAL(ioctl)(*clock, request, 0);
    return REAL(ioctl)(fd, request, argument);
}

/* Turns a clock's value and times into the event's. */
static void rewrite_count(const struct event *event, uint64_t *values)
{
    uint64_t format = event->attr.read_format;
    size_t running = !(format & PERF_FORMAT_TOTAL_TIME_RUNNING) ? 0
                     : format & PERF_FORMAT_TOTAL_TIME_ENABLED  ? 2
                                                                : 1;
    uint64_t time = values[running], on_cores = 0;
    for (const int *clock = event->cpu_clocks; clock && *clock >= 0; clock++) {
        uint64_t value = 0;
        on_cores += REAL(read)(*clock, &value, sizeof(value)) > 0 ? value : 0;
    }
    double counted =
        (double)(event->cpu_clocks && on_cores < time ? on_cores : time) * event->share;
    if (event->pid == -1 && running == 2) /* a CPU knows nothing of the task's time elsewhere */
        values[1] = time;
    if (event->pmu && !(format & PERF_FORMAT_GROUP))
        values[0] = (uint64_t)(counted * event_rate(event));
    if (running)
        values[running] = (uint64_t)counted;
}

EXPORTED ssize_t read(int fd, void *bytes, size_t size)
{
    const struct event *event = event_of(fd);
    if (event && event->attr.pinned && !event->share)
        return 0; /* __perf_read(), of an event in the error state */
    ssize_t length = REAL(read)(fd, bytes, size);
    if (event && length > 0)
        rewrite_count(event, bytes);
    return length;
}

EXPORTED int open(const char *path, int flags, ...)
{
    char own[4096];
    va_list list;
    va_start(list, flags);
    int mode = va_arg(list, int);
    va_end(list);
    if (is_active && strcmp(path, "/proc/sys/kernel/nmi_watchdog") == 0) {
        snprintf(own, sizeof(own), "%s/nmi_watchdog", getenv("SYSFS_PATH"));
        path = own;
    }
    return REAL(open)(path, flags, mode);
}
