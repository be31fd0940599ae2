#include "capture/sampling.h"

#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "event/roles.h"

/* A stack copy about doubles the cost of a sample, so fewer are taken. */
#define FREQUENCY_WITH_STACKS 999
#define FREQUENCY_PLAIN 4000
/* A turn as long as the period is then swept in 110 to 200 samples. */
#define LEAST_OFF_BEAT 0.005
#define MOST_OFF_BEAT 0.009
#define MIN_STACK_SIZE (8 * KIB)

static void configure_rate(const struct sampling *sampling, struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    bool is_rare = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
    u64 period = sampling->period || sampling->frequency || !is_rare ? sampling->period : 1;
    /* Asking for PERIOD with a fixed one would make a software event sample every occurrence. */
    if (event->has_own_rate ? attr->freq : period == 1 && is_rare)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    if (event->has_own_rate || (attr->sample_period = period))
        return;
    attr->freq = 1;
    attr->sample_freq = sampling->frequency         ? sampling->frequency
                        : sampling->usual_frequency ? sampling->usual_frequency
                        : sampling->stacks          ? FREQUENCY_WITH_STACKS
                                                    : FREQUENCY_PLAIN;
    attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void configure_stacks(const struct sampling *sampling, u64 registers,
                             struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel = attr->exclude_kernel || sampling->user_frames_only;
    if (sampling->kernel_frames_only) {
        attr->exclude_callchain_user = 1;
    } else if (sampling->stacks == STACKS_FRAME_POINTER) {
        attr->sample_max_stack = sampling->most_frames;
    } else if (sampling->stacks == STACKS_UNWOUND) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = registers;
        attr->sample_stack_user = MIN_STACK_SIZE;
    } else if (sampling->stacks == STACKS_LBR) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
    }
}

static void configure_privilege(const struct sampling *sampling, struct perf_event_attr *attr)
{
    if (!sampling->user_only && !sampling->kernel_only)
        return;
    attr->exclude_kernel = sampling->user_only;
    attr->exclude_user = sampling->kernel_only;
}

static void configure_extras(const struct sampling *sampling, struct perf_event_attr *attr)
{
    attr->sample_type |= sampling->more_fields;
    attr->sample_type |= sampling->interrupt_registers ? PERF_SAMPLE_REGS_INTR : 0;
    attr->sample_type |= sampling->user_registers ? PERF_SAMPLE_REGS_USER : 0;
    attr->sample_regs_intr = sampling->interrupt_registers;
    attr->sample_regs_user |= sampling->user_registers;
    attr->inherit_stat = sampling->with_thread_counts;
    if (sampling->with_thread_counts)
        attr->read_format =
            PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
    if (sampling->takes_no_samples)
        attr->sample_period = attr->freq = attr->precise_ip = 0;
}

void sampling_configure(const struct sampling *sampling, u64 registers, struct event *event)
{
    struct perf_event_attr *attr = &event->attr;
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                        PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr->sample_id_all = 1;
    attr->disabled = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    configure_rate(sampling, event);
    configure_privilege(sampling, attr);
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    if (sampling->stacks && !event->own_stacks)
        configure_stacks(sampling, registers, attr);
    if (event->own_stacks == OWN_STACKS_KERNEL) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_user = 1;
    }
    if (sampling->with_addresses)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (sampling->with_weights)
        attr->sample_type |= PERF_SAMPLE_WEIGHT;
    if (sampling->branch_filter) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = sampling->branch_filter;
    }
    configure_extras(sampling, attr);
}

void sampling_configure_made_up(const struct sampling *sampling, struct event *event)
{
    sampling_configure(
        &(struct sampling){.frequency = sampling->frequency,
                           .period = !sampling->frequency,
                           .stacks = sampling->stacks ? STACKS_FRAME_POINTER : STACKS_NONE},
        0, event);
    event->attr.sample_type =
        (event->attr.sample_type & ~(u64)PERF_SAMPLE_CPU) | PERF_SAMPLE_PERIOD;
}

