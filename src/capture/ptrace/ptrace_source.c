#include "capture/ptrace/ptrace_source.h"

#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "binary/module.h"
#include "capture/process/map_watch.h"
#include "capture/process/process_memory.h"
#include "capture/ptrace/tracer.h"
#include "event/kept_stack.h"
#include "event/waiting.h"

/* Threads that have not run for this long take turns at being looked at. */
#define IDLE_AFTER (200 * MILLISECOND)
#define IDLE_LOOKS_A_TICK 32
/* Each stop makes a thread wait for a CPU for a moment, and that is not worth a stack. */
#define LEAST_READY_TIME MILLISECOND
#define STACK_COPY (32 * KIB)
/* Waking from sleep would keep a thread stopped for longer than all the rest. */
#define SPIN_TIME (40 * MICROSECOND)
#define SETTLING_TIME (200 * MILLISECOND)

/* What is kept for each tracee. */
struct sampled_thread {
    bool is_started, has_exited;
    u64 ran, was_ready; /* how much of each has been given a stack */
    u64 last_period;
    u64 turns, last_active, round;
    struct kept_stack running;
    bool is_interpreter; /* it has been seen in one */
    bool is_in_wait;     /* one that has been handed over */
};

struct ptrace_source {
    struct live_source source;
    struct source_sink sink;
    const struct arch *arch;
    struct tracer tracer;
    struct idmap watches;        /* by pid */
    struct thread_state stopped; /* of the thread that is being sampled; its mask is 0 if none is */
    u8 stack[STACK_COPY];
    size_t stack_size, awaited;
    u64_vec chain;
    u64 interval, next_tick, last_tick, round, seed;
    bool with_stacks, with_waits;
    bool is_sampling;
    bool is_dormant; /* the command, until its exec */
};

static struct map_watch *watch_of(struct ptrace_source *sampler, i32 pid)
{
    struct map_watch *watch = idmap_get(&sampler->watches, (u32)pid);
    if (!watch)
        idmap_set(&sampler->watches, (u32)pid, watch = xzalloc(1, sizeof(*watch)));
    return watch;
}

static void drop_watch(struct ptrace_source *sampler, i32 pid)
{
    struct map_watch *watch = watch_of(sampler, pid);
    map_watch_deinit(watch);
    free(watch);
    idmap_remove(&sampler->watches, (u32)pid);
}

static void copy_stack(struct ptrace_source *sampler, i32 tid, const struct thread_state *state)
{
    sampler->stack_size =
        process_memory_read(tid, thread_state_sp(sampler->arch, state), sampler->stack, STACK_COPY);
}

/* Its stack lasts until the next walk. */
static struct sample unwind_copy(struct ptrace_source *sampler, const struct tracee *tracee,
                                 const struct thread_state *state, enum stack_reach reach)
{
    struct record record = {.pid = tracee->pid, .tid = tracee->tid};
    for (bool has_looked = false;; has_looked = true) {
        source_unwind_copy(&sampler->sink, sampler->arch, state, sampler->stack,
                           sampler->stack_size, reach, &record);
        if (has_looked || !walk_is_cut(record.sample.walk_end))
            return record.sample;
        /* It may have loaded a library since the last look. */
        map_watch_look(watch_of(sampler, tracee->pid), tracee->pid, &sampler->sink.records);
    }
}

/* The kernel's totals for a thread, and when they were read. */
struct thread_times {
    struct proc_schedule totals;
    u64 time;
};

static bool read_times(i32 tid, struct thread_times *reading)
{
    bool exists = proc_read_schedule(tid, &reading->totals);
    reading->time = clock_now();
    return exists;
}

/* `reading` may be NULL. */
static void add_look(const struct ptrace_source *sampler, const struct tracee *tracee,
                     const struct thread_times *reading, struct record_look look)
{
    if (!sampler->with_waits)
        return;
    if (reading) {
        look.read_time = reading->time;
        look.ran = reading->totals.ran;
        look.was_ready = reading->totals.was_ready;
    }
    record_sink_add(&sampler->sink.records, &(struct record){.type = RECORD_LOOK,
                                                             .time = clock_now(),
                                                             .pid = tracee->pid,
                                                             .tid = tracee->tid,
                                                             .look = look});
}

