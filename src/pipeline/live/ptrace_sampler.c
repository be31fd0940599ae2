#include "pipeline/live/ptrace_sampler.h"

#include <sys/timerfd.h>

#include "base/file.h"
#include "base/hash.h"
#include "capture/process/map_watch.h"
#include "capture/process/process_memory.h"
#include "capture/ptrace/tracer.h"
#include "event/waiting.h"
#include "pipeline/live/live_stream.h"
#include "pipeline/live/wait_labels.h"

/* Threads that have not run for this long take turns at being looked at. */
#define IDLE_AFTER (200 * MILLISECOND)
#define IDLE_LOOKS_A_TICK 32
#define LEAST_WAIT MILLISECOND
#define STACK_COPY (32 * KIB)
/* Waking from sleep would keep a thread stopped for longer than all the rest. */
#define SPIN_TIME (40 * MICROSECOND)
#define SETTLING_TIME (200 * MILLISECOND)
#define LABEL_UNSAMPLED "[ran between samples]"

struct kept_stack {
    u64_vec chain; /* of the user's frames, after their marker */
    enum walk_end walk_end;
};

/* What is kept for each tracee. */
struct sampled_thread {
    struct proc_schedule charged; /* how much of its time has gone into samples */
    u64 start, start_active, blocked_charged;
    u64 turns, last_active, round;
    struct kept_stack running, blocked;
    u64 label, address, waited; /* of the wait that it was last seen in */
};

struct ptrace_sampler {
    struct live_source source;
    struct tracer tracer;
    struct wait_labels labels;
    struct idmap watches;        /* by pid */
    struct thread_state stopped; /* of the thread that is being sampled; its mask is 0 if none is */
    u8 stack[STACK_COPY];
    size_t stack_size, awaited;
    u64_vec chain;
    u64 interval, next_tick, last_tick, round, seed;
    bool with_stacks, with_waits;
    bool is_dormant; /* the command, until its exec */
};

static struct map_watch *watch_of(struct ptrace_sampler *sampler, i32 pid)
{
    struct map_watch *watch = idmap_get(&sampler->watches, (u32)pid);
    if (!watch)
        idmap_set(&sampler->watches, (u32)pid, watch = xzalloc(1, sizeof(*watch)));
    return watch;
}

static void drop_watch(struct ptrace_sampler *sampler, i32 pid)
{
    struct map_watch *watch = watch_of(sampler, pid);
    map_watch_deinit(watch);
    free(watch);
    idmap_remove(&sampler->watches, (u32)pid);
}

static void copy_stack(struct ptrace_sampler *sampler, i32 tid, const struct thread_state *state)
{
    sampler->stack_size = process_memory_read(tid, thread_state_sp(sampler->tracer.arch, state),
                                              sampler->stack, STACK_COPY);
}

static void take_stack(struct ptrace_sampler *sampler, const struct tracee *tracee,
                       const struct thread_state *state, struct kept_stack *stack)
{
    struct live_stream *stream = sampler->source.stream;
    struct record record = {.pid = tracee->pid, .tid = tracee->tid};
    live_stream_unwind_copy(stream, state, sampler->stack, sampler->stack_size, true, &record);
    if (walk_is_cut(
            record.sample.walk_end)) { /* it may have loaded a library since the last look */
        map_watch_look(watch_of(sampler, tracee->pid), tracee->pid,
                       &(struct record_sink){live_stream_add, stream});
        live_stream_unwind_copy(stream, state, sampler->stack, sampler->stack_size, true, &record);
    }
    stack->chain.count = 0;
    for (size_t i = 0; i < record.sample.callchain.count; i++)
        vec_push(&stack->chain, words_at(record.sample.callchain, i));
    stack->walk_end = record.sample.walk_end;
}

/* `label` is 0 for a sample of the stack's own leaf. */
static void emit(struct ptrace_sampler *sampler, const struct tracee *tracee, u32 event, u64 label,
                 const struct kept_stack *stack, struct sample sample)
{
    sampler->chain.count = 0;
    if (label) {
        vec_push(&sampler->chain, PERF_CONTEXT_KERNEL);
        vec_push(&sampler->chain, label);
    }
    vec_each (address, &stack->chain)
        vec_push(&sampler->chain, *address);
    if (!sample.period || sampler->chain.count < 2)
        return;
    sample.ip = sampler->chain.items[1];
    sample.callchain = words_of(&sampler->chain);
    sample.walk_end = sampler->with_stacks ? stack->walk_end : WALK_NOT_DONE;
    live_stream_deliver(
        sampler->source.stream,
        &(struct record){.type = PERF_RECORD_SAMPLE,
                         .misc = label ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                         .event = event,
                         .time = clock_now(),
                         .pid = tracee->pid,
                         .tid = tracee->tid,
                         .sample = sample});
}

