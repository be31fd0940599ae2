#include "capture/process/exec_watch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/process/proc.h"

#define LOOK_INTERVAL (50 * MILLISECOND)

void exec_watch_expect(struct exec_watch *watch, i32 pid, const char *path, u64 time)
{
    struct watched_program program = {.pid = pid, .start = time, .end = time};
    snprintf(program.comm, sizeof(program.comm), "%s", path_base(path));
    vec_push(&watch->programs, program);
    watch->next_look = time + LOOK_INTERVAL;
}

static void look_at(struct watched_program *program, u64 now)
{
    struct proc_times times;
    bool is_there = proc_read_times(program->pid, false, &times) &&
                    (!program->birth || program->birth == times.start);
    program->end = MAX(program->start, now);
    program->has_ended = !is_there || times.has_ended;
    if (!is_there)
        return;
    program->birth = times.start;
    program->time = times.user + times.kernel;
    memcpy(program->comm, times.comm, sizeof(program->comm));
}

static void check_exit(struct exec_watch *watch, const struct record *exit)
{
    struct proc_times times;
    vec_each (known, &watch->programs)
        if (known->pid == exit->pid && !known->has_ended)
            return;
    if ((kill(exit->pid, 0) != 0 && errno == ESRCH) || !proc_read_times(exit->pid, false, &times) ||
        times.is_exiting)
        return;
    u64 now = clock_now(), age = now - MIN(now, exit->time);
    if (times.start + age > clock_read(CLOCK_BOOTTIME)) /* another process has its number */
        return;
    /* What it has used since the exec is at most the time that has passed. */
    u64 used = times.user + times.kernel;
    struct watched_program program = {
        .pid = exit->pid, .start = exit->time, .first_time = used - MIN(used, age)};
    look_at(&program, now);
    vec_push(&watch->programs, program);
}

/* A first thread also has an exit record where another of its process execs. */
static void clear_of_suspicion(struct exec_watch *watch, i32 pid)
{
    size_t kept = 0;
    vec_each (program, &watch->programs)
        if (program->pid != pid)
            watch->programs.items[kept++] = *program;
    watch->programs.count = kept;
}

void exec_watch_add(struct exec_watch *watch, const struct record *record)
{
    if (record->type == PERF_RECORD_EXIT && record->pid == record->tid && record->pid > 0)
        check_exit(watch, record);
    else if (record_is_exec(record))
        clear_of_suspicion(watch, record->pid);
}

void exec_watch_work(struct exec_watch *watch, u64 now)
{
    if (now < watch->next_look)
        return;
    watch->next_look = now + LOOK_INTERVAL;
    vec_each (program, &watch->programs)
        if (!program->has_ended)
            look_at(program, now);
}

void exec_watch_report(struct exec_watch *watch, u64 now, struct books *books)
{
    size_t kept = 0;
    vec_each (program, &watch->programs) {
        if (!program->has_ended)
            look_at(program, now);
        books_add_gap(books, (struct gap){GAP_PRIVILEGED, program->pid, program->pid, program->comm,
                                          program->start, program->end,
                                          program->time - MIN(program->time, program->first_time)});
        program->start = program->end;
        program->first_time = program->time;
        if (!program->has_ended)
            watch->programs.items[kept++] = *program;
    }
    watch->programs.count = kept;
}

void exec_watch_deinit(struct exec_watch *watch)
{
    vec_deinit(&watch->programs);
}