/* Its latest stack stands for the CPU time since the last sample, up to the total `ran`. */
static void charge_running(struct ptrace_source *sampler, const struct tracee *tracee, u64 ran)
{
    struct sampled_thread *thread = tracee->data;
    struct record record = {.time = clock_now(), .pid = tracee->pid, .tid = tracee->tid};
    if (thread->running.chain.count)
        kept_stack_lend(&thread->running, &record);
    else
        kept_stack_lend_under(&thread->running,
                              wait_label_address((struct wait_label){.state = STATE_RUNNING}),
                              &sampler->chain, &record);
    record.sample.period = thread->last_period = ran - MIN(ran, thread->ran);
    record.sample.walk_end = sampler->with_stacks ? record.sample.walk_end : WALK_NOT_DONE;
    thread->ran += record.sample.period;
    if (record.sample.period)
        record_sink_add(&sampler->sink.records, &record);
}

/*
 * On a crowded machine a tick mostly finds a thread woken and not yet running, at the end of a
 * wait. That says where it waits for a CPU, and nothing of where it has run.
 */
static bool was_found_waking(const struct ptrace_source *sampler,
                             const struct sampled_thread *thread, const struct proc_schedule *now)
{
    const struct syscall *call = syscall_by_number(sampler->arch, sampler->stopped.syscall);
    if (!call || now->was_ready - thread->was_ready <= now->ran - thread->ran)
        return false;
    enum cause_kind kind = wait_cause_of_call(call, NULL).kind;
    return kind == CAUSE_DESCRIPTOR ? strstr(call->name, "poll") || strstr(call->name, "select")
                                    : kind != CAUSE_CALL;
}

static bool has_interpreter(struct walked_frames frames)
{
    vec_each (frame, &frames)
        if (module_keeps_frames_apart(frame->module))
            return true;
    return false;
}

static void finish_sample(struct ptrace_source *sampler, const struct tracee *tracee,
                          enum stack_reach reach)
{
    struct sampled_thread *thread = tracee->data;
    struct thread_times now;
    if (sampler->stopped.mask && thread->is_started && read_times(tracee->tid, &now)) {
        struct sample stack = unwind_copy(sampler, tracee, &sampler->stopped, reach);
        thread->is_interpreter |= has_interpreter(stack.frames);
        bool was_held_up = now.totals.was_ready >= thread->was_ready + LEAST_READY_TIME;
        kept_stack_set(&thread->running, &stack);
        add_look(
            sampler, tracee, &now,
            (struct record_look){.state = STATE_RUNNING, .stack = was_held_up ? &stack : NULL});
        if (was_held_up && was_found_waking(sampler, thread, &now.totals))
            kept_stack_clear(&thread->running);
        charge_running(sampler, tracee, now.totals.ran);
        thread->was_ready = was_held_up ? now.totals.was_ready : thread->was_ready;
        thread->is_in_wait = false;
    }
    sampler->stopped.mask = 0;
}

/* The thread runs on at once, unless it has frames that the copy may lack. */
static void start_sample(struct ptrace_source *sampler, const struct tracee *tracee)
{
    sampler->awaited -= sampler->awaited != 0;
    if (!thread_state_read(sampler->arch, tracee->tid, &sampler->stopped))
        return;
    copy_stack(sampler, tracee->tid, &sampler->stopped);
    const struct sampled_thread *thread = tracee->data;
    if (sampler->stack_size == STACK_COPY || (thread->is_interpreter && sampler->with_stacks))
        finish_sample(sampler, tracee, REACH_ALL);
}

/*
 * Charges all that is left, while its maps still stand. A tick often finds a new thread waiting for
 * its first turn, so the last stack gets no more than twice what it has stood for.
 */
static void settle(struct ptrace_source *sampler, const struct tracee *tracee)
{
    struct sampled_thread *thread = tracee->data;
    struct thread_times now;
    if (thread->is_started && read_times(tracee->tid, &now)) {
        add_look(sampler, tracee, &now, (struct record_look){.state = STATE_RUNNING});
        charge_running(sampler, tracee, MIN(now.totals.ran, thread->ran + 2 * thread->last_period));
        kept_stack_clear(&thread->running);
        charge_running(sampler, tracee, now.totals.ran);
    }
    kept_stack_clear(&thread->running);
    thread->is_in_wait = false;
}

static void look_at_blocked(struct ptrace_source *sampler, const struct tracee *tracee,
                            const struct thread_state *state, bool has_run)
{
    struct sampled_thread *thread = tracee->data;
    struct record_look look = {.state = STATE_BLOCKED};
    struct thread_times now;
    struct sample stack;
    if (!sampler->with_waits || !read_times(tracee->tid, &now))
        return;
    if (has_run || !thread->is_in_wait) {
        copy_stack(sampler, tracee->tid, state);
        stack = unwind_copy(sampler, tracee, state, REACH_ALL);
        look = thread_state_as_look(sampler->arch, state, &stack);
    }
    thread->is_in_wait = true;
    add_look(sampler, tracee, &now, look);
}

