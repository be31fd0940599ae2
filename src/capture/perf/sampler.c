#include "capture/perf/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/file.h"
#include "capture/perf/uprobes.h"
#include "capture/process/proc.h"

#define RING_WITH_STACKS (8 * MIB)
#define RING_PLAIN MIB
#define ALL_RINGS_SIZE (64 * MIB)
#define RATE_FOR_USUAL_RING 2000
#define SMALLEST_RING (32 * KIB)
#define LARGEST_SIDE_BAND_RING (256 * KIB)
/* A thread that starts during a pass, from one not yet attached to, is found by the next. */
#define MAX_ATTACH_PASSES 8
/* A blocked thread holds still, so the rest of its stack can be read from the process. */
#define WAIT_STACK_SIZE (16 * KIB)
#define USUAL_WAIT_STACKS 1000

struct attached {
    i32 key;
};

struct opening {
    struct sampler *sampler;
    const struct source_setup *setup;
    unsigned flags;
    VEC(int) leaders; /* by group, on the present ring; each holds its descriptor plus one */
    TABLE(struct attached) attached;
};

static void list_rings(struct sampler *sampler, const struct target *target)
{
    i32_vec online = {0};
    cpus_list_online(&online);
    /* Sample rings come first: read in this order, no sample arrives before the mmap it needs. */
    vec_each (cpu, target->cpus.count ? &target->cpus : &online)
        vec_push(&sampler->rings, (struct ring){.fd = -1, .cpu = *cpu});
    for (size_t i = 0; sampler->switches && i < online.count; i++)
        vec_push(&sampler->rings,
                 (struct ring){.fd = -1, .cpu = online.items[i], .kind = RING_SWITCHES});
    vec_each (cpu, &online) {
        vec_push(&sampler->rings, (struct ring){.fd = -1, .cpu = *cpu, .kind = RING_SIDE_BAND});
        sampler->cpu_limit = MAX(sampler->cpu_limit, (u32)*cpu + 1);
    }
    vec_deinit(&online);
}

static int map_rings(struct sampler *sampler, u64 size)
{
    u64 page = (u64)sysconf(_SC_PAGESIZE);
    u64 side_band_size = MIN(MAX(size / 8, MAX(16 * KIB, page)), LARGEST_SIDE_BAND_RING);
    const u64 sizes[] = {size, MAX(MIN(size / 2, RING_PLAIN), page), side_band_size};
    const u64 watermarks[] = {size / 4, sizes[RING_SWITCHES] / 2,
                              sampler->is_agent ? side_band_size / 2 : 1};
    int cause = 0;
    vec_each (ring, &sampler->rings)
        if (!cause)
            cause = ring_open(ring, sizes[ring->kind], (u32)watermarks[ring->kind]);
    vec_each (ring, &sampler->rings)
        if (cause)
            ring_close(ring);
    return cause;
}

/* The size to try first, and the one below which the user should know. */
static u64 wanted_ring_size(const struct sampler *sampler, const struct sampling *sampling,
                            u64 *enough)
{
    u64 size = sampler->copies_stacks ? RING_WITH_STACKS : RING_PLAIN;
    *enough = sampling->ring_size ? sampling->ring_size : size / 4;
    for (u64 rate = RATE_FOR_USUAL_RING;
         sampler->copies_stacks && rate < sampling->frequency && size < ALL_RINGS_SIZE; rate *= 2)
        size *= 2;
    while (size > *enough && size * sampler->cpu_limit > ALL_RINGS_SIZE)
        size /= 2;
    return sampling->ring_size ? sampling->ring_size : size;
}

