#include "capture/perf/sizing.h"

#include "base/clock.h"

#define RING_WITH_STACKS (8 * MIB)
#define RING_PLAIN MIB
#define RING_ON_MANY_CPUS (512 * KIB)
#define SPARE_RING (128 * KIB)
#define SMALLEST_RING (32 * KIB)
#define RATE_FOR_USUAL_RING 2000
#define ALL_RINGS_OF_FEW_THREADS (32 * MIB)
#define ALL_RINGS (64 * MIB)

#define ALL_SWITCH_STACK_RINGS (24 * MIB)
#define SMALLEST_SWITCH_STACK_RING (2 * MIB)
#define SHARED_SWITCH_STACK_SIZE (16 * KIB)

#define LARGEST_SIDE_BAND_RING (256 * KIB)
#define LARGEST_SWITCH_RING MIB
#define SMALLEST_SIDE_RING (16 * KIB)
#define ALL_SIDE_RINGS (16 * MIB) /* of one kind */

/* The kernel sets the whole size of a copy aside for each sample, however little it fills. */
#define SMALLEST_STACK_SIZE (8 * KIB)
#define CRAMPED_STACK_SIZE (16 * KIB)
#define PLAIN_SAMPLE_SIZE 256
#define FEWEST_SAMPLES_IN_RING 8
#define MOST_SAMPLES_IN_RING 32
#define SPAN_WANTED (16 * MILLISECOND)
#define SPAN_WITH_IDLE_CPUS (8 * MILLISECOND)
#define RATE_OF_PERIODS 1000

/* About what one core keeps up with, for the deep stacks of real programs. */
#define MOST_SAMPLES_WITH_STACKS 64000
#define MOST_PLAIN_SAMPLES 256000
#define LOWEST_USUAL_FREQUENCY 99

#define BACKLOG_A_CPU (2 * MIB)
#define SMALLEST_BACKLOG (16 * MIB)
#define LARGEST_BACKLOG (64 * MIB)
/* Their samples come in bursts, and most at the start, while ferv reads the program's tables. */
#define BACKLOG_WITH_SWITCHES (128 * MIB)

/* A new thread pays for each event that it inherits, on each CPU. */
#define FEW_CPUS 8
#define FEW_EVENTS 1024
#define FEWEST_PAGES_WITH_DOORBELL 32
/* Opening so many takes seconds, and each takes about 2 KiB of the kernel's memory. */
#define MANY_EVENTS (256 * KIB)
#define MEMORY_FOR_EACH_EVENT (32 * KIB)

static u64 clamp(u64 value, u64 least, u64 most)
{
    return MIN(MAX(value, least), most);
}

static u64 power_of_two_up_to(u64 value)
{
    return BIT(63 - __builtin_clzll(value | 1));
}

static u64 events_on_threads(const struct sizing_facts *facts)
{
    return (facts->threads * facts->events + facts->siblings) * facts->cpus;
}

static enum approach choose_approach(const struct sizing_facts *facts)
{
    u64 events = events_on_threads(facts), affordable = facts->memory / MEMORY_FOR_EACH_EVENT;
    if (facts->may_take_cpus && events > MIN(MANY_EVENTS, affordable))
        return APPROACH_CPUS;
    return events > affordable ? APPROACH_NONE : APPROACH_TASKS;
}

/* The most CPUs that the target is known to be able to keep busy; 0 for a command. */
static u64 known_load(const struct sizing_facts *facts)
{
    return facts->is_cpu_wide ? facts->sampled_cpus : MIN(facts->threads, facts->usable_cpus);
}

static void choose_rate(const struct sizing_facts *facts, struct sizing *sizing)
{
    sizing->frequency = facts->frequency;
    if (!facts->is_usual_frequency)
        return;
    sizing->most_samples = facts->copies_stacks ? MOST_SAMPLES_WITH_STACKS : MOST_PLAIN_SAMPLES;
    u64 most = sizing->most_samples * (facts->walks_in_kernel ? WALKS_FOR_A_COPY : 1);
    while (sizing->frequency * facts->timed_events * known_load(facts) > most &&
           sizing->frequency / 2 >= LOWEST_USUAL_FREQUENCY)
        sizing->frequency /= 2;
}