static void start_thread(struct ptrace_source *sampler, const struct tracee *tracee, bool is_new)
{
    struct sampled_thread *thread = tracee->data;
    struct thread_times now = {.time = clock_now()};
    if (!is_new)
        read_times(tracee->tid, &now);
    thread->is_started = true;
    thread->ran = now.totals.ran;
    thread->was_ready = now.totals.was_ready;
    thread->last_active = now.time;
    add_look(sampler, tracee, &now, (struct record_look){.state = STATE_RUNNING, .is_first = true});
}

static void look_at(struct ptrace_source *sampler, struct tracee *tracee)
{
    struct sampled_thread *thread = tracee->data;
    struct thread_state state;
    struct proc_schedule now;
    if (!thread->is_started)
        start_thread(sampler, tracee, false);
    if (tracee->is_interrupted || !proc_read_schedule(tracee->tid, &now))
        return;
    bool has_run = !now.turns || now.turns != thread->turns;
    thread->turns = now.turns;
    enum thread_activity activity = thread_state_peek(sampler->arch, tracee->tid, &state);
    if (has_run || activity == THREAD_RUNNING) {
        thread->last_active = sampler->last_tick;
        map_watch_look_if_due(watch_of(sampler, tracee->pid), tracee->pid, &sampler->sink.records);
        /* The look took time, and an interrupt should not meet a call that has blocked since. */
        activity = thread_state_peek(sampler->arch, tracee->tid, &state);
    }
    if (activity == THREAD_RUNNING) {
        tracer_interrupt(tracee);
        sampler->awaited++;
    }
    if (activity == THREAD_BLOCKED)
        look_at_blocked(sampler, tracee, &state, has_run);
    else /* a running thread's totals lag, until it has stopped */
        add_look(sampler, tracee, NULL,
                 (struct record_look){.state = activity == THREAD_RUNNING ? STATE_RUNNING
                                                                          : STATE_UNKNOWN});
}

static void tick(struct ptrace_source *sampler, u64 now)
{
    size_t position = 0, idle_looks = 0;
    sampler->last_tick = now;
    sampler->awaited = 0;
    for (struct tracee *tracee; (tracee = idmap_next(&sampler->tracer.tracees, &position));) {
        struct sampled_thread *thread = tracee->data;
        if (thread->is_started && now - thread->last_active > IDLE_AFTER) {
            if (thread->round > sampler->round || ++idle_looks > IDLE_LOOKS_A_TICK)
                continue;
            thread->round = sampler->round + 1;
        }
        look_at(sampler, tracee);
    }
    sampler->round += idle_looks <= IDLE_LOOKS_A_TICK;
}

/* Ticks come at uneven times, so that they cannot keep step with the program. */
static void set_timer(struct ptrace_source *sampler, u64 now)
{
    sampler->seed = hash_mix(sampler->seed, now);
    sampler->next_tick = MAX(sampler->next_tick + sampler->interval, now + sampler->interval / 2);
    u64 time = sampler->next_tick - sampler->interval / 4 + sampler->seed % (sampler->interval / 2);
    timerfd_settime(sampler->source.fd, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = ns_to_timespec(time)}, NULL);
}

static void pump(struct live_source *source, UNUSED bool wants_all)
{
    struct ptrace_source *sampler = (struct ptrace_source *)source;
    u64 expirations;
    if (read(source->fd, &expirations, sizeof(expirations)) <= 0)
        return;
    if (sampler->is_sampling && !sampler->is_dormant)
        tick(sampler, clock_now());
    for (u64 until = clock_now() + SPIN_TIME; sampler->awaited && clock_now() < until;)
        tracer_poll(&sampler->tracer);
    set_timer(sampler, clock_now());
}

static void add_task_record(struct ptrace_source *sampler, const struct tracee *tracee,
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
    record_sink_add(&sampler->sink.records, &record);
    if (tracee->pid == tracee->tid)
        drop_watch(sampler, tracee->pid);
}

