#include "machine/books/ledger.h"

#include "base/clock.h"

/* Past this, threads that end share a line with all others of their name. */
#define MOST_LINES 50000
#define SLICE (250 * MILLISECOND)
/* A thread that lives so long with no sample may have run for nearly a period, or hardly at all. */
#define QUIET_LIFE (100 * MILLISECOND)

/* A thread, from its start or its exec; or once they have ended, several that have one name. */
struct line {
    struct {
        const char *comm;
        u64 id;
    } key;
    i32 pid, tid;
    u64 start, end;
    u64 periods, ran, unknown;
    u64 likely_tail; /* how much it probably ran after its last sample */
};

struct totals {
    struct event_account account;
    u64 samples, periods, lost, throttled_time;
};

struct ledger {
    struct ledger_setup setup;
    struct idmap open; /* lines, by tid */
    TABLE(struct line) closed;
    struct strpool names;
    u64 start, ended_threads;
    u64 most_in_tails, most_in_quiet; /* the second is the quiet threads' part */
    u64 most_behind;                  /* that the periods have been behind the count, at a close */
    u64 samples, periods;
    struct totals accounted, booked; /* at the last account, and at the last close */
    bool has_news;
};

struct ledger *ledger_create(const struct ledger_setup *setup, u64 time)
{
    return xclone(&(struct ledger){.setup = *setup, .start = time}, sizeof(struct ledger));
}

static void clear_lines(struct ledger *ledger)
{
    size_t position = 0;
    for (struct line *line; (line = idmap_next(&ledger->open, &position));)
        free(line);
    idmap_deinit(&ledger->open);
    table_deinit(&ledger->closed);
    strpool_deinit(&ledger->names);
    *ledger = (struct ledger){.setup = ledger->setup,
                              .samples = ledger->samples,
                              .periods = ledger->periods,
                              .most_behind = ledger->most_behind,
                              .booked = ledger->accounted};
}

void ledger_destroy(struct ledger *ledger)
{
    if (ledger)
        clear_lines(ledger);
    free(ledger);
}

static struct line *open_line(struct ledger *ledger, i32 pid, i32 tid, u64 time)
{
    struct line *line = idmap_get(&ledger->open, (u32)tid);
    if (!line) {
        line = xclone(&(struct line){.pid = pid, .tid = tid, .start = time}, sizeof(*line));
        idmap_set(&ledger->open, (u32)tid, line);
    }
    return line;
}

/* NULL for a thread that is in its last moments, after its exit record. */
static struct line *line_of(struct ledger *ledger, i32 pid, i32 tid)
{
    struct line *line = idmap_get(&ledger->open, (u32)tid);
    const struct thread *thread =
        line ? NULL : idmap_get(&ledger->setup.machine->threads, (u32)tid);
    return line || (thread && thread->exit_time) ? line
                                                 : open_line(ledger, pid, tid, ledger->start);
}

static void join_line(struct line *sum, const struct line *line)
{
    sum->pid = sum->pid == line->pid ? sum->pid : -1;
    sum->tid = sum->tid == line->tid ? sum->tid : -1;
    sum->start = MIN(sum->start, line->start);
    sum->end = MAX(sum->end, line->end);
    sum->periods += line->periods;
    sum->ran += line->ran;
    sum->unknown += line->unknown;
    sum->likely_tail += line->likely_tail;
}

/* Each CPU has its own event for a thread, and each can be up to a period from its next sample. */
static void file_line(struct ledger *ledger, struct line line, u64 time)
{
    const struct ledger_setup *setup = &ledger->setup;
    const struct thread *thread = idmap_get(&setup->machine->threads, (u32)line.tid);
    line.end = MAX(time, line.start);
    u64 life = line.end - line.start, most = MIN(life, setup->period * setup->cpus);
    ledger->most_in_tails += most;
    if (!line.periods && life >= QUIET_LIFE)
        ledger->most_in_quiet += most;
    else if (!line.periods && life < setup->period)
        line.likely_tail = life;
    else
        line.likely_tail = MIN(life, setup->period / 2);
    line.key.comm = strpool_add(&ledger->names, thread && thread->is_named ? thread->comm : "");
    line.key.id = ledger->closed.count >= MOST_LINES ? 0
                  : setup->has_switches              ? (u32)line.tid
                                                     : line.end / SLICE;
    bool is_new;
    struct line *sum = table_add(&ledger->closed, line.key, &is_new);
    if (is_new)
        *sum = line;
    else
        join_line(sum, &line);
}