void sampling_configure_groups(struct evlist *events)
{
    for (u32 i = 0; i < events->events.count; i++) {
        struct event *event = &events->events.items[i],
                     *leader = &events->events.items[evlist_leader(events, i)];
        if (event != leader)
            event->attr.pinned = event->attr.exclusive = 0;
        if (!leader->reads_group)
            continue;
        event->attr.sample_type = leader->attr.sample_type | PERF_SAMPLE_READ;
        event->attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
        event->attr.inherit_stat = 0;
        if (event != leader)
            event->attr.sample_period = event->attr.freq = event->attr.precise_ip = 0;
    }
}

u32 sampling_count_time_events(const struct evlist *events)
{
    const struct event *all = events->events.items;
    enum role role = event_role(all);
    u32 count = 1;
    if ((role != ROLE_CLOCK && role != ROLE_CYCLES) || all->reads_group || all->attr.exclude_user ||
        !all->attr.sample_period)
        return 0;
    while (all->cpus.count && count < events->events.count && event_role(&all[count]) == role &&
           all[count].cpus.count && !event_runs_on(all, all[count].cpus.items[0]))
        count++;
    return count;
}

u64 sampling_longest_period(const struct perf_event_attr *attr)
{
    return attr->freq ? SECOND / MAX(attr->sample_freq, 1) : attr->sample_period;
}

struct perf_event_attr sampling_off_beat(const struct perf_event_attr *attr, u32 chance)
{
    struct perf_event_attr opened = *attr;
    if (!attr->freq || !attr->sample_freq)
        return opened;
    double rate = (double)attr->sample_freq /
                  (1 + LEAST_OFF_BEAT + (MOST_OFF_BEAT - LEAST_OFF_BEAT) * chance / UINT32_MAX);
    if (event_counts_time(attr)) { /* a period is finer than whole hertz */
        opened.freq = 0;
        opened.sample_period = (u64)(SECOND / rate);
    } else {
        opened.sample_freq = (u64)llround(rate);
    }
    return opened;
}

struct perf_event_attr sampling_as_written(const struct perf_event_attr *live, bool is_first,
                                           bool is_alone)
{
    struct perf_event_attr attr = *live;
    attr.sample_type &= ~(u64)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                               (is_alone ? PERF_SAMPLE_IDENTIFIER : 0));
    if (attr.sample_type & PERF_SAMPLE_READ) /* each member gets samples of its own */
        attr.sample_type = (attr.sample_type & ~(u64)PERF_SAMPLE_READ) | PERF_SAMPLE_PERIOD;
    attr.sample_regs_user = attr.sample_stack_user = 0;
    attr.exclude_callchain_user = 0;
    attr.read_format = PERF_FORMAT_ID;
    attr.mmap_data = is_first && (attr.sample_type & PERF_SAMPLE_DATA_SRC);
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.build_id = is_first;
    return attr;
}

void sampling_keep_in_written(const struct sampling *sampling, const struct perf_event_attr *live,
                              struct perf_event_attr *written)
{
    written->sample_type |= sampling->written_fields;
    written->namespaces = written->mmap && sampling->with_namespaces;
    if (sampling->user_registers) {
        written->sample_type |= PERF_SAMPLE_REGS_USER;
        written->sample_regs_user = live->sample_regs_user;
    }
    if (live->inherit_stat) /* its READ records keep their layout */
        written->read_format = live->read_format;
}

struct perf_event_attr sampling_of_waits(const struct perf_event_attr *first)
{
    struct event event = {.attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT}};
    sampling_configure_made_up(&(struct sampling){.stacks = STACKS_FRAME_POINTER}, &event);
    event.attr.sample_type |=
        (first->sample_type & PERF_SAMPLE_CPU) | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT;
    return sampling_as_written(&event.attr, false, false);
}