static struct error *open_rings(struct sampler *sampler, const struct source_setup *setup)
{
    u64 enough, size = wanted_ring_size(sampler, setup->sampling, &enough);
    u64 smallest = MAX(SMALLEST_RING, (u64)sysconf(_SC_PAGESIZE));
    int cause;
    while ((cause = map_rings(sampler, size)) && (cause == EPERM || cause == ENOMEM) &&
           size > smallest)
        size /= 2;
    if (cause == EPERM || cause == ENOMEM)
        return permits_refusal(setup->permits, PRIVILEGE_LOCKED_MEMORY, "map the ring buffers");
    if (cause)
        return event_open_error(setup->permits, "dummy", 0, cause);
    AUTO_FREE char *obstacle = permits_obstacle(setup->permits, PRIVILEGE_LOCKED_MEMORY);
    if (size < enough)
        diag_note(setup->diag, "using smaller ring buffers, %" PRIu64 " KiB a CPU, as %s",
                  size / KIB, obstacle);
    vec_each (event, &sampler->events->events)
        if (event_copies_stack(&event->attr))
            event->attr.sample_stack_user = sampling_stack_size(setup->sampling, size);
    if (sampler->wait_stacks) {
        __u32 *copied = &sampler->events->events.items[sampler->wait_stacks].attr.sample_stack_user;
        *copied = MIN(*copied, WAIT_STACK_SIZE);
    }
    return NULL;
}

/* Keeps a change to the attr only if this kernel knows of it. */
#define IF_SUPPORTED(attr, change)                                                                 \
    do {                                                                                           \
        struct perf_event_attr trial = (attr);                                                     \
        trial.change;                                                                              \
        if (!event_probe(&trial))                                                                  \
            (attr) = trial;                                                                        \
    } while (0)

static void add_wait_events(struct sampler *sampler, const struct source_setup *setup)
{
    const struct sampling *sampling = setup->sampling;
    u64 registers = setup->arch ? setup->arch->sample_mask : 0;
    struct event stacks = {.attr = {.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CONTEXT_SWITCHES}},
                 switches = {.attr = event_dummy()};
    sampling_configure(&(struct sampling){.period = 1, .stacks = STACKS_UNWOUND}, registers,
                       &stacks);
    if (sampling->with_waits && registers && !event_probe(&stacks.attr)) {
        sampler->wait_stacks = (u32)sampler->events->events.count;
        sampler->wait_stacks_a_second =
            sampling->wait_stacks_a_second ? sampling->wait_stacks_a_second : USUAL_WAIT_STACKS;
        evlist_add(sampler->events, &stacks.attr, "context-switches");
    }
    sampling_configure(&(struct sampling){.period = 1}, 0, &switches);
    switches.attr.context_switch = 1;
    sampler->switches = (u32)sampler->events->events.count;
    evlist_add(sampler->events, &switches.attr, "dummy");
}

static void add_side_band_event(struct sampler *sampler, bool with_data)
{
    struct event dummy = {.attr = event_dummy()};
    sampling_configure(&(struct sampling){.period = 1}, 0, &dummy);
    struct perf_event_attr attr = dummy.attr;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    attr.mmap_data = with_data;
    attr.sample_type |= uprobes_sample_type(sampler->events);
    IF_SUPPORTED(attr, build_id = 1);
    if (!sampler->events->events.items[0].attr.exclude_kernel)
        IF_SUPPORTED(attr, ksymbol = 1);
    sampler->side_band = (u32)sampler->events->events.count;
    evlist_add(sampler->events, &attr, "dummy");
}

static bool can_inherit_reads(const struct event *event, const struct diag *diag)
{
    bool can = kernel_inherits_reads();
    if (!can && event->attr.sample_period)
        diag_warn(diag, "on this kernel %s with :S cannot follow new threads or children",
                  event->name);
    return can;
}

static void prepare_events(struct sampler *sampler, const struct source_setup *setup)
{
    struct perf_event_attr optional = event_dummy();
    IF_SUPPORTED(optional, read_format = READ_FORMAT_LOST);
    if (setup->sampling->with_waits || setup->sampling->with_switches)
        add_wait_events(sampler, setup);
    add_side_band_event(sampler, setup->sampling->with_addresses);
    vec_each (event, &sampler->events->events) {
        bool is_side_band = event == vec_last(&sampler->events->events);
        sampler->copies_stacks |= event_copies_stack(&event->attr);
        event->attr.read_format |= optional.read_format;
        event->attr.inherit =
            !target_is_cpu_wide(setup->target) && (!(event->attr.sample_type & PERF_SAMPLE_READ) ||
                                                   can_inherit_reads(event, setup->diag));
        event->attr.enable_on_exec =
            target_is_command(setup->target) && (is_side_band || setup->starts_at_exec);
        event->attr.disabled = !is_side_band || target_is_command(setup->target);
    }
}