static void emit_wait(struct ptrace_sampler *sampler, const struct tracee *tracee, u64 label,
                      const struct kept_stack *stack, u64 address, u64 time)
{
    if (sampler->with_waits)
        emit(sampler, tracee, sampler->source.stream->sampled, label, stack,
             (struct sample){.address = address, .period = time, .weight = time});
}

static u64 label_named(struct ptrace_sampler *sampler, const char *name)
{
    return wait_label_named(&sampler->labels, name, clock_now());
}

static void end_wait(struct ptrace_sampler *sampler, const struct tracee *tracee)
{
    struct sampled_thread *thread = tracee->data;
    emit_wait(sampler, tracee, thread->label, &thread->blocked, thread->address, thread->waited);
    thread->label = thread->waited = 0;
}

/* The time since the last call in which it neither ran nor could. */
static u64 take_blocked_time(struct sampled_thread *thread, const struct proc_schedule *now)
{
    u64 life = clock_now() - thread->start,
        active = now->ran + now->was_ready - thread->start_active;
    u64 more = life - MIN(life, active + thread->blocked_charged);
    thread->blocked_charged += more;
    return more;
}

static void charge_running(struct ptrace_sampler *sampler, const struct tracee *tracee,
                           const struct proc_schedule *now, u64 least_wait)
{
    struct sampled_thread *thread = tracee->data;
    struct wait_totals *totals = &sampler->source.stream->wait_totals;
    u64 ran = now->ran - MIN(now->ran, thread->charged.ran),
        ready = now->was_ready - MIN(now->was_ready, thread->charged.was_ready);
    if (ran)
        emit(sampler, tracee, 0,
             thread->running.chain.count ? 0 : label_named(sampler, LABEL_UNSAMPLED),
             &thread->running, (struct sample){.period = ran});
    thread->charged.ran += ran;
    totals->running += ran;
    if (ready < least_wait || !sampler->with_waits)
        return;
    emit_wait(sampler, tracee, label_named(sampler, LABEL_RUNNABLE), &thread->running, 0, ready);
    thread->charged.was_ready += ready;
    totals->runnable += ready;
}

static void finish_sample(struct ptrace_sampler *sampler, const struct tracee *tracee)
{
    struct sampled_thread *thread = tracee->data;
    struct proc_schedule now;
    if (sampler->stopped.mask && proc_read_schedule(tracee->tid, &now)) {
        take_stack(sampler, tracee, &sampler->stopped, &thread->running);
        charge_running(sampler, tracee, &now, LEAST_WAIT);
    }
    sampler->stopped.mask = 0;
}

/* The thread runs on at once, unless its stack may go on past the copy. */
static void start_sample(struct ptrace_sampler *sampler, const struct tracee *tracee)
{
    sampler->awaited -= sampler->awaited != 0;
    if (!thread_state_read(sampler->tracer.arch, tracee->tid, &sampler->stopped))
        return;
    copy_stack(sampler, tracee->tid, &sampler->stopped);
    if (sampler->stack_size == STACK_COPY)
        finish_sample(sampler, tracee);
}

/* Charges all that is left, while its maps still stand. */
static void settle(struct ptrace_sampler *sampler, const struct tracee *tracee)
{
    struct sampled_thread *thread = tracee->data;
    struct proc_schedule now;
    if (thread->start && proc_read_schedule(tracee->tid, &now)) {
        charge_running(sampler, tracee, &now, 1);
        thread->waited += take_blocked_time(thread, &now);
        if (!thread->label && sampler->with_waits) {
            thread->label = label_named(sampler, LABEL_TOO_SHORT);
            thread->address = thread->blocked.chain.count = thread->blocked.walk_end = 0;
        }
    }
    end_wait(sampler, tracee);
    thread->running.chain.count = thread->running.walk_end = 0;
}