static void close_line(struct ledger *ledger, i32 tid, u64 time)
{
    AUTO_FREE struct line *line = idmap_get(&ledger->open, (u32)tid);
    if (!line)
        return;
    idmap_remove(&ledger->open, (u32)tid);
    file_line(ledger, *line, time);
}

static void add_sample(struct ledger *ledger, const struct record *record)
{
    struct line *line = line_of(ledger, record->pid, record->tid);
    ledger->samples++;
    ledger->periods += record->sample.period;
    if (line)
        line->periods += record->sample.period;
}

static void add_running(struct ledger *ledger, const struct record *record)
{
    struct line *line = line_of(ledger, record->pid, record->tid);
    for (size_t i = 0; line && i < record->intervals.count; i++)
        line->ran += record->intervals.items[i].time;
}

void ledger_add(struct ledger *ledger, const struct record *record)
{
    if (record->type == PERF_RECORD_SAMPLE && record->event < ledger->setup.events) {
        add_sample(ledger, record);
    } else if (record->type == RECORD_INTERVALS) {
        add_running(ledger, record);
    } else if (record->type == PERF_RECORD_EXIT) {
        ledger->ended_threads++;
        ledger->most_in_tails += ledger->setup.period; /* it may have had its parent's events */
        close_line(ledger, record->tid, record->time);
    } else if (record->time && (record->type == PERF_RECORD_FORK || record_is_exec(record))) {
        close_line(ledger, record->tid, record->time);
        open_line(ledger, record->pid, record->tid, record->time);
    }
}

void ledger_add_unknown(struct ledger *ledger, i32 pid, i32 tid, u64 time)
{
    struct line *line = line_of(ledger, pid, tid);
    if (line)
        line->unknown += time;
}

void ledger_add_account(struct ledger *ledger, const struct event_account *account,
                        const struct tally *tally)
{
    ledger->accounted = (struct totals){*account, ledger->samples, ledger->periods,
                                        tally_lost(tally), tally->throttled_time};
    ledger->has_news = true;
}

static u64 more(u64 now, u64 before)
{
    return now - MIN(now, before);
}

/*
 * A thread's progress toward a sample carries over from one window to the next. So the samples fall
 * behind and catch up by turns, and only a new low is a gap.
 */
static u64 surplus_of(const struct ledger *ledger)
{
    const struct totals *before = &ledger->booked;
    return part_of(before->account.ran,
                   ledger->most_behind - more(before->account.count, before->periods),
                   before->account.count);
}

static struct balance_facts facts_of(const struct ledger *ledger, const struct target_time *target,
                                     const struct books *books)
{
    const struct totals *now = &ledger->accounted, *before = &ledger->booked;
    struct balance_facts facts = {.counts_time = ledger->setup.counts_time,
                                  .kernel = ledger->setup.kernel,
                                  .account = {more(now->account.count, before->account.count),
                                              more(now->account.ran, before->account.ran),
                                              more(now->account.missed, before->account.missed),
                                              more(now->account.unripe, before->account.unripe)},
                                  .samples = now->samples - before->samples,
                                  .periods = now->periods - before->periods,
                                  .lost = now->lost - before->lost,
                                  .throttled_time = now->throttled_time - before->throttled_time,
                                  .most_in_tails = ledger->most_in_tails,
                                  .surplus = surplus_of(ledger),
                                  .has_privileged = books->gaps.count,
                                  .target = *target};
    vec_each (program, &books->gaps)
        facts.privileged_time += program->time;
    return facts;
}

/* A line's claim on a cause's time. `unit` is the time that one of an event's count takes. */
static double claim_of(const struct ledger *ledger, const struct line *line, enum gap_cause cause,
                       double unit)
{
    double unsampled = (double)line->ran - (double)line->periods * unit;
    if (cause == GAP_STATE) /* samples tell of the part in which it ran */
        return MAX((double)line->unknown + MIN(unsampled, 0), 0);
    if (ledger->setup.has_switches)
        return cause == GAP_OUTSIDE ? 0 : MAX(unsampled, 0);
    return cause == GAP_SHORT_THREADS ? (double)line->likely_tail : 0;
}