static int open_into_ring(struct opening *opening, u32 index, i32 pid, const struct ring *ring,
                          bool inherit)
{
    struct sampler *sampler = opening->sampler;
    const struct event *event = &sampler->events->events.items[index];
    struct perf_event_attr attr = event->attr;
    int *leader = &opening->leaders.items[event->group];
    attr.inherit &= inherit;
    attr.disabled &= !*leader; /* a member runs when its leader does */
    bool whole_cpu =
        ring->kind == RING_SIDE_BAND && opening->flags; /* a process may join the cgroup later */
    AUTO_CLOSE int fd = event_open(&attr, whole_cpu ? -1 : pid, ring->cpu, *leader - 1,
                                   whole_cpu ? 0 : opening->flags);
    if (fd < 0 && *leader && event->weak_group && !event->reads_group) {
        attr.disabled = 1;
        fd = event_open(&attr, pid, ring->cpu, -1, opening->flags);
    }
    if (event->group && !*leader)
        *leader = fd + 1;
    u64 id;
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        return errno;
    evlist_add_id(sampler->events, index, id);
    vec_push(&sampler->open, (struct open_event){fd_take(&fd), index});
    return 0;
}

enum attachment {
    FOLLOW,         /* the task and all that it starts */
    THREAD_ALONE,   /* under -t */
    SIDE_BAND_ONLY, /* a sibling of such a thread, which may load code for it */
};

static struct error *cannot_open(const struct opening *opening, u32 index, i32 pid, int cause)
{
    const struct evlist *events = opening->sampler->events;
    const char *name = events->events.items[index].name;
    if (cause == EINVAL && evlist_leader(events, index) != index)
        return error_remedy(error_new("%s does not fit in its group", name),
                            "Use fewer events in a group, or let it be split with {...}:W.");
    return event_open_error(opening->setup->permits, name, opening->flags ? -1 : pid, cause);
}

/* The side band comes first, so that no sample is taken without it. */
static struct error *open_on(struct opening *opening, i32 pid, enum attachment how)
{
    struct sampler *sampler = opening->sampler;
    for (size_t left = sampler->rings.count; left--;) {
        const struct ring *ring = &sampler->rings.items[left];
        opening->leaders.count = 0;
        vec_extend_to(&opening->leaders, (size_t)sampler->events->groups + 1);
        for (u32 index = 0; index <= sampler->side_band; index++) {
            bool is_side_band = index == sampler->side_band;
            enum ring_kind kind = is_side_band                          ? RING_SIDE_BAND
                                  : index && index == sampler->switches ? RING_SWITCHES
                                                                        : RING_SAMPLES;
            if (ring->kind != kind || (how == SIDE_BAND_ONLY && !is_side_band) ||
                !event_runs_on(&sampler->events->events.items[index], ring->cpu))
                continue;
            int cause = open_into_ring(opening, index, pid, ring, is_side_band || how == FOLLOW);
            bool has_ended = cause == ESRCH, is_refused = cause == EACCES || cause == EPERM;
            if (has_ended || (is_refused && opening->setup->target->takes_what_it_can))
                return NULL;
            if (cause)
                return cannot_open(opening, index, pid, cause);
        }
    }
    return NULL;
}

static struct error *attach_new_threads(struct opening *opening, i32 pid)
{
    const struct target *target = opening->setup->target;
    i32_vec tids = {0};
    struct error *error = NULL;
    proc_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count && !error; i++) {
        bool is_new;
        (void)table_add(&opening->attached, tids.items[i], &is_new);
        if (is_new)
            error = open_on(opening, tids.items[i],
                            i32_vec_contains(&target->pids, pid)             ? FOLLOW
                            : i32_vec_contains(&target->tids, tids.items[i]) ? THREAD_ALONE
                                                                             : SIDE_BAND_ONLY);
    }
    vec_deinit(&tids);
    return error;
}

