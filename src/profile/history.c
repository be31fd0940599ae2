#include "profile/history.h"

#include "base/clock.h"
#include "event/hybrid/parts.h"
#include "event/interpreted.h"
#include "event/roles.h"

#define POLLED_BLUR (5 * MILLISECOND) /* a usual tick of the ptrace sampler, and a little */

void history_deinit(struct history *history)
{
    vec_each (life, &history->lives) {
        vec_deinit(&life->segments);
        vec_deinit(&life->samples);
    }
    table_deinit(&history->lives);
    vec_deinit(&history->samples);
    table_deinit(&history->variables);
}

u32 history_find_life(const struct history *history, i32 tid)
{
    const struct life *life = table_find(&history->lives, tid);
    return life ? table_id(&history->lives, life) : NO_LIFE;
}

size_t history_count_samples(const struct history *history, const struct life *life, u64 time)
{
    size_t low = 0, high = life->samples.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (history->samples.items[life->samples.items[middle]].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Each look stops a thread for a moment, which is no wait of its own. */
const struct life_segment *history_next_wait(const struct history *history, const struct life *life,
                                             size_t index, int step)
{
    for (size_t i = index + (size_t)step; i < life->segments.count; i += (size_t)step)
        if (life->segments.items[i].state == STATE_BLOCKED &&
            life->segments.items[i].time > history->blur)
            return &life->segments.items[i];
    return NULL;
}

u64 history_object(const struct history *history, const struct history_sample *sample)
{
    if (!sample->address)
        return 0;
    u64 owner =
        sample->address >= NAMED_LOCKS_START ? 0 : (u32)history->lives.items[sample->life].pid;
    return hash_mix(hash_mix(1, owner), sample->address) | 1;
}

static struct life *life_of(struct history *history, i32 pid, i32 tid)
{
    bool is_new;
    struct life *life = table_add(&history->lives, tid, &is_new);
    life->pid = pid;
    life->creator = is_new ? NO_LIFE : life->creator;
    return life;
}

const char *history_name_life(struct history *history, const struct thread *thread)
{
    struct life *life = life_of(history, thread->process->pid, thread->tid);
    life->comm = thread->comm;
    return life->command = thread->process->cmdline ? thread->process->cmdline : thread->comm;
}

static void add_segments(struct life *life, const struct interval_list *list, u32 sample, u8 state)
{
    vec_each (interval, list)
        if (interval->time)
            vec_push(&life->segments,
                     (struct life_segment){.start = interval->start,
                                           .end = interval->end,
                                           .time = interval->time,
                                           .sample = sample,
                                           .ending = interval->ending,
                                           .turns = (u16)MIN(interval->turns, UINT16_MAX),
                                           .is_borrowed = interval->is_inferred,
                                           .state = state});
}

static void add_birth(struct history *history, const struct record *fork)
{
    const struct life *parent = life_of(history, fork->task.parent_pid, fork->task.parent_tid);
    u32 creator = table_id(&history->lives, parent);
    i32 parent_pid = fork->pid == parent->pid ? parent->parent_pid : parent->pid;
    struct life *life = life_of(history, fork->pid, fork->tid);
    life->creator = creator;
    life->parent_pid = parent_pid;
    life->birth = fork->time;
    life->exit = 0;
}

void history_add_record(struct history *history, const struct record *record)
{
    if (record->type == RECORD_INTERVALS) {
        if (record->intervals.count && !record->intervals.items[0].turns)
            history->blur = POLLED_BLUR;
        add_segments(life_of(history, record->pid, record->tid), &record->intervals, NO_SAMPLE,
                     STATE_RUNNING);
    } else if (record->type == PERF_RECORD_FORK && record->time &&
               record->tid != record->task.parent_tid) {
        add_birth(history, record);
    } else if (record->type == PERF_RECORD_EXIT) {
        struct life *life = life_of(history, record->pid, record->tid);
        life->exit = record->time;
        if (!life->parent_pid && record->task.parent_pid != record->pid)
            life->parent_pid = record->task.parent_pid;
    }
}

/* The first that does, on every kind of core. */
static bool measures_running(const struct evlist *events, u32 event)
{
    for (u32 i = 0; i < events->events.count; i++) {
        enum role role = event_role(&events->events.items[i]);
        if (role == ROLE_CLOCK || role == ROLE_CYCLES)
            return evlist_whole_of(events, event) == i;
    }
    return false;
}

/* The address of the innermost interpreted frame, or 0. */
static u64 find_interpreted(const struct record *record)
{
    for (size_t i = 0; i < record->sample.callchain.count; i++)
        if (interpreted_language(words_at(record->sample.callchain, i)))
            return words_at(record->sample.callchain, i);
    return 0;
}

static bool has_script_frame(const struct record *record)
{
    for (size_t i = 0; i < record->sample.callchain.count; i++) {
        u64 address = words_at(record->sample.callchain, i);
        if (interpreted_language(address) && !interpreted_mark(address))
            return true;
    }
    return false;
}

struct history_sample *history_add_sample(struct history *history, const struct evlist *events,
                                          const struct record *record)
{
    const struct event *event = &events->events.items[record->event];
    const struct interval_list *intervals = record->sample.intervals;
    u32 id = (u32)history->samples.count;
    vec_push(&history->samples, (struct history_sample){.time = record->time, .life = NO_LIFE});
    struct history_sample *sample = vec_last(&history->samples);
    bool is_wait = event_is_waiting(event);
    if (!is_wait && !measures_running(events, record->event))
        return sample;
    struct life *life = life_of(history, record->pid, record->tid);
    u64 interpreted = find_interpreted(record);
    life->language = interpreted ? interpreted_language(interpreted) : life->language;
    life->runs_scripts = life->runs_scripts || (interpreted && has_script_frame(record));
    sample->life = table_id(&history->lives, life);
    sample->worth = is_wait || event_counts_time(&event->attr) ? record->sample.period : 0;
    if (!is_wait) {
        vec_push(&life->samples, id);
        return sample;
    }
    struct wait_label label = wait_label_of_code(wait_code_at(record->sample.ip));
    sample->code = wait_label_code(label);
    sample->address = interpreted_mark(interpreted) == MARK_LOCK ? INTERPRETER_LOCK_ADDRESS
                                                                 : record->sample.address;
    if (!intervals) /* another recorder's */
        return sample;
    sample->medium = intervals->cause.medium;
    add_segments(life, intervals, id, label.state == STATE_RUNNABLE ? label.state : STATE_BLOCKED);
    return sample;
}

static int compare_segments(const void *left, const void *right)
{
    const struct life_segment *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->state, b->state);
}

/* Those that overlap all get the span of them all. */
static void put_in_order(struct life *life)
{
    struct life_segment *all = life->segments.items;
    vec_sort(&life->segments, compare_segments);
    for (size_t first = 0, next; first < life->segments.count; first = next) {
        u64 end = all[first].end;
        for (next = first + 1; next < life->segments.count && all[next].start < end; next++)
            end = MAX(end, all[next].end);
        for (size_t i = first; i < next; i++) {
            all[i].start = all[first].start;
            all[i].end = end;
            life->ran += all[i].state == STATE_RUNNING ? all[i].time : 0;
        }
    }
}

/* A vote in one pass, which finds any that has over half. */
static void choose_command(const struct history *history, struct life *life)
{
    size_t lead = 0;
    vec_each (number, &life->samples) {
        const char *command = history->samples.items[*number].command;
        if (command == life->comm) /* its command line was not known yet */
            continue;
        life->command = lead ? life->command : command;
        lead = command == life->command ? lead + 1 : lead - 1;
    }
}

void history_finish(struct history *history, u64 sampled_time, bool heard_wakes)
{
    u64 count = 0, ran = 0;
    history->start = UINT64_MAX;
    history->heard_wakes = heard_wakes;
    vec_each (life, &history->lives) {
        put_in_order(life);
        choose_command(history, life);
        count += life->samples.count;
        ran += life->ran;
        if (life->segments.count) {
            history->start = MIN(history->start, life->segments.items[0].start);
            history->end = MAX(history->end, vec_last(&life->segments)->end);
        }
    }
    history->start = MIN(history->start, history->end);
    vec_each (sample, &history->samples)
        if (sample->life != NO_LIFE && !sample->code && !sample->worth)
            sample->worth = MAX((sampled_time ? sampled_time : ran) / MAX(count, 1), 1);
}