static bool has_many_events(const struct sizing_facts *facts)
{
    return !facts->is_cpu_wide && (facts->cpus > FEW_CPUS || events_on_threads(facts) > FEW_EVENTS);
}

static bool wants_doorbell(const struct sizing_facts *facts, const struct sampling *sampling)
{
    return !sampling->is_agent && !has_many_events(facts) &&
           facts->locked_memory / facts->cpus >= FEWEST_PAGES_WITH_DOORBELL * facts->page_size &&
           (u64)facts->cpus * (facts->events + RING_KINDS) <= facts->descriptors / 4;
}

static u64 wanted_ring(const struct sizing_facts *facts, const struct sampling *sampling,
                       u64 frequency)
{
    u64 size = facts->copies_stacks ? RING_WITH_STACKS : RING_PLAIN;
    u64 all = known_load(facts)
                  ? clamp(known_load(facts) * size, ALL_RINGS_OF_FEW_THREADS, ALL_RINGS)
                  : ALL_RINGS;
    u64 least = RING_ON_MANY_CPUS;
    /* An agent's rings are held for ever, and at its rate few of its samples are copies. */
    if (sampling->is_agent && facts->walks_in_kernel && frequency &&
        frequency <= LOWEST_USUAL_FREQUENCY) {
        size /= 4;
        all /= 4;
    }
    for (u64 rate = RATE_FOR_USUAL_RING;
         facts->copies_stacks && rate < frequency && size < ALL_RINGS; rate *= 2) {
        size *= 2;
        least = MIN(least * 2, RING_WITH_STACKS / 4);
    }
    return clamp(power_of_two_up_to(all / MAX(facts->usable_cpus, 1)), least, size);
}

u64 sizing_lockable(u32 cpus, u64 shared_a_cpu, u64 own)
{
    bool serves_another = own >= (u64)cpus * 2 * SMALLEST_RING;
    return own + cpus * (serves_another ? shared_a_cpu : shared_a_cpu / 4 * 3);
}

u64 sizing_locked_memory(const struct sizing_facts *facts, const struct sizing *sizing)
{
    u64 page = facts->page_size; /* each ring has one more, for its positions */
    u64 total = facts->usable_cpus * (sizing->rings[RING_SAMPLES] + page) +
                (facts->sampled_cpus - facts->usable_cpus) * (sizing->spare_ring + page);
    for (enum ring_kind kind = RING_SAMPLES + 1; kind < RING_KINDS; kind++)
        total += sizing->rings[kind] ? facts->cpus * (sizing->rings[kind] + page) : 0;
    return total;
}

static bool fits(const struct sizing_facts *facts, const struct sizing *sizing)
{
    return sizing_locked_memory(facts, sizing) <= facts->locked_memory;
}

/* The other rings get the least that suits one of samples of this size. */
static void set_rings(const struct sizing_facts *facts, struct sizing *sizing, u64 size)
{
    u64 side = MAX(clamp(size / 32, SMALLEST_SIDE_RING, LARGEST_SIDE_BAND_RING), facts->page_size);
    sizing->rings[RING_SAMPLES] = size;
    sizing->spare_ring = MIN(size, MAX(SPARE_RING, facts->page_size));
    sizing->rings[RING_SIDE_BAND] = side;
    sizing->rings[RING_SWITCHES] = facts->has_switches ? side : 0;
    sizing->rings[RING_PROBES] = facts->has_probes ? MAX(size / 2, side) : 0;
}

static bool grow(const struct sizing_facts *facts, struct sizing *sizing, enum ring_kind kind,
                 u64 largest)
{
    struct sizing larger = *sizing;
    larger.rings[kind] *= 2;
    if (!larger.rings[kind] || !fits(facts, &larger) ||
        larger.rings[kind] > MIN(largest, ALL_SIDE_RINGS / facts->cpus) ||
        larger.rings[kind] > sizing->rings[RING_SAMPLES] / 4)
        return false;
    *sizing = larger;
    return true;
}