static double all_claims(const struct ledger *ledger, enum gap_cause cause, double unit)
{
    double sum = 0;
    vec_each (line, &ledger->closed)
        sum += claim_of(ledger, line, cause, unit);
    return sum;
}

static void add_gap(struct books *books, enum gap_cause cause, const struct line *line, u64 time)
{
    if (time)
        books_add_gap(books, (struct gap){cause, line->pid, line->tid, line->key.comm, line->start,
                                          line->end, time});
}

/* For time of which it is not known whose it is. */
static struct line line_of_all(const struct ledger *ledger, u64 time)
{
    if (!ledger->closed.count)
        return (struct line){
            .key.comm = "", .pid = -1, .tid = -1, .start = ledger->start, .end = time};
    struct line all = ledger->closed.items[0];
    vec_each (line, &ledger->closed) {
        join_line(&all, line);
        all.key.comm = all.key.comm == line->key.comm ? all.key.comm : "";
    }
    return all;
}

/* With the threads that have no line, as no record told of them. */
static struct line line_of_all_threads(const struct ledger *ledger, u64 time)
{
    struct line all = line_of_all(ledger, time);
    size_t position = 0;
    for (const struct thread *each;
         (each = idmap_next(&ledger->setup.machine->threads, &position));) {
        join_line(&all, &(struct line){.pid = each->process->pid, .tid = each->tid, .start = time});
        all.key.comm = strcmp(all.key.comm, each->comm) == 0 ? all.key.comm : "";
    }
    return all;
}

/* Quiet threads have what the others' estimates leave, and nothing says which of them. */
static u64 give_to_quiet(const struct ledger *ledger, u64 others, u64 time, struct books *books)
{
    u64 share = MIN(more(books->unsampled[GAP_SHORT_THREADS], others), ledger->most_in_quiet);
    struct line everyone = line_of_all_threads(ledger, time);
    add_gap(books, GAP_SHORT_THREADS, &everyone, share);
    return share;
}

static void share_out(const struct ledger *ledger, enum gap_cause cause, double unit, u64 time,
                      struct books *books)
{
    double all = all_claims(ledger, cause, unit);
    u64 left = books->unsampled[cause];
    if (cause == GAP_SHORT_THREADS && !ledger->setup.has_switches)
        left -= give_to_quiet(ledger, (u64)all, time, books);
    if (all <= 0) {
        struct line everyone = line_of_all(ledger, time);
        add_gap(books, cause, &everyone, left);
        return;
    }
    vec_each (line, &ledger->closed)
        add_gap(books, cause, line,
                (u64)((double)left * claim_of(ledger, line, cause, unit) / all));
}

/* /proc gives their times in ticks, and may have missed their ends. */
static void settle_privileged(struct books *books, u64 seen)
{
    u64 all = books->unsampled[GAP_PRIVILEGED];
    vec_each (program, &books->gaps)
        program->time = seen ? (u64)((double)all * (double)program->time / (double)seen)
                             : all / books->gaps.count;
}

bool ledger_can_close(const struct ledger *ledger)
{
    return ledger->has_news;
}

void ledger_close(struct ledger *ledger, const struct target_time *target, u64 time,
                  struct books *books)
{
    size_t position = 0;
    for (const struct line *line; (line = idmap_next(&ledger->open, &position));)
        file_line(ledger, *line, time);
    struct balance_facts facts = facts_of(ledger, target, books);
    /* Threads that were there before ferv, and have had no sample, are quiet and have no line. */
    facts.most_in_tails += facts.account.unripe;
    ledger->most_in_quiet += facts.account.unripe;
    books->period = ledger->setup.period;
    books->ended_threads = ledger->ended_threads;
    balance(&facts, books);
    settle_privileged(books, facts.privileged_time);
    double unit = facts.periods ? (double)books->sampled_time / (double)facts.periods : 0;
    books->unsampled[GAP_STATE] = (u64)all_claims(ledger, GAP_STATE, unit);
    for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        if (cause != GAP_PRIVILEGED && books->unsampled[cause])
            share_out(ledger, cause, unit, time, books);
    ledger->most_behind =
        MAX(ledger->most_behind, more(ledger->accounted.account.count, ledger->accounted.periods));
    clear_lines(ledger);
    ledger->start = time;
}
