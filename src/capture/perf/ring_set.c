#include "capture/perf/ring_set.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/file.h"
#include "capture/process/proc.h"

#define USUAL_FREE_LOCKED_KIB 516

struct cpu_lists {
    i32_vec online;
    const i32_vec *sampled;
    i32_vec usable;
};

/*
 * A command inherits ferv's cpuset. It can widen its affinity, but not past that, which is what the
 * kernel grants to a request for every CPU.
 */
static void list_usable(struct cpu_lists *cpus, const struct target *target, u32 cpu_limit)
{
    size_t size = CPU_ALLOC_SIZE(MAX(cpu_limit, (u32)sysconf(_SC_NPROCESSORS_CONF)));
    AUTO_FREE cpu_set_t *own = xzalloc(1, size);
    AUTO_FREE cpu_set_t *granted = memset(xalloc(size), UINT8_MAX, size);
    if (target_is_command(target) && sched_getaffinity(0, size, own) == 0 &&
        sched_setaffinity(0, size, granted) == 0) {
        sched_getaffinity(0, size, granted);
        sched_setaffinity(0, size, own);
    }
    vec_each (cpu, cpus->sampled)
        if (!target_is_command(target) || CPU_ISSET_S((size_t)*cpu, size, granted))
            vec_push(&cpus->usable, *cpu);
}

/* The rules are those of perf_mmap() in the kernel. */
static u64 read_locked_limit(u32 cpus)
{
    struct proc_status self = {0};
    struct rlimit limit = {0};
    proc_read_status(0, &self);
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if ((self.capabilities & BIT(CAP_IPC_LOCK)) || limit.rlim_cur > UINT64_MAX / 2 ||
        file_read_number("/proc/sys/kernel/perf_event_paranoid", 2) < 0)
        return UINT64_MAX;
    u64 shared =
        (u64)file_read_number("/proc/sys/kernel/perf_event_mlock_kb", USUAL_FREE_LOCKED_KIB);
    return sizing_lockable(cpus, shared * KIB, limit.rlim_cur);
}

static void read_facts(struct sizing_facts *facts, const struct cpu_lists *cpus)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    facts->cpus = (u32)cpus->online.count;
    facts->sampled_cpus = (u32)cpus->sampled->count;
    facts->usable_cpus = (u32)MAX(cpus->usable.count, 1);
    facts->page_size = (u64)sysconf(_SC_PAGESIZE);
    facts->memory = (u64)sysconf(_SC_PHYS_PAGES) * facts->page_size;
    facts->locked_memory = read_locked_limit(facts->cpus);
    facts->descriptors = files.rlim_cur;
}

static int add_ring(struct ring_set *set, enum ring_kind kind, i32 cpu, u64 size)
{
    u64 watermark = kind == RING_DOORBELL                               ? 1
                    : kind <= RING_SWITCH_STACKS || kind == RING_PROBES ? size / 4
                                                                        : size / 2;
    vec_push(&set->rings, (struct ring){.fd = -1, .cpu = cpu, .kind = kind});
    return ring_open(vec_last(&set->rings), size, (u32)watermark);
}

static int map_rings(struct ring_set *set, const struct cpu_lists *cpus)
{
    const struct sizing *sizing = &set->sizing;
    int cause = 0;
    for (enum ring_kind kind = RING_SAMPLES; kind < RING_KINDS; kind++) {
        vec_each (cpu, kind == RING_SAMPLES ? cpus->sampled : &cpus->online) {
            bool is_spare = kind == RING_SAMPLES && !i32_vec_contains(&cpus->usable, *cpu);
            if (sizing->rings[kind] && !cause)
                cause =
                    add_ring(set, kind, *cpu, is_spare ? sizing->spare_ring : sizing->rings[kind]);
        }
    }
    if (cause)
        ring_set_close(set);
    return cause;
}

int ring_set_open(struct ring_set *set, const struct target *target,
                  const struct sampling *sampling, struct sizing_facts *facts)
{
    struct cpu_lists cpus = {.sampled = target->cpus.count ? &target->cpus : &cpus.online};
    int cause = EPERM;
    *set = (struct ring_set){0};
    cpus_list_online(&cpus.online);
    vec_each (cpu, &cpus.online)
        set->cpu_limit = MAX(set->cpu_limit, (u32)*cpu + 1);
    list_usable(&cpus, target, set->cpu_limit);
    read_facts(facts, &cpus);
    /* Other recorders count too, and only a refusal tells of them. */
    while ((cause == EPERM || cause == ENOMEM) && sizing_decide(facts, sampling, &set->sizing)) {
        cause = map_rings(set, &cpus);
        facts->locked_memory = sizing_locked_memory(facts, &set->sizing) / 4 * 3;
    }
    vec_deinit(&cpus.online);
    vec_deinit(&cpus.usable);
    return cause;
}

void ring_set_close(struct ring_set *set)
{
    vec_each (ring, &set->rings)
        ring_close(ring);
    vec_deinit(&set->rings);
}

bool ring_set_has_news(const struct ring_set *set, enum ring_kind kind)
{
    vec_each (ring, &set->rings)
        if (ring->kind == kind && ring_has_news(ring))
            return true;
    return false;
}

bool ring_set_was_full(const struct ring_set *set, enum ring_kind kind)
{
    vec_each (ring, &set->rings)
        if (ring->kind == kind && ring->was_full)
            return true;
    return false;
}

void ring_set_mute_doorbell(const struct ring_set *set, bool is_muted)
{
    vec_each (ring, &set->rings)
        if (ring->kind == RING_DOORBELL)
            ring_pause(ring, is_muted);
}
