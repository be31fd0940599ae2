#include "analysis/waits/schedule.h"

#include <stdio.h>

#include "base/text.h"

/* The states in which a thread cannot run. A higher bit only marks it as preempted. */
#define NOT_RUNNABLE 0xff

struct sched_event {
    bool is_switch, is_wake_up;
    struct trace_field tid, name, next_tid, next_name, state, run_time;
};

bool schedule_start(struct schedule *schedule)
{
    bool has_switches = false;
    vec_each (event, &schedule->events->events) {
        bool is_switch = text_starts(event->name, "sched:sched_switch");
        const struct trace_formats *formats = schedule->formats;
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
    task->waker = is_new ? -1 : task->waker;
    return task;
}

static struct task_times *named_task(struct schedule *schedule, const struct sample *sample,
                                     struct trace_field tid, struct trace_field name)
{
    struct task_times *task = task_of(schedule, (i32)trace_field_number(tid, sample));
    trace_field_text(name, sample, task->name, sizeof(task->name));
    return task;
}

static void switch_in(struct schedule *schedule, struct task_times *task,
                      const struct record *record)
{
    task->last_wait = task->out_time ? record->time - task->out_time : UINT64_MAX;
    task->last_delay = task->ready_time ? record->time - task->ready_time : UINT64_MAX;
    if (task->ready_time) {
        task->delays++;
        task->delay_total += task->last_delay;
        task->longest_delay_end =
            task->last_delay >= task->longest_delay ? record->time : task->longest_delay_end;
        task->longest_delay = MAX(task->longest_delay, task->last_delay);
    }
    schedule->unseen_wake_ups += task->out_time && !task->ready_time && task->key;
    task->switches++;
    task->in_time = record->time;
    task->out_time = task->ready_time = 0;
}

static void switch_out(struct schedule *schedule, struct task_times *task,
                       const struct record *record, bool is_ready)
{
    struct turn turn = {record->time, record->cpu, task,       NULL,
                        NULL,         UINT64_MAX,  UINT64_MAX, UINT64_MAX};
    if (task->in_time) {
        turn.waker = table_find(&schedule->tasks, task->waker);
        turn.wait = task->last_wait;
        turn.delay = task->last_delay;
        turn.run = record->time - task->in_time;
        task->run_time += schedule->has_run_times ? 0 : turn.run;
    }
    if (schedule->on_turn && task->key)
        schedule->on_turn(schedule->context, &turn);
    task->in_time = 0;
    task->waker = -1;
    task->out_time = record->time;
    task->ready_time = is_ready ? record->time : 0;
}

static void wake(struct schedule *schedule, const struct sched_event *kind,
                 const struct record *record)
{
    struct task_times *woken = named_task(schedule, &record->sample, kind->tid, kind->name);
    if (woken->in_time ||
        woken->ready_time) /* it has not gone to sleep, or the news has come twice */
        return;
    woken->ready_time = record->time;
    woken->waker = record->tid;
    if (schedule->on_turn)
        schedule->on_turn(schedule->context,
                          &(struct turn){.time = record->time,
                                         .cpu = record->cpu,
                                         .task = table_find(&schedule->tasks, record->tid),
                                         .woken = woken});
}

static void add_sample(struct schedule *schedule, const struct record *record)
{
    const struct sched_event *kind = &schedule->kinds.items[record->event];
    const struct sample *sample = &record->sample;
    if (kind->is_wake_up)
        wake(schedule, kind, record);
    if (kind->run_time.size)
        named_task(schedule, sample, kind->tid, kind->name)->run_time +=
            trace_field_number(kind->run_time, sample);
    if (!kind->is_switch || schedule->has_switch_records)
        return;
    switch_out(schedule, named_task(schedule, sample, kind->tid, kind->name), record,
               !(trace_field_number(kind->state, sample) & NOT_RUNNABLE));
    switch_in(schedule, named_task(schedule, sample, kind->next_tid, kind->next_name), record);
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
    if (!schedule->has_switch_records)
        return;
    bool is_switch = record_is_switch(record) && !thread->exit_time;
    if (record->type == PERF_RECORD_EXIT
            ? task->in_time != 0
            : is_switch && (record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        switch_out(schedule, task, record,
                   is_switch && (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT));
    else if (is_switch ||
             (record_is_exec(record) && !task->in_time)) /* where a command's first turn starts */
        switch_in(schedule, task, record);
}

void schedule_deinit(struct schedule *schedule)
{
    table_deinit(&schedule->tasks);
    vec_deinit(&schedule->kinds);
}
