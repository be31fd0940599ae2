#include "analysis/verdict/book_caveats.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/printable.h"
#include "event/waiting.h"
#include "machine/books/balance.h"

#define PRIVILEGED_PROGRAM                                                                         \
    "a program that is setuid or setgid, has file capabilities or cannot be read"
#define LEAST_UNCOUNTED (20 * MILLISECOND)
#define LEAST_BETWEEN_TICKS_PERCENT 5.0
#define LEAST_COUNTED_PERCENT 70.0

struct command_time {
    const char *key;
    u64 time;
};

/* The name of the threads that have over half of a cause's time, or NULL. */
static const char *chief_command(const struct books *books, enum gap_cause cause)
{
    TABLE(struct command_time) commands = {0};
    const char *chief = NULL;
    vec_each (gap, &books->gaps) {
        if (gap->cause != cause || !*gap->comm)
            continue;
        struct command_time *command = table_get(&commands, gap->comm);
        command->time += gap->time;
        chief = command->time > books->unsampled[cause] / 2 ? command->key : chief;
    }
    table_deinit(&commands);
    return chief;
}

static void put_short_threads(buffer *text, const struct books *books)
{
    const char *chief = chief_command(books, GAP_SHORT_THREADS);
    buffer_text(text, "had no sample");
    if (chief)
        buffer_printf(text, ", most of it in '%s'", chief);
    buffer_printf(text, ". A thread is sampled only after each %.3g ms that it runs on one CPU",
                  (double)books->period / (double)MILLISECOND);
    if (books->ended_threads > 1)
        buffer_printf(text, ", and %s threads or processes came and went",
                      printable_count(books->ended_threads).text);
    buffer_text(text, ". Raise the rate with -F, or sample whole CPUs with -a, as root.");
}

static void put_cause(buffer *text, const struct books *books, enum gap_cause cause)
{
    static const char *const endings[GAP_CAUSE_COUNT] = {
        [GAP_UNKNOWN] = "had no sample, though the event ran. ferv has no record of why; a virtual "
                        "machine that is held up loses its timer's ticks so.",
        [GAP_KERNEL] = "was in the kernel, which was not sampled. Seeing it takes "
                       "kernel.perf_event_paranoid=1 or sudo.",
        [GAP_OUTSIDE] = "was in the kernel while it switched threads or ended processes, when a "
                        "program's events are off. Sample whole CPUs to see it: -a, as root.",
        [GAP_LOST] = "belongs to the samples that were lost.",
        [GAP_THROTTLED] = "passed while sampling was throttled.",
        [GAP_NO_COUNTER] = "passed while the event had no counter.",
    };
    if (cause == GAP_SHORT_THREADS)
        put_short_threads(text, books);
    else
        buffer_text(text, endings[cause]);
}

const struct gap *books_longest_privileged(const struct books *books)
{
    const struct gap *longest = NULL;
    vec_each (gap, &books->gaps)
        if (gap->cause == GAP_PRIVILEGED &&
            (!longest || gap->end - gap->start > longest->end - longest->start))
            longest = gap;
    return longest;
}

static void add_privileged(string_vec *caveats, const struct books *books)
{
    const struct gap *longest = books_longest_privileged(books);
    if (longest)
        vec_push(
            caveats,
            xasprintf("the kernel stopped measuring at the exec of '%s', as it does "
                      "for " PRIVILEGED_PROGRAM
                      ". %s of CPU time went unseen. As root, attach to it with -p, or use -a.",
                      longest->comm, printable_duration(books->unsampled[GAP_PRIVILEGED]).text));
}

void caveats_of_books(string_vec *caveats, const struct books *books, bool has_rows)
{
    add_privileged(caveats, books);
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++) {
        struct short_text time = printable_duration(books->unsampled[cause]);
        buffer text = {0};
        if (cause == GAP_PRIVILEGED || !balance_warns(books, cause))
            continue;
        if (cause == GAP_STATE) {
            buffer_printf(&text, "for %s, it is not known whether threads ran or waited.",
                          time.text);
        } else {
            buffer_printf(&text, "%.0f%% of the CPU time ",
                          percent_of(books->unsampled[cause], books->cpu_time));
            put_cause(&text, books, cause);
        }
        if (has_rows)
            buffer_printf(&text, " It is the row %s.", gap_label(cause));
        vec_push(caveats, buffer_as_text(&text));
    }
}

void caveats_of_ticks(string_vec *caveats, const struct profile *profile)
{
    struct wait_label label = {.state = STATE_RUNNING};
    u32 code = wait_label_code(label);
    u64 all = 0, between = 0;
    vec_each (entry, &profile->entries) {
        const struct module *module = profile->locations.all.items[entry->key.location].module;
        if (profile->contexts.items[entry->key.context].key.event)
            continue;
        all += entry->weight.period;
        between += module && module->wait_code == code ? entry->weight.period : 0;
    }
    AUTO_FREE char *name = wait_label_name(label);
    if (between >= LEAST_UNCOUNTED && percent_of(between, all) >= LEAST_BETWEEN_TICKS_PERCENT)
        vec_push(caveats,
                 xasprintf("%.0f%% of the CPU time had no sample, as its threads were not running "
                           "at a tick of the ptrace sampler. Raise the rate with -F. It is "
                           "the row %s.",
                           percent_of(between, all), name));
}

void caveats_of_counts(string_vec *caveats, const struct evlist *events,
                       const struct counts *counts)
{
    u64 whole = counts->user + counts->kernel, followed = 0;
    bool is_counted = false;
    for (size_t i = 0; i < events->events.count; i++) {
        if (events->events.items[i].source != SOURCE_KERNEL || events->events.items[i].tool ||
            events->events.items[i].is_uncore)
            continue;
        is_counted |= counts_at(counts, i, 0)->state == COUNT_READ;
        followed = MAX(followed, counts_at(counts, i, 0)->enabled);
    }
    if (is_counted && counts->has_cpu_time && whole > followed + LEAST_UNCOUNTED &&
        percent_of(followed, whole) < LEAST_COUNTED_PERCENT)
        vec_push(
            caveats,
            xasprintf(
                "the counts are of only %.0f%% of the CPU time. The kernel closes a "
                "process's counters when it starts to exit, and at the exec of " PRIVILEGED_PROGRAM
                ". As root, -a counts it all.",
                percent_of(followed, whole)));
}
