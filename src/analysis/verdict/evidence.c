#include "analysis/verdict/evidence.h"

#include "analysis/verdict/book_caveats.h"
#include "base/clock.h"
#include "base/text.h"
#include "event/waiting.h"

#define ENOUGH_KERNEL_SAMPLES 20
#define UNCHARGED_ABOVE 1.1
#define ON_PATH_BELOW 0.8   /* of the CPU time */
#define ENOUGH_ON_PATH 0.05 /* seconds */
/* Of the CPU time or of the wall time. */
#define MOST_PRIVILEGED_PERCENT 25.0

struct thread_waits {
    i32 key;
    double waited[WAIT_KIND_COUNT];
};

struct gathering {
    struct evidence *evidence;
    const struct profile *profile;
    struct symbolizer *symbolizer;
    TABLE(struct thread_waits) threads;
    u32_vec locations;
    u64 in_kernel, in_faults;
    u64 periods, kernel_periods; /* of the first event's samples */
};

static void add_waits(struct gathering *gathering, const struct inquiry *inquiry)
{
    const struct history *history = inquiry->history;
    struct evidence *evidence = gathering->evidence;
    i32 first_tid = INT32_MAX;
    vec_each (sample, &history->samples) {
        if (sample->life == NO_LIFE)
            continue;
        i32 tid = history->lives.items[sample->life].key;
        first_tid = MIN(first_tid, tid);
        if (!sample->code)
            continue;
        u16 kind =
            inquiry_place(inquiry, inquiry->places.by_sample[sample - history->samples.items])
                ->key.kind;
        evidence->waited[kind] += ns_to_seconds(sample->worth);
        table_get(&gathering->threads, tid)->waited[kind] += ns_to_seconds(sample->worth);
    }
    vec_each (thread, &gathering->threads)
        for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++)
            evidence->longest[kind] = MAX(
                evidence->longest[kind], thread->waited[kind] * (thread->key == first_tid ? 2 : 1));
}

/* Running that no sample saw is the kernel's, where that was not sampled. */
static void add_charges(struct evidence *evidence, const struct inquiry *inquiry,
                        const struct recording *recording)
{
    const struct location *locations = inquiry->lineup.profile->locations.all.items;
    double in_kernel = 0, cpu = evidence->user + evidence->kernel;
    evidence->knows_causes = inquiry->kind != INQUIRY_NONE;
    evidence->has_path = inquiry->kind == INQUIRY_OF_PATH;
    evidence->locked = inquiry_lock_time(inquiry) / SECOND;
    vec_each (charge, &inquiry->charges) {
        const struct history_sample *sample =
            charge->sample == NO_SAMPLE ? NULL : &inquiry->history->samples.items[charge->sample];
        double time = charge->time / SECOND;
        if (sample && sample->code) {
            evidence->held[inquiry_place(inquiry, inquiry->places.by_sample[charge->sample])
                               ->key.kind] += time;
            continue;
        }
        evidence->held_running += time;
        if (sample ? locations[sample->location].key.cpu_mode == PERF_RECORD_MISC_KERNEL
                   : recording->events.events.items[0].attr.exclude_kernel)
            in_kernel += time;
    }
    evidence->is_partly_off_path =
        evidence->has_path && evidence->held_running < ON_PATH_BELOW * cpu;
    if (evidence->is_partly_off_path && evidence->held_running > ENOUGH_ON_PATH) {
        evidence->kernel = cpu * in_kernel / evidence->held_running;
        evidence->user = cpu - evidence->kernel;
    }
}

static void add_kernel_sample(struct gathering *gathering, const struct profile_entry *entry)
{
    const struct location *own = &gathering->profile->locations.all.items[entry->key.location];
    u64 period = entry->weight.samples ? entry->weight.period : 0;
    gathering->periods += period;
    gathering->kernel_periods += own->key.cpu_mode == PERF_RECORD_MISC_KERNEL ? period : 0;
    profile_list_locations(gathering->profile, entry->key.stack, &gathering->locations);
    vec_each (location, &gathering->locations) {
        struct location_names names = symbolizer_name(gathering->symbolizer, *location);
        const struct function *function =
            symbolizer_function(gathering->symbolizer, names_own_frame(names));
        if (!function_is_kernel(function))
            return;
        if (location == gathering->locations.items && function_has_name(function))
            gathering->in_kernel += entry->weight.samples;
        if (strstr(function->name, "page_fault") || text_equal(function->name, "do_mem_abort")) {
            gathering->in_faults += entry->weight.samples;
            return;
        }
    }
}