static bool fit_rings(const struct sizing_facts *facts, struct sizing *sizing, u64 size)
{
    u64 smallest = MAX(SMALLEST_RING, facts->page_size);
    for (set_rings(facts, sizing, size); !fits(facts, sizing); set_rings(facts, sizing, size /= 2))
        if (size <= smallest)
            return false;
    for (bool has_grown = true; has_grown;) {
        has_grown = grow(facts, sizing, RING_SIDE_BAND, LARGEST_SIDE_BAND_RING);
        has_grown |= grow(facts, sizing, RING_SWITCHES, LARGEST_SWITCH_RING);
    }
    return true;
}

/* Where CPUs are left idle, nothing keeps the drain waiting, and a ring need not last as long. */
static u32 stack_size_for(const struct sizing_facts *facts, const struct sampling *sampling,
                          u64 ring, u64 rate)
{
    bool has_idle_cpus = facts->threads && facts->threads * 2 <= facts->usable_cpus;
    u64 span = has_idle_cpus ? SPAN_WITH_IDLE_CPUS : SPAN_WANTED;
    u64 samples =
        clamp((span * rate + SECOND - 1) / SECOND, FEWEST_SAMPLES_IN_RING, MOST_SAMPLES_IN_RING);
    u64 size = sampling->stack_size ? MIN(sampling->stack_size, ring / 4)
                                    : MAX(ring / samples, SMALLEST_STACK_SIZE);
    return (u32)MIN(ALIGN_UP(size, sizeof(u64)), USER_STACK_MAX_SIZE);
}

/*
 * Switches come in bursts, whose copies would crowd other samples out of a shared ring unless they
 * were small. In a ring of their own they can have the full size, and what overflows is not missed.
 */
static void fit_switch_stacks(const struct sizing_facts *facts, struct sizing *sizing)
{
    struct sizing apart = *sizing;
    apart.rings[RING_SWITCH_STACKS] =
        MIN(sizing->rings[RING_SAMPLES], power_of_two_up_to(ALL_SWITCH_STACK_RINGS / facts->cpus));
    apart.switch_stack_size = sizing->stack_size;
    sizing->switch_stack_size = MIN(sizing->stack_size, SHARED_SWITCH_STACK_SIZE);
    if (facts->samples_switches && facts->sampled_cpus == facts->cpus &&
        apart.rings[RING_SWITCH_STACKS] >= SMALLEST_SWITCH_STACK_RING && fits(facts, &apart))
        *sizing = apart;
}

static bool is_too_small(const struct sizing *sizing, const struct sampling *sampling)
{
    u64 ring = sizing->rings[RING_SAMPLES];
    return !sizing->stack_size    ? ring < RING_PLAIN / 8
           : sampling->stack_size ? ring < (u64)sampling->stack_size * FEWEST_SAMPLES_IN_RING
                                  : sizing->stack_size < CRAMPED_STACK_SIZE;
}

bool sizing_decide(const struct sizing_facts *facts, const struct sampling *sampling,
                   struct sizing *sizing)
{
    *sizing = (struct sizing){
        .approach = choose_approach(facts),
        .has_many_events = has_many_events(facts),
        .rings[RING_DOORBELL] = wants_doorbell(facts, sampling) ? facts->page_size : 0,
        .backlog = clamp(facts->usable_cpus * BACKLOG_A_CPU, SMALLEST_BACKLOG, LARGEST_BACKLOG)};
    if (facts->samples_switches)
        sizing->backlog = BACKLOG_WITH_SWITCHES;
    choose_rate(facts, sizing);
    u64 wanted =
        sampling->ring_size ? sampling->ring_size : wanted_ring(facts, sampling, sizing->frequency);
    if (!fit_rings(facts, sizing, MAX(wanted, facts->page_size)))
        return false;

    u64 ring = sizing->rings[RING_SAMPLES];
    u64 rate = sizing->frequency ? sizing->frequency : RATE_OF_PERIODS;
    sizing->stack_size = facts->copies_stacks ? stack_size_for(facts, sampling, ring, rate) : 0;
    sizing->span = ring / (sizing->stack_size + PLAIN_SAMPLE_SIZE) * SECOND / rate;
    sizing->is_cramped = ring < wanted && (sampling->ring_size || is_too_small(sizing, sampling));
    fit_switch_stacks(facts, sizing);
    return true;
}
