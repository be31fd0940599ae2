#include "analysis/waits/schedule.h"

#include <stdio.h>

#include "base/text.h"

/* The states in which a thread cannot run. A higher bit only marks it as preempted. */
#define NOT_RUNNABLE 0xff

struct sched_event {
    bool is_switch, is_wake_up;
    struct trace_field tid, name, next_tid, next_name, state, run_time;
};

static bool read_events(struct schedule *schedule, const struct evlist *events,
                        const struct trace_formats *formats)
{
    bool has_switches = false;
    vec_each (event, &events->events) {
        bool is_switch = text_starts(event->name, "sched:sched_switch");
        struct sched_event kind = {
            is_switch,
            text_starts(event->name, "sched:sched_wakeup") ||
                text_starts(event->name, "sched:sched_waking"),
            trace_formats_field(formats, &event->attr, is_switch ? "prev_pid" : "pid"),
            trace_formats_field(formats, &event->attr, is_switch ? "prev_comm" : "comm"),
            trace_formats_field(formats, &event->attr, "next_pid"),
            trace_formats_field(formats, &event->attr, "next_comm"),
            trace_formats_field(formats, &event->attr, "prev_state"),
            trace_formats_field(formats, &event->attr, "runtime")};
        schedule->has_run_times |= kind.run_time.size != 0;
        vec_push(&schedule->kinds, kind.tid.size ? kind : (struct sched_event){0});
        has_switches |= is_switch && kind.tid.size;
        schedule->has_switch_records |= event->attr.context_switch;
    }
    return has_switches || schedule->has_switch_records;
}

static struct task_times *task_of(struct schedule *schedule, i32 tid)
{
    bool is_new;
    struct task_times *task = table_add(&schedule->tasks, tid, &is_new);
    task->waker = is_new ? NO_THREAD : task->waker;
    return task;
}

static struct task_times *named_task(struct schedule *schedule, const struct sample *sample,
                                     struct trace_field tid, struct trace_field name)
{
    struct task_times *task = task_of(schedule, (i32)trace_field_number(tid, sample));
    trace_field_text(name, sample, task->name, sizeof(task->name));
    return task;
}

static void begin_turn(struct schedule *schedule, struct task_times *task,
                       const struct interval *before)
{
    bool was_ready = before->state == STATE_RUNNABLE;
    task->last_wait = task->last_turn_end ? before->end - task->last_turn_end : UINT64_MAX;
    task->last_delay = was_ready ? before->time : UINT64_MAX;
    if (was_ready) {
        task->delays++;
        task->delay_total += before->time;
        task->longest_delay_end =
            before->time >= task->longest_delay ? before->end : task->longest_delay_end;
        task->longest_delay = MAX(task->longest_delay, before->time);
    }
    schedule->unseen_wake_ups += task->last_turn_end && !was_ready && task->key;
    task->switches++;
    task->last_turn_end = 0;
}

static void end_turn(struct schedule *schedule, struct task_times *task,
                     const struct interval *interval, i32 cpu)
{
    struct turn turn = {interval->end, cpu, task, NULL, NULL, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    if (interval->state == STATE_RUNNING) {
        turn.waker = table_find(&schedule->tasks, task->waker);
        turn.wait = task->last_wait;
        turn.delay = task->last_delay;
        turn.run = interval->time;
        task->run_time += schedule->has_run_times ? 0 : turn.run;
    }
    if (schedule->on_turn && task->key)
        schedule->on_turn(schedule->context, &turn);
    task->waker = NO_THREAD;
    task->last_turn_end = interval->end;
}

static void add_wake_up(struct schedule *schedule, struct task_times *woken,
                        const struct interval *sleep)
{
    woken->waker = sleep->ending.who;
    if (schedule->on_turn)
        schedule->on_turn(schedule->context,
                          &(struct turn){.time = sleep->end,
                                         .cpu = schedule->waking_cpu,
                                         .task = table_find(&schedule->tasks, sleep->ending.who),
                                         .woken = woken});
}

static void add_interval(void *context, struct thread_track *track, const struct interval *ended)
{
    struct schedule *schedule = context;
    struct task_times *task = task_of(schedule, track->tid);
    if (track->state == STATE_RUNNING)
        begin_turn(schedule, task, ended);
    else if (schedule->is_waking)
        add_wake_up(schedule, task, ended);
    else if (track->state != STATE_UNKNOWN || ended->state == STATE_RUNNING) /* else a late exit */
        end_turn(schedule, task, ended, track->cpu);
}

static struct thread_track *named_track(struct schedule *schedule, const struct sample *sample,
                                        struct trace_field tid, struct trace_field name)
{
    const struct task_times *task = named_task(schedule, sample, tid, name);
    return thread_tracker_get(&schedule->tracker, task->pid, task->key);
}

static void add_sample(struct schedule *schedule, const struct record *record)
{
    const struct sched_event *kind = &schedule->kinds.items[record->event];
    const struct sample *sample = &record->sample;
    struct thread_tracker *tracker = &schedule->tracker;
    if (kind->is_wake_up) {
        schedule->is_waking = true;
        schedule->waking_cpu = record->cpu;
        thread_tracker_wake(tracker, named_track(schedule, sample, kind->tid, kind->name),
                            record->time, record->tid);
        schedule->is_waking = false;
    }
    if (kind->run_time.size)
        named_task(schedule, sample, kind->tid, kind->name)->run_time +=
            trace_field_number(kind->run_time, sample);
    if (!kind->is_switch || schedule->has_switch_records)
        return;
    bool is_blocked = trace_field_number(kind->state, sample) & NOT_RUNNABLE;
    thread_tracker_switch(tracker, named_track(schedule, sample, kind->tid, kind->name),
                          is_blocked ? STATE_BLOCKED : STATE_RUNNABLE, record->time, record->cpu);
    thread_tracker_switch(tracker, named_track(schedule, sample, kind->next_tid, kind->next_name),
                          STATE_RUNNING, record->time, record->cpu);
}

void schedule_add(struct schedule *schedule, const struct thread *thread,
                  const struct record *record)
{
    struct task_times *task = task_of(schedule, record->tid);
    task->pid = record->pid;
    if (thread->is_named || !*task->name)
        snprintf(task->name, sizeof(task->name), "%s", thread->comm);
    if (record->type == PERF_RECORD_SAMPLE)
        add_sample(schedule, record);
    else if (schedule->has_switch_records && !(record_is_switch(record) && thread->exit_time))
        thread_tracker_apply(&schedule->tracker, record);
}

bool schedule_init(struct schedule *schedule, const struct recording *recording,
                   void (*on_turn)(void *context, const struct turn *turn), void *context)
{
    struct trace_formats *formats = trace_formats_create(&recording->tracing_data);
    *schedule = (struct schedule){.on_turn = on_turn, .context = context};
    thread_tracker_init(&schedule->tracker,
                        &(struct tracker_client){.track_size = sizeof(struct thread_track),
                                                 .add = add_interval,
                                                 .context = schedule});
    bool has_switches = read_events(schedule, &recording->events, formats);
    trace_formats_destroy(formats);
    return has_switches;
}

void schedule_deinit(struct schedule *schedule)
{
    thread_tracker_deinit(&schedule->tracker);
    table_deinit(&schedule->tasks);
    vec_deinit(&schedule->kinds);
}