static void read_counts(struct evidence *evidence, const struct recording *recording)
{
    struct count_table table = {0};
    struct counts counts = recording->counts;
    counts.wall = recording->facts[FACT_WALL_TIME];
    count_table_add(&table, &recording->counted, &counts);
    const struct count_row *faults = count_table_find(&table, ROLE_FAULTS);
    evidence->faults = faults ? faults->value.mean : 0;
    findings_of_counts(&evidence->findings, &table);
    count_table_deinit(&table);
}

static void read_facts(struct evidence *evidence, const struct recording *recording)
{
    const u64 *facts = recording->facts;
    *evidence = (struct evidence){
        .wall = ns_to_seconds(facts[FACT_WALL_TIME]),
        .all_blocked = ns_to_seconds(facts[FACT_ALL_BLOCKED_TIME]),
        .user = ns_to_seconds(facts[FACT_USER_TIME]),
        .kernel = ns_to_seconds(facts[FACT_KERNEL_TIME]),
        .runnable = ns_to_seconds(facts[FACT_RUNNABLE_TIME]),
        .quota = (double)facts[FACT_QUOTA] / 1e6,
        .throttled = ns_to_seconds(facts[FACT_THROTTLED_TIME]),
        .throttled_share =
            percent_of(facts[FACT_THROTTLED_PERIODS], facts[FACT_QUOTA_PERIODS]) / 100,
        .cpus = recording->host.cpus_online,
        .knows_waits = recording_knows(recording, FACT_ALL_BLOCKED_TIME)};
}

static double sampled_kernel_share(const struct gathering *gathering, const struct books *books)
{
    return books->unsampled[GAP_KERNEL]
               ? percent_of(books->unsampled[GAP_KERNEL], books->cpu_time) / 100
               : percent_of(gathering->kernel_periods, gathering->periods) / 100;
}

/*
 * The switches and the books know of all the CPU time. The process's clock lacks children that
 * nobody has waited for, and where that is most of it, it does not tell the kernel's share.
 */
static void settle_cpu_time(const struct gathering *gathering, const struct recording *recording)
{
    struct evidence *evidence = gathering->evidence;
    double charged = evidence->user + evidence->kernel,
           booked = ns_to_seconds(recording->books.cpu_time),
           ran = evidence->knows_waits ? ns_to_seconds(recording->facts[FACT_RUNNING_TIME])
                                       : MAX(charged, booked);
    double share = charged < booked / 2 ? sampled_kernel_share(gathering, &recording->books)
                   : charged > 0        ? evidence->kernel / charged
                                        : 0;
    evidence->shown_user = evidence->user;
    evidence->shown_kernel = evidence->kernel;
    evidence->kernel = share * ran;
    evidence->user = ran - evidence->kernel;
    if (ran > UNCHARGED_ABOVE * charged) {
        evidence->shown_user = evidence->user;
        evidence->shown_kernel = evidence->kernel;
    }
}

static const char *privileged_in_the_way(const struct recording *recording)
{
    const struct books *books = &recording->books;
    const struct gap *longest = books_longest_privileged(books);
    u64 lives = 0;
    vec_each (gap, &books->gaps)
        lives += gap->cause == GAP_PRIVILEGED ? gap->end - gap->start : 0;
    return longest && MAX(percent_of(lives, recording->facts[FACT_WALL_TIME]),
                          percent_of(books->unsampled[GAP_PRIVILEGED], books->cpu_time)) >
                          MOST_PRIVILEGED_PERCENT
               ? longest->comm
               : NULL;
}

bool evidence_gather(struct evidence *evidence, struct inquiry *inquiry,
                     const struct recording *recording)
{
    const struct profile *profile = inquiry->lineup.profile;
    struct gathering gathering = {
        .evidence = evidence, .profile = profile, .symbolizer = inquiry->lineup.symbolizer};
    read_facts(evidence, recording);
    read_counts(evidence, recording);
    evidence->privileged = privileged_in_the_way(recording);
    vec_each (entry, &profile->entries)
        if (!profile->contexts.items[entry->key.context].key.event &&
            !event_is_waiting(recording->events.events.items))
            add_kernel_sample(&gathering, entry);
    add_waits(&gathering, inquiry);
    settle_cpu_time(&gathering, recording);
    add_charges(evidence, inquiry, recording);
    evidence->fault_share = gathering.in_kernel >= ENOUGH_KERNEL_SAMPLES
                                ? (double)gathering.in_faults / (double)gathering.in_kernel
                                : -1;
    table_deinit(&gathering.threads);
    vec_deinit(&gathering.locations);
    return recording_knows(recording, FACT_USER_TIME) && evidence->wall > 0;
}