static void look_at_blocked(struct ptrace_sampler *sampler, const struct tracee *tracee,
                            const struct thread_state *state, bool has_run)
{
    struct sampled_thread *thread = tracee->data;
    if (!sampler->with_waits || (thread->label && !has_run))
        return;
    struct wait_cause cause = wait_cause_of_state(sampler->tracer.arch, state);
    end_wait(sampler, tracee);
    copy_stack(sampler, tracee->tid, state);
    take_stack(sampler, tracee, state, &thread->blocked);
    thread->label = wait_label_of(&sampler->labels, &cause, false, clock_now());
    thread->address = wait_cause_address(&cause);
}

static void start_thread(struct sampled_thread *thread, i32 tid, bool is_new)
{
    if (!is_new)
        proc_read_schedule(tid, &thread->charged);
    thread->start = thread->last_active = clock_now();
    thread->start_active = thread->charged.ran + thread->charged.was_ready;
}

/* Returns whether it is running. */
static bool look_at(struct ptrace_sampler *sampler, struct tracee *tracee)
{
    struct sampled_thread *thread = tracee->data;
    struct thread_state state;
    struct proc_schedule now;
    if (!thread->start)
        start_thread(thread, tracee->tid, false);
    if (tracee->is_interrupted || !proc_read_schedule(tracee->tid, &now))
        return tracee->is_interrupted;
    bool has_run = !now.turns || now.turns != thread->turns;
    thread->turns = now.turns;
    enum thread_activity activity = thread_state_peek(sampler->tracer.arch, tracee->tid, &state);
    if (has_run || activity == THREAD_RUNNING) {
        thread->last_active = sampler->last_tick;
        map_watch_look_if_due(watch_of(sampler, tracee->pid), tracee->pid,
                              &(struct record_sink){live_stream_add, sampler->source.stream});
        /* The look took time, and an interrupt should not meet a call that has blocked since. */
        activity = thread_state_peek(sampler->tracer.arch, tracee->tid, &state);
    }
    if (activity == THREAD_RUNNING) {
        tracer_interrupt(tracee);
        sampler->awaited++;
    } else if (activity == THREAD_BLOCKED && proc_read_schedule(tracee->tid, &now)) {
        u64 blocked = take_blocked_time(thread, &now);
        look_at_blocked(sampler, tracee, &state, has_run);
        thread->waited += thread->label ? blocked : 0;
    }
    return activity == THREAD_RUNNING;
}

static void tick(struct ptrace_sampler *sampler, u64 now)
{
    size_t position = 0, idle_looks = 0;
    bool any_runs = false;
    u64 elapsed = sampler->last_tick ? now - sampler->last_tick : 0;
    sampler->last_tick = now;
    sampler->awaited = 0;
    for (struct tracee *tracee; (tracee = idmap_next(&sampler->tracer.tracees, &position));) {
        struct sampled_thread *thread = tracee->data;
        if (thread->start && now - thread->last_active > IDLE_AFTER) {
            if (thread->round > sampler->round || ++idle_looks > IDLE_LOOKS_A_TICK)
                continue;
            thread->round = sampler->round + 1;
        }
        any_runs |= look_at(sampler, tracee);
    }
    sampler->round += idle_looks <= IDLE_LOOKS_A_TICK;
    sampler->source.stream->wait_totals.all_blocked += any_runs ? 0 : elapsed;
}

/* Ticks come at uneven times, so that they cannot keep step with the program. */
static void set_timer(struct ptrace_sampler *sampler, u64 now)
{
    sampler->seed = hash_mix(sampler->seed, now);
    sampler->next_tick = MAX(sampler->next_tick + sampler->interval, now + sampler->interval / 2);
    u64 time = sampler->next_tick - sampler->interval / 4 + sampler->seed % (sampler->interval / 2);
    timerfd_settime(sampler->source.fd, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = ns_to_timespec(time)}, NULL);
}

static void pump(struct live_source *source)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    u64 expirations;
    if (read(source->fd, &expirations, sizeof(expirations)) <= 0)
        return;
    if (source->stream->is_sampling && !sampler->is_dormant)
        tick(sampler, clock_now());
    for (u64 until = clock_now() + SPIN_TIME; sampler->awaited && clock_now() < until;)
        tracer_poll(&sampler->tracer);
    set_timer(sampler, clock_now());
}

