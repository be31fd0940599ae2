#include "analysis/waits/syscall_log.h"

#include <stdio.h>

#include "base/text.h"

static void keep_paths(struct finished_call *call, const struct syscall_event *event)
{
    for (size_t i = 0; i < SYSCALL_PATHS; i++) {
        if (call->entry.paths[i] || !event->paths[i])
            continue;
        snprintf(call->paths[i], SYSCALL_PATH_SIZE, "%s", event->paths[i]);
        call->entry.paths[i] = call->paths[i];
    }
}

static void pass_on(struct syscall_log *log, struct finished_call *call)
{
    if (call->is_open && log->on_call && call->is_shown)
        log->on_call(log->context, call);
    call->is_open = false;
}

static void forget(struct syscall_log *log, struct finished_call *call)
{
    idmap_remove(&log->pending, (u32)call->entry.tid);
    vec_deinit(&call->stack);
    free(call);
}

static void enter(struct syscall_log *log, struct finished_call *call,
                  const struct syscall_event *event)
{
    pass_on(log, call);
    if (!log->calls[event->number])
        log->calls[event->number] = syscall_by_number(log->arch, event->number);
    call->entry = *event;
    call->call = log->calls[event->number];
    call->is_open = true;
    call->is_shown =
        log->shown[event->number] &&
        trace_filter_accepts(log->filter, event->time, event->pid, event->tid, event->cpu);
    call->has_returned = false;
    memset(call->entry.paths, 0, sizeof(call->entry.paths));
    keep_paths(call, event);
    call->stack.count = 0;
    for (const char *const *name = event->stack; name && *name; name++)
        vec_push(&call->stack, *name);
    for (unsigned i = 0; log->on_call && i < SYSCALL_ARGUMENTS; i++)
        call->files[i] = syscall_argument(call->call, i, NULL) == 'F'
                             ? descriptors_name(&log->descriptors, event, (i32)event->arguments[i])
                             : NULL;
    if (call->call &&
        (text_equal(call->call->name, "exit") || text_equal(call->call->name, "exit_group"))) {
        pass_on(log, call);
        forget(log, call);
    }
}

static void add_to_total(struct syscall_log *log, const struct finished_call *call,
                         const char *comm)
{
    struct syscall_total wanted = {.key = {call->entry.tid, call->entry.number}};
    struct syscall_total *total = table_get(&log->totals, wanted.key);
    if (!total->calls++) {
        total->shortest = call->duration;
        memcpy(total->comm, comm, COMM_SIZE);
    }
    struct errno_total failure = {.key = {wanted.key, (u32) - (u64)call->result}};
    if (result_is_error(call->result))
        table_get(&log->errnos, failure.key)->count++;
    total->errors += result_is_error(call->result);
    total->total += call->duration;
    total->shortest = MIN(total->shortest, call->duration);
    total->longest = MAX(total->longest, call->duration);
    total->squares += (call->duration >> SQUARE_SHIFT) * (call->duration >> SQUARE_SHIFT);
}

static void leave(struct syscall_log *log, struct finished_call *call,
                  const struct syscall_event *event)
{
    if (!call->is_open || call->entry.number != event->number)
        return;
    call->has_returned = true;
    call->duration = event->time - call->entry.time;
    call->result = event->result;
    if (!(call->call && text_starts(call->call->name, "execve") &&
          !event->result)) /* its memory has gone */
        keep_paths(call, event);
    if (log->on_call)
        descriptors_follow(&log->descriptors, call->call, &call->entry, event->result);
    if (call->is_shown)
        add_to_total(log, call, event->comm);
    pass_on(log, call);
}

void syscall_log_add(struct syscall_log *log, const struct syscall_event *event)
{
    struct finished_call *call = idmap_get(&log->pending, (u32)event->tid);
    if (event->step == SYSCALL_FORKED) {
        descriptors_follow(&log->descriptors, NULL, event, 0);
    } else if (event->step == SYSCALL_ENTERED) {
        if (!call)
            idmap_set(&log->pending, (u32)event->tid, call = xzalloc(1, sizeof(*call)));
        enter(log, call, event);
    } else if (call) {
        leave(log, call, event);
    }
}

void syscall_log_finish(struct syscall_log *log)
{
    size_t position = 0;
    for (struct finished_call *call; (call = idmap_next(&log->pending, &position));) {
        call->stack.count = 0; /* its names went with their source */
        pass_on(log, call);
    }
}

void syscall_log_merge_threads(struct syscall_log *log, syscall_totals *totals, const char *name)
{
    TABLE(struct syscall_total) sums = {0};
    typeof(log->errnos) errnos = {0};
    vec_each (part, totals) {
        part->key.tid = 0;
        struct syscall_total *sum = table_get(&sums, part->key);
        snprintf(sum->comm, COMM_SIZE, "%s", name);
        sum->shortest = sum->calls ? MIN(sum->shortest, part->shortest) : part->shortest;
        sum->longest = MAX(sum->longest, part->longest);
        sum->calls += part->calls;
        sum->errors += part->errors;
        sum->total += part->total;
        sum->squares += part->squares;
    }
    totals->count = 0;
    vec_each (sum, &sums)
        vec_push(totals, *sum);
    table_deinit(&sums);
    vec_each (part, &log->errnos) {
        part->key.call.tid = 0;
        table_get(&errnos, part->key)->count += part->count;
    }
    table_deinit(&log->errnos);
    log->errnos = errnos;
}

void syscall_log_init(struct syscall_log *log, const struct arch *arch, const bool *shown,
                      const struct trace_filter *filter, syscall_handler *on_call, void *context)
{
    *log = (struct syscall_log){
        .arch = arch, .shown = shown, .filter = filter, .on_call = on_call, .context = context};
}

void syscall_log_deinit(struct syscall_log *log)
{
    size_t position = 0;
    for (struct finished_call *call; (call = idmap_next(&log->pending, &position));) {
        vec_deinit(&call->stack);
        free(call);
    }
    idmap_deinit(&log->pending);
    descriptors_deinit(&log->descriptors);
    table_deinit(&log->totals);
    table_deinit(&log->errnos);
}