static struct error *attach(struct opening *opening)
{
    i32_vec pids = {0};
    struct error *error = NULL;
    target_list_processes(opening->setup->target, &pids);
    for (size_t pass = 0, before = SIZE_MAX;
         pass < MAX_ATTACH_PASSES && before != opening->attached.count; pass++) {
        before = opening->attached.count;
        for (size_t i = 0; i < pids.count && !error; i++)
            error = attach_new_threads(opening, pids.items[i]);
    }
    opening->sampler->may_repeat = true;
    table_deinit(&opening->attached);
    vec_deinit(&pids);
    return error;
}

static struct error *open_events(struct opening *opening)
{
    const struct target *target = opening->setup->target;
    if (target_is_attached(target))
        return attach(opening);
    if (!target->cgroup)
        return open_on(opening, target_is_command(target) ? opening->setup->supervisor->child : -1,
                       FOLLOW);
    AUTO_CLOSE int cgroup = -1;
    TRY(target_open_cgroup(target, &cgroup));
    opening->flags = PERF_FLAG_PID_CGROUP;
    return open_on(opening, cgroup, FOLLOW);
}

struct error *sampler_open(struct sampler *sampler, const struct source_setup *setup)
{
    *sampler = (struct sampler){.events = setup->events, .is_agent = setup->sampling->is_agent};
    struct opening opening = {.sampler = sampler, .setup = setup};
    prepare_events(sampler, setup);
    list_rings(sampler, setup->target);
    TRY(open_rings(sampler, setup));
    struct error *error = open_events(&opening);
    vec_deinit(&opening.leaders);
    return error;
}

void sampler_close(struct sampler *sampler)
{
    size_t position = 0;
    for (u64 *sources; (sources = idmap_next(&sampler->first_sources, &position));)
        free(sources);
    idmap_deinit(&sampler->first_sources);
    vec_each (event, &sampler->open)
        close(event->fd);
    vec_each (ring, &sampler->rings)
        ring_close(ring);
    vec_deinit(&sampler->open);
    vec_deinit(&sampler->rings);
}

void sampler_enable(const struct sampler *sampler)
{
    vec_each (event, &sampler->open)
        if (event->event != sampler->side_band)
            ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void sampler_disable(const struct sampler *sampler)
{
    vec_each (event, &sampler->open)
        if (event->event != sampler->side_band)
            ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void sampler_ration(const struct sampler *sampler, bool allows)
{
    vec_each (event, &sampler->open)
        if (event->event == sampler->wait_stacks)
            ioctl(event->fd, allows ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/*
 * A thread that started while ferv was attaching may have inherited the events and been attached
 * to as well. Each copy sees all of its work, so the first copy heard from is the one kept.
 */
bool sampler_is_repeat(struct sampler *sampler, const struct record *record)
{
    if (!sampler->may_repeat)
        return false;
    u64 *sources = idmap_get(&sampler->first_sources, (u32)record->tid);
    if (record->type == PERF_RECORD_EXIT) {
        idmap_remove(&sampler->first_sources, (u32)record->tid);
        free(sources);
    }
    if ((record->type != PERF_RECORD_SAMPLE && !record_is_switch(record)) ||
        (u32)record->cpu >= sampler->cpu_limit)
        return false;
    if (!sources) {
        sources = xzalloc((size_t)sampler->side_band * sampler->cpu_limit, sizeof(*sources));
        idmap_set(&sampler->first_sources, (u32)record->tid, sources);
    }
    u64 *source = &sources[record->event * sampler->cpu_limit + (u32)record->cpu];
    *source = *source ? *source : record->id;
    return *source != record->id;
}

u64 sampler_count_lost(const struct sampler *sampler)
{
    u64 lost = 0;
    bool was_full = false;
    /* Some kernels count a timer's late ticks here too, though the next period stands for them. */
    vec_each (ring, &sampler->rings)
        was_full |= ring->was_full && ring->kind != RING_SIDE_BAND;
    vec_each (event, &sampler->open) {
        u64 values[2];
        if (was_full && event->event != sampler->side_band &&
            sampler->events->events.items[event->event].attr.read_format == READ_FORMAT_LOST &&
            read(event->fd, values, sizeof(values)) == sizeof(values))
            lost += values[1];
    }
    return lost;
}