static void announce(struct ptrace_sampler *sampler, const struct tracee *tracee,
                     enum tracee_event event)
{
    struct record record = {.time = clock_now(), .pid = tracee->pid, .tid = tracee->tid};
    AUTO_FREE char *name =
        event == TRACEE_EXECUTED ? file_read_text("/proc/%d/comm", tracee->tid) : NULL;
    struct proc_status status = {0};
    if (event == TRACEE_EXECUTED) {
        record.type = PERF_RECORD_COMM;
        record.misc = PERF_RECORD_MISC_COMM_EXEC;
        record.comm = name ? name : "";
    } else {
        if (event == TRACEE_STARTED && tracee->pid == tracee->tid)
            proc_read_status(tracee->pid, &status);
        i32 parent = status.parent ? status.parent : tracee->pid;
        record.type = event == TRACEE_STARTED ? PERF_RECORD_FORK : PERF_RECORD_EXIT;
        record.task = (struct record_task){parent, parent};
    }
    live_stream_add(sampler->source.stream, &record);
    if (tracee->pid == tracee->tid)
        drop_watch(sampler, tracee->pid);
}

static void thread_deinit(struct sampled_thread *thread)
{
    vec_deinit(&thread->running.chain);
    vec_deinit(&thread->blocked.chain);
}

static void notify(void *context, struct tracee *tracee, enum tracee_event event)
{
    struct ptrace_sampler *sampler = context;
    if (!tracee->data)
        tracee->data = xzalloc(1, sizeof(struct sampled_thread));
    struct sampled_thread *thread = tracee->data;
    if (event == TRACEE_ENDED && sampler->source.stream)
        end_wait(sampler, tracee);
    if (event == TRACEE_ENDED)
        thread_deinit(thread);
    if (!sampler->source.stream)
        return;
    if (event == TRACEE_INTERRUPTED)
        start_sample(sampler, tracee);
    if (event == TRACEE_RESUMED)
        finish_sample(sampler, tracee);
    if (event == TRACEE_EXECUTED || event == TRACEE_EXITING)
        settle(sampler, tracee);
    if (event == TRACEE_STARTED || event == TRACEE_EXECUTED || event == TRACEE_ENDED)
        announce(sampler, tracee, event);
    if ((event == TRACEE_STARTED || event == TRACEE_EXECUTED) && !thread->start &&
        sampler->source.stream->is_sampling)
        start_thread(thread, tracee->tid, event == TRACEE_STARTED);
    sampler->is_dormant &= event != TRACEE_EXECUTED;
}

static struct error *open_sampler(struct live_source *source, const struct sampling *sampling,
                                  struct supervisor *supervisor)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    struct live_stream *stream = source->stream;
    sampler->tracer = (struct tracer){
        .arch = stream->arch, .supervisor = supervisor, .notify = notify, .context = sampler};
    sampler->labels =
        (struct wait_labels){.machine = &stream->machine, .sink = {live_stream_add, stream}};
    sampler->with_stacks = sampling->stacks;
    sampler->with_waits = sampling->with_waits;
    sampler->is_dormant = target_is_command(stream->target);
    set_timer(sampler, clock_now());
    return tracer_attach(&sampler->tracer);
}

static void stop(struct live_source *source)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    size_t position = 0;
    tracer_settle(&sampler->tracer, clock_now() + SETTLING_TIME);
    for (struct tracee *tracee; (tracee = idmap_next(&sampler->tracer.tracees, &position));)
        settle(sampler, tracee);
}

static void destroy(struct live_source *source)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    size_t position = 0;
    for (struct tracee *tracee; (tracee = idmap_next(&sampler->tracer.tracees, &position));)
        thread_deinit(tracee->data);
    position = 0;
    for (struct map_watch *watch; (watch = idmap_next(&sampler->watches, &position)); free(watch))
        map_watch_deinit(watch);
    idmap_deinit(&sampler->watches);
    tracer_deinit(&sampler->tracer);
    strpool_deinit(&sampler->labels.names);
    vec_deinit(&sampler->chain);
    fd_close(&source->fd);
    free(sampler);
}

struct live_source *ptrace_sampler_create(u64 interval)
{
    static const struct live_source_ops ops = {open_sampler, pump, stop, destroy};
    struct ptrace_sampler *sampler = xzalloc(1, sizeof(*sampler));
    sampler->source = (struct live_source){
        &ops, NULL, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)};
    sampler->interval = interval;
    return &sampler->source;
}
