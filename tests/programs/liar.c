/*
 * Preloaded, it makes perf_event_open() misbehave as LIE says, so that a test can see the self-test
 * fail. It goes before a stand-in's library, if there is one.
 *
 *     counts    every counter reads a tenth of its count
 *     stacks    a register is left out of each sample, so the others are taken for the wrong ones;
 *               and there is no BPF, which would find them itself
 *     waits     there are no switch records
 *     cpu=N     nothing is sampled on that CPU
 *
 * These are about BPF, and no check should fail for them:
 *
 *     tables    the kernel's maps have room for one block of rows
 *     btf       the walker is refused the first time, as by a kernel without BTF
 */
#undef _FORTIFY_SOURCE
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 4096
#if defined(__x86_64__)
#define STACK_POINTER (1ULL << 7)
#else
#define STACK_POINTER (1ULL << 31)
#endif

static bool is_counter[MOST_DESCRIPTORS];

/* What follows `what` in the lie, or NULL if it is about something else. */
static const char *lies_about(const char *what)
{
    const char *lie = getenv("LIE");
    return lie && strncmp(lie, what, strlen(what)) == 0 ? lie + strlen(what) : NULL;
}

static void twist(struct perf_event_attr *attr, int cpu)
{
    if (lies_about("stacks") && attr->sample_regs_user)
        attr->sample_regs_user &= ~STACK_POINTER;
    if (lies_about("waits"))
        attr->context_switch = 0;
    const char *silent_cpu = lies_about("cpu=");
    if (silent_cpu && attr->freq && cpu == atoi(silent_cpu)) {
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_DUMMY;
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
long syscall(long number, ...)
{
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    struct perf_event_attr attr;
    long words[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_perf_event_open)
        return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    attr = *(struct perf_event_attr *)words[0];
    twist(&attr, (int)words[2]);
    long fd = next(number, &attr, words[1], words[2], words[3], words[4]);
    if (fd >= 0 && fd < MOST_DESCRIPTORS)
        is_counter[fd] = true;
    return fd;
}

int close(int fd)
{
    if (fd >= 0 && fd < MOST_DESCRIPTORS)
        is_counter[fd] = false;
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(fd);
}

ssize_t read(int fd, void *bytes, size_t size)
{
    ssize_t length = ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, bytes, size);
    if (length > 0 && fd < MOST_DESCRIPTORS && is_counter[fd] && lies_about("counts"))
        *(uint64_t *)bytes /= 10;
    return length;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int bpf_map__set_max_entries(struct bpf_map *map, __u32 max_entries)
{
    int (*next)(struct bpf_map *, __u32) = dlsym(RTLD_NEXT, "bpf_map__set_max_entries");
    bool is_cramped = lies_about("tables") && strcmp(bpf_map__name(map), "blocks") == 0;
    return next(map, is_cramped ? 1 : max_entries);
}

int bpf_object__load(struct bpf_object *obj)
{
    static int walkers;
    int (*next)(struct bpf_object *) = dlsym(RTLD_NEXT, "bpf_object__load");
    bool is_walker = strstr(bpf_object__name(obj), "walker");
    bool is_refused = lies_about("stacks") || (lies_about("btf") && is_walker && !walkers++);
    return is_refused ? -EINVAL : next(obj);
}