static void notify(void *context, struct tracee *tracee, enum tracee_event event)
{
    struct ptrace_source *sampler = context;
    if (!tracee->data)
        tracee->data = xzalloc(1, sizeof(struct sampled_thread));
    struct sampled_thread *thread = tracee->data;
    if (event == TRACEE_INTERRUPTED)
        start_sample(sampler, tracee);
    if (event == TRACEE_RESUMED)
        finish_sample(sampler, tracee, REACH_COPIED);
    /* Then the exec was another thread's, which takes over this id with totals of its own. */
    thread->is_started &= !(event == TRACEE_EXECUTED && thread->has_exited);
    if (event == TRACEE_EXECUTED || event == TRACEE_EXITING) {
        settle(sampler, tracee);
        thread->has_exited = event == TRACEE_EXITING;
    }
    if (event == TRACEE_STARTED || event == TRACEE_EXECUTED || event == TRACEE_ENDED)
        add_task_record(sampler, tracee, event);
    if ((event == TRACEE_STARTED || event == TRACEE_EXECUTED) && !thread->is_started &&
        sampler->is_sampling)
        start_thread(sampler, tracee, event == TRACEE_STARTED);
    if (event == TRACEE_ENDED)
        kept_stack_deinit(&thread->running);
    sampler->is_dormant &= event != TRACEE_EXECUTED;
}

static struct error *open_tracer(struct live_source *source, const struct source_setup *setup)
{
    struct ptrace_source *sampler = (struct ptrace_source *)source;
    sampler->sink = setup->sink;
    sampler->arch = setup->arch;
    sampler->with_stacks = setup->sampling->stacks;
    sampler->with_waits = setup->sampling->with_waits;
    sampler->is_sampling = setup->starts_at_exec;
    sampler->is_dormant = target_is_command(setup->target);
    set_timer(sampler, clock_now());
    return tracer_attach(&sampler->tracer, &(struct tracer_setup){.arch = setup->arch,
                                                                  .supervisor = setup->supervisor,
                                                                  .notify = notify,
                                                                  .context = sampler});
}

static void drop_watches(struct ptrace_source *sampler)
{
    size_t position = 0;
    for (struct map_watch *watch; (watch = idmap_next(&sampler->watches, &position)); free(watch))
        map_watch_deinit(watch);
    idmap_deinit(&sampler->watches);
}

/* The addresses of kept stacks still hold, and their places will be looked up again. */
static void describe(struct live_source *source)
{
    struct ptrace_source *sampler = (struct ptrace_source *)source;
    size_t position = 0;
    drop_watches(sampler);
    for (struct tracee *tracee; (tracee = idmap_next(&sampler->tracer.tracees, &position));)
        ((struct sampled_thread *)tracee->data)->running.frames.count = 0;
}

static void start(struct live_source *source)
{
    ((struct ptrace_source *)source)->is_sampling = true;
}

/* It has only the one event. A thread's totals are read at once, so that none of them is missed. */
static void turn(struct live_source *source, u32 first, UNUSED u32 end, bool is_on)
{
    struct ptrace_source *sampler = (struct ptrace_source *)source;
    size_t position = 0;
    if (first || is_on == sampler->is_sampling)
        return;
    sampler->is_sampling = is_on;
    for (struct tracee *tracee; (tracee = idmap_next(&sampler->tracer.tracees, &position));) {
        struct sampled_thread *thread = tracee->data;
        if (is_on && !thread->has_exited) {
            start_thread(sampler, tracee, false);
        } else if (!is_on) {
            settle(sampler, tracee);
            thread->is_started = false;
        }
    }
}

static u64 stop(struct live_source *source)
{
    struct ptrace_source *sampler = (struct ptrace_source *)source;
    size_t position = 0;
    tracer_settle(&sampler->tracer, clock_now() + SETTLING_TIME);
    tracer_mute(&sampler->tracer);
    for (struct tracee *tracee; (tracee = idmap_next(&sampler->tracer.tracees, &position));) {
        settle(sampler, tracee);
        kept_stack_deinit(&((struct sampled_thread *)tracee->data)->running);
    }
    return clock_now();
}

static void destroy(struct live_source *source)
{
    struct ptrace_source *sampler = (struct ptrace_source *)source;
    drop_watches(sampler);
    tracer_deinit(&sampler->tracer);
    vec_deinit(&sampler->chain);
    fd_close(&source->fd);
    free(sampler);
}

struct live_source *ptrace_source_create(u64 interval)
{
    static const struct live_source_ops ops = {.open = open_tracer,
                                               .pump = pump,
                                               .describe = describe,
                                               .start = start,
                                               .turn = turn,
                                               .stop = stop,
                                               .destroy = destroy};
    struct ptrace_source *sampler = xzalloc(1, sizeof(*sampler));
    sampler->source =
        (struct live_source){&ops, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)};
    sampler->interval = interval;
    return &sampler->source;
}
