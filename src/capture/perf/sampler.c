#include "capture/perf/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/control/event_filter.h"
#include "capture/perf/uprobes.h"
#include "capture/probes/hits.h"
#include "capture/process/proc.h"

/* A thread that starts during a pass, from one not yet attached to, is found by the next. */
#define MAX_ATTACH_PASSES 8
#define USUAL_WAIT_STACKS 1000
#define MOST_WAKE_EVENTS 16384
/* The kernel fits a stack copy into a record without the registers after it, which then overflow.
 */
#define MOST_STACK_BEFORE_REGISTERS ((u32)(56 * KIB))

struct opening {
    struct sampler *sampler;
    const struct source_setup *setup;
    struct sizing_facts facts;
    unsigned flags;
    u32 chance;
    u32_vec side_bands; /* by CPU, the present thread's place among the open events */
    VEC(int) leaders;   /* by group, on the present ring; each holds its descriptor plus one */
};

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

static void add_side_band_event(struct sampler *sampler, const struct sampling *sampling)
{
    struct event dummy = {.attr = event_dummy()};
    sampling_configure(&(struct sampling){.period = 1}, 0, &dummy);
    struct perf_event_attr attr = dummy.attr;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    attr.mmap_data = sampling->with_addresses;
    attr.sample_type |= uprobes_sample_type(sampler->events, sampling->with_probes);
    attr.namespaces = sampling->with_namespaces;
    attr.read_format = READ_FORMAT_TIMES;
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

static void add_doorbell_event(struct sampler *sampler)
{
    struct perf_event_attr attr = sampler->events->events.items[sampler->side_band].attr;
    attr.mmap2 = attr.build_id = attr.mmap_data = attr.ksymbol = attr.sample_id_all = 0;
    attr.namespaces = 0;
    sampler->doorbell = (u32)sampler->events->events.count;
    evlist_add(sampler->events, &attr, "dummy");
}

/* It is the one event that a target with very many threads can do without. */
static void add_wake_event(struct opening *opening)
{
    struct sampler *sampler = opening->sampler;
    const struct sizing_facts *facts = &opening->facts;
    struct event wakes;
    if (!sampler->wait_stacks || !opening->setup->permits->has_perfmon || facts->is_cpu_wide ||
        opening->setup->target->tids.count || opening->setup->sampling->ignores_children ||
        sampler->rings.sizing.approach != APPROACH_TASKS ||
        facts->threads * facts->cpus > MOST_WAKE_EVENTS ||
        !wakes_configure(&wakes, &sampler->wake_fields))
        return;
    sampler->wakes = (u32)sampler->events->events.count;
    sampler->has_all_wakes = true;
    evlist_add(sampler->events, &wakes.attr, "sched:sched_waking");
}

/* It is not opened here, and only says how the samples of later probes are laid out. */
static void add_probe_event(struct sampler *sampler, const struct arch *arch)
{
    struct perf_event_attr attr = probe_hit_attr(arch);
    sampler->probes = (u32)sampler->events->events.count;
    evlist_add(sampler->events, &attr, "probes")->carries_hits = true;
}

enum ring_kind sampler_ring_of(const struct sampler *sampler, u32 event)
{
    bool is_for_waits =
        event == sampler->wait_stacks ||
        (sampler->walk_outputs && event == sampler->walk_outputs + OUTPUT_OF_SWITCHES);
    if (event && is_for_waits && sampler->rings.sizing.rings[RING_SWITCH_STACKS])
        return RING_SWITCH_STACKS;
    return !event                                                  ? RING_SAMPLES
           : event == sampler->side_band                           ? RING_SIDE_BAND
           : event == sampler->probes                              ? RING_PROBES
           : event == sampler->doorbell                            ? RING_DOORBELL
           : event == sampler->switches || event == sampler->wakes ? RING_SWITCHES
                                                                   : RING_SAMPLES;
}

static bool has_usual_rate(const struct event *event, const struct sampling *sampling)
{
    return event->attr.freq && !event->has_own_rate && !sampling->frequency;
}

/* A probe or a breakpoint would stop other programs too, and counts would be those of a CPU. */
static bool suits_whole_cpus(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT &&
           !(attr->sample_type & PERF_SAMPLE_READ);
}

static void count_threads(const struct target *target, struct sizing_facts *facts)
{
    i32_vec pids = {0};
    target_list_processes(target, &pids);
    vec_each (pid, &pids) {
        i32_vec tids = {0};
        proc_list_threads(*pid, &tids);
        vec_each (tid, &tids) {
            bool is_sampled =
                i32_vec_contains(&target->pids, *pid) || i32_vec_contains(&target->tids, *tid);
            facts->threads += is_sampled;
            facts->siblings += !is_sampled;
        }
        vec_deinit(&tids);
    }
    vec_deinit(&pids);
}

static struct sizing_facts describe_load(const struct sampler *sampler,
                                         const struct source_setup *setup)
{
    struct sizing_facts facts = {
        .is_cpu_wide = target_is_cpu_wide(setup->target),
        .may_take_cpus = (setup->permits->has_perfmon || setup->permits->paranoid <= 0) &&
                         !setup->sampling->ignores_children && !setup->sampling->with_thread_counts,
        .events = (u32)sampler->events->events.count,
        .copies_stacks = sampler->copies_stacks,
        .walks_in_kernel = sampler->walker,
        .has_switches = sampler->switches,
        .has_probes = setup->sampling->with_probes,
        .samples_switches = sampler->wait_stacks,
        .is_usual_frequency = true};
    const i32_vec *first_cpus = &sampler->events->events.items[0].cpus;
    count_threads(setup->target, &facts);
    vec_each (event, &sampler->events->events) {
        facts.may_take_cpus &= suits_whole_cpus(&event->attr);
        facts.is_usual_frequency &= !event->attr.freq || has_usual_rate(event, setup->sampling);
        facts.timed_events +=
            event->attr.freq && event_runs_on(event, first_cpus->count ? first_cpus->items[0] : 0);
        if (event->attr.freq)
            facts.frequency = MAX(facts.frequency, event->attr.sample_freq);
    }
    return facts;
}

static void add_own_events(struct sampler *sampler, const struct source_setup *setup)
{
    if (setup->sampling->with_waits || setup->sampling->with_switches)
        add_wait_events(sampler, setup);
    add_side_band_event(sampler, setup->sampling);
    vec_each (event, &sampler->events->events)
        sampler->copies_stacks |= event_copies_stack(&event->attr);
}

static void say_what_was_decided(const struct opening *opening)
{
    const struct sizing *sizing = &opening->sampler->rings.sizing;
    const struct sizing_facts *facts = &opening->facts;
    const struct diag *diag = opening->setup->diag;
    AUTO_FREE char *obstacle = permits_obstacle(opening->setup->permits, PRIVILEGE_LOCKED_MEMORY);
    if (sizing->is_cramped)
        diag_note(diag, "using smaller ring buffers, %" PRIu64 " KiB a CPU, as %s",
                  sizing->rings[RING_SAMPLES] / KIB, obstacle);
    if (sizing->frequency < facts->frequency)
        diag_note(diag,
                  "sampling at %" PRIu64 " Hz, not %" PRIu64 ", as so many CPUs may be busy; "
                  "-F sets the rate",
                  sizing->frequency, facts->frequency);
    if (sizing->approach == APPROACH_CPUS)
        diag_note(diag,
                  "sampling whole CPUs and keeping the target's samples, as it has %" PRIu64
                  " threads",
                  facts->threads);
}

static struct error *open_rings(struct opening *opening)
{
    struct ring_set *rings = &opening->sampler->rings;
    const struct source_setup *setup = opening->setup;
    int cause = ring_set_open(rings, setup->target, setup->sampling, &opening->facts);
    if (cause == EPERM || cause == ENOMEM)
        return permits_refusal(setup->permits, PRIVILEGE_LOCKED_MEMORY, "map the ring buffers");
    if (cause)
        return event_open_error(setup->permits, "dummy", 0, cause);
    if (rings->sizing.approach == APPROACH_NONE)
        return error_remedy(
            error_new("cannot attach to %" PRIu64 " threads on each of %u CPUs: the events would "
                      "take too much of the kernel's memory",
                      opening->facts.threads, opening->facts.cpus),
            "Use --sampler ptrace, or run with CAP_PERFMON or sudo to sample whole CPUs.");
    say_what_was_decided(opening);
    return NULL;
}

static void configure_events(struct sampler *sampler, const struct source_setup *setup)
{
    const struct sizing *sizing = &sampler->rings.sizing;
    bool is_on_tasks = !target_is_cpu_wide(setup->target) && sizing->approach == APPROACH_TASKS;
    struct perf_event_attr optional = event_dummy();
    sampler->follows_tasks = is_on_tasks;
    sampler->time_events = is_on_tasks ? sampling_count_time_events(sampler->events) : 0;
    IF_SUPPORTED(optional, read_format = READ_FORMAT_LOST);
    for (u32 index = 0; index < sampler->events->events.count; index++) {
        struct event *event = &sampler->events->events.items[index];
        struct perf_event_attr *attr = &event->attr;
        bool is_side_band = sampler_ring_of(sampler, index) >= RING_SIDE_BAND;
        if (event_copies_stack(attr))
            attr->sample_stack_user = index && index == sampler->wait_stacks
                                          ? sizing->switch_stack_size
                                          : sizing->stack_size;
        if (attr->sample_regs_intr)
            attr->sample_stack_user = MIN(attr->sample_stack_user, MOST_STACK_BEFORE_REGISTERS);
        if (attr->freq)
            attr->sample_freq = MIN(attr->sample_freq, sizing->frequency);
        attr->read_format |=
            optional.read_format |
            (event_is_hardware(attr) || index < sampler->time_events ? READ_FORMAT_TIMES : 0);
        attr->inherit =
            is_on_tasks && (is_side_band || !setup->sampling->ignores_children) &&
            (!(attr->sample_type & PERF_SAMPLE_READ) || can_inherit_reads(event, setup->diag));
        attr->enable_on_exec =
            target_is_command(setup->target) && (is_side_band || setup->starts_at_exec);
        attr->disabled = !is_side_band || target_is_command(setup->target);
    }
}

static enum event_duty duty_of(const struct sampler *sampler, u32 index)
{
    bool always_runs = sampler_ring_of(sampler, index) >= RING_SIDE_BAND ||
                       sampler->events->events.items[index].carries_walks;
    return always_runs                              ? DUTY_SIDE_BAND
           : index && index == sampler->wait_stacks ? DUTY_WAIT_STACKS
                                                    : DUTY_SAMPLES;
}

/*
 * The side band on the same CPU has run for as long as the event should have, unless it covers
 * more: children that the event does not follow, or tasks outside a cgroup. An event's own enabled
 * time is then its thread's on all CPUs, or its cgroup's on this one.
 */
static void add_open_event(struct opening *opening, u32 index, int fd, i32 cpu, bool is_lone_thread)
{
    struct sampler *sampler = opening->sampler;
    const struct event *event = &sampler->events->events.items[index];
    struct open_event open = {
        .fd = fd,
        .event = index,
        .duty = duty_of(sampler, index),
        .read_format = event->attr.read_format,
        .period = index < sampler->time_events ? sampling_longest_period(&event->attr) : 0,
        .needs_counter = event_is_hardware(&event->attr) && event->attr.sample_period &&
                         !(is_lone_thread && event->cpus.count),
        .reference = NO_REFERENCE,
        .is_on = opening->setup->starts_at_exec,
        .copies = is_lone_thread ? opening->facts.sampled_cpus : 1};
    vec_extend_to(&opening->side_bands, (size_t)cpu + 1);
    if (index == sampler->side_band)
        opening->side_bands.items[cpu] = (u32)sampler->open.open.count;
    if (open.needs_counter && !is_lone_thread && !opening->flags)
        open.reference = opening->side_bands.items[cpu];
    vec_push(&sampler->open.open, open);
}

static int open_into_ring(struct opening *opening, u32 index, i32 pid, const struct ring *ring,
                          bool inherit)
{
    struct sampler *sampler = opening->sampler;
    const struct event *event = &sampler->events->events.items[index];
    bool is_highest = event->attr.sample_freq == opening->setup->permits->max_sample_rate;
    struct perf_event_attr attr =
        is_highest ? event->attr : sampling_off_beat(&event->attr, opening->chance);
    int *leader = &opening->leaders.items[event->group];
    attr.inherit &= inherit;
    attr.disabled &= !*leader; /* a member runs when its leader does */
    bool whole_cpu =
        ring->kind >= RING_SIDE_BAND && opening->flags; /* a process may join the cgroup later */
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
    if (sampler->walker)
        kernel_walker_attach(sampler->walker, index, fd);
    evlist_add_id(sampler->events, index, id);
    add_open_event(opening, index, fd_take(&fd), ring->cpu,
                   pid > 0 && !opening->flags && !attr.inherit);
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

/*
 * At a switch to a child that has inherited all its events, a thread trades them with it, and the
 * kernel trades the counts back by their places in two lists that are in different orders. One
 * event that is not inherited prevents that.
 */
static void keep_counts_apart(struct sampler *sampler, i32 tid)
{
    struct perf_event_attr attr = event_dummy();
    int fd = event_open(&attr, tid, -1, -1, 0);
    if (fd >= 0)
        vec_push(&sampler->open.open, (struct open_event){.fd = fd,
                                                          .event = sampler->side_band,
                                                          .duty = DUTY_SIDE_BAND,
                                                          .reference = NO_REFERENCE});
}

/* The side band comes first, so that no sample is taken without it. */
static struct error *open_on(struct opening *opening, i32 pid, enum attachment how)
{
    struct sampler *sampler = opening->sampler;
    if (opening->setup->sampling->with_thread_counts && pid > 0 && !opening->flags)
        keep_counts_apart(sampler, pid);
    for (size_t left = sampler->rings.rings.count; left--;) {
        const struct ring *ring = &sampler->rings.rings.items[left];
        bool is_side_band = ring->kind >= RING_SIDE_BAND;
        opening->leaders.count = 0;
        vec_extend_to(&opening->leaders, (size_t)sampler->events->groups + 1);
        for (u32 index = 0; index < sampler->events->events.count; index++) {
            if (ring->kind != sampler_ring_of(sampler, index) ||
                sampler->events->events.items[index].carries_walks || ring->kind == RING_PROBES ||
                (how == SIDE_BAND_ONLY && !is_side_band) ||
                !event_runs_on(&sampler->events->events.items[index], ring->cpu))
                continue;
            int cause = open_into_ring(opening, index, pid, ring, is_side_band || how == FOLLOW);
            bool has_ended = cause == ESRCH, is_refused = cause == EACCES || cause == EPERM;
            if (has_ended || (is_refused && pid > 0 && !opening->flags &&
                              !target_insists_on(opening->setup->target, pid)))
                return NULL;
            if (cause && index == sampler->wakes && index)
                sampler->has_all_wakes = false;
            else if (cause)
                return cannot_open(opening, index, pid, cause);
            else
                TRY(event_filter_apply(&sampler->events->events.items[index],
                                       vec_last(&sampler->open.open)->fd));
        }
    }
    return NULL;
}

/* Half of ferv's descriptors are kept for its rings, its counters and the target's files. */
static struct error *make_room(struct opening *opening, u64 for_events)
{
    struct event_set *set = &opening->sampler->open;
    u64 wanted = opening->sampler->rings.rings.count + set->open.count + for_events;
    int cause =
        set->open.count && wanted > opening->facts.descriptors / 2 ? event_set_hand_over(set) : 0;
    return cause ? error_remedy(
                       error_new("cannot start a process to hold more events: %s", strerror(cause)),
                       "Raise 'ulimit -Hn', or use --sampler ptrace.")
                 : NULL;
}

static struct error *attach_thread(struct opening *opening, i32 pid, i32 tid)
{
    const struct target *target = opening->setup->target;
    TRY(make_room(opening, opening->sampler->events->events.count * opening->facts.cpus));
    return open_on(opening, tid,
                   i32_vec_contains(&target->pids, pid)   ? FOLLOW
                   : i32_vec_contains(&target->tids, tid) ? THREAD_ALONE
                                                          : SIDE_BAND_ONLY);
}

static struct error *attach_new_threads(struct opening *opening, i32 pid)
{
    i32_vec tids = {0};
    struct error *error = NULL;
    proc_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count && !error; i++) {
        if (task_filter_add_thread(&opening->sampler->filter, tids.items[i]))
            error = attach_thread(opening, pid, tids.items[i]);
    }
    vec_deinit(&tids);
    return error;
}

static struct error *attach(struct opening *opening)
{
    i32_vec pids = {0};
    struct error *error = NULL;
    struct task_filter *filter = &opening->sampler->filter;
    task_filter_init_for_threads(filter, opening->sampler->side_band,
                                 opening->sampler->rings.cpu_limit);
    target_list_processes(opening->setup->target, &pids);
    for (size_t pass = 0, before = SIZE_MAX;
         pass < MAX_ATTACH_PASSES && before != filter->attached.count; pass++) {
        before = filter->attached.count;
        for (size_t i = 0; i < pids.count && !error; i++)
            error = attach_new_threads(opening, pids.items[i]);
    }
    vec_deinit(&pids);
    return error;
}

static struct error *open_events(struct opening *opening)
{
    const struct target *target = opening->setup->target;
    if (opening->sampler->rings.sizing.approach == APPROACH_CPUS)
        task_filter_init_for_cpus(&opening->sampler->filter, target);
    else if (target_is_attached(target))
        return attach(opening);
    if (!target->cgroup)
        return open_on(opening, target_is_command(target) ? opening->setup->supervisor->child : -1,
                       FOLLOW);
    AUTO_CLOSE int cgroup = -1;
    TRY(target_open_cgroup(target, &cgroup));
    opening->flags = PERF_FLAG_PID_CGROUP;
    return open_on(opening, cgroup, FOLLOW);
}

static void add_walk_outputs(struct sampler *sampler, const struct arch *arch)
{
    u64 read_format = sampler->events->events.items[sampler->side_band].attr.read_format;
    bool has_own_ring = sampler_ring_of(sampler, sampler->wait_stacks) == RING_SWITCH_STACKS;
    u32 copy_size = 0;
    vec_each (event, &sampler->events->events)
        copy_size = MAX(copy_size, event->attr.sample_stack_user);
    sampler->walk_outputs = (u32)sampler->events->events.count;
    for (enum walk_output_kind kind = 0; kind < OUTPUT_OF_SWITCHES + (u32)has_own_ring; kind++) {
        struct perf_event_attr attr = kernel_walker_output(arch, kind, copy_size);
        attr.read_format = read_format & READ_FORMAT_LOST;
        evlist_add(sampler->events, &attr, "bpf-output")->carries_walks = true;
    }
}

/* On a CPU that lacks one, the walker leaves all samples to be copied. */
static void open_walk_outputs(struct opening *opening)
{
    struct sampler *sampler = opening->sampler;
    opening->flags = 0;
    vec_extend_to(&opening->leaders, 1);
    vec_each (ring, &sampler->rings.rings)
        for (u32 index = sampler->walk_outputs; index < sampler->events->events.count; index++)
            if (ring->kind == sampler_ring_of(sampler, index) &&
                !open_into_ring(opening, index, -1, ring, false))
                kernel_walker_add_output(
                    sampler->walker, &(struct walk_output){vec_last(&sampler->open.open)->fd,
                                                           ring->cpu, index - sampler->walk_outputs,
                                                           sampler->wait_stacks, ring->size});
}

struct error *sampler_open(struct sampler *sampler, const struct source_setup *setup)
{
    u64 now = clock_now();
    *sampler = (struct sampler){.events = setup->events,
                                .is_agent = setup->sampling->is_agent,
                                .may_coarsen = !setup->sampling->wait_stacks_a_second};
    struct opening opening = {
        .sampler = sampler, .setup = setup, .chance = (u32)hash_bytes(&now, sizeof(now))};
    add_own_events(sampler, setup);
    TRY(kernel_walker_create(setup, &sampler->walker));
    opening.facts = describe_load(sampler, setup);
    TRY(open_rings(&opening));
    if (sampler->rings.sizing.rings[RING_DOORBELL])
        add_doorbell_event(sampler);
    add_wake_event(&opening);
    configure_events(sampler, setup);
    if (setup->sampling->with_probes)
        add_probe_event(sampler, setup->arch);
    if (sampler->walker)
        add_walk_outputs(sampler, setup->arch);
    event_set_init(&sampler->open, (u32)sampler->events->events.count);
    struct error *error = open_events(&opening);
    if (sampler->walker && !error)
        open_walk_outputs(&opening);
    vec_deinit(&opening.leaders);
    vec_deinit(&opening.side_bands);
    return error;
}

void sampler_give_account(const struct sampler *sampler, const struct event_figures *figures,
                          const struct source_sink *sink)
{
    struct event_account account = {0};
    for (const struct event_figures *part = figures; part < figures + sampler->time_events;
         part++) {
        account.count += part->count;
        account.ran += part->counted_time;
        account.unripe += part->unripe_time;
        account.missed += part->due - MIN(part->due, part->ran);
    }
    if (sampler->follows_tasks)
        sink->account(sink->records.context, &account);
}

void sampler_close(struct sampler *sampler)
{
    task_filter_deinit(&sampler->filter);
    event_set_deinit(&sampler->open);
    kernel_walker_destroy(TAKE(sampler->walker));
    ring_set_close(&sampler->rings);
}
