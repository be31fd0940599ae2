#include "pipeline/calls/call_timer.h"

#include <signal.h>

#include "pipeline/calls/flood.h"
#include "pipeline/calls/hit_reader.h"
#include "pipeline/calls/probe_steps.h"

#define FLUSH_INTERVAL (250 * MILLISECOND)

/* A process that has mapped code, or was forked, and has not been looked at since. */
struct newcomer {
    u64 since;        /* when it mapped code without being held; or 0 */
    bool is_starting; /* it will be held once its program is loaded */
    bool is_due;
};

struct call_timer {
    struct live_session *session;
    struct call_log *log;
    struct prober prober;
    struct probe_layout layout;
    struct call_targets targets;
    struct call_store store;
    struct hit_reader reader;
    struct flood flood;
    struct probe_steps steps;
    struct load_watch watch;
    struct idmap newcomers;
    i32_vec due;

    bool is_checked, is_stopped;
    struct error *refusal; /* from that check */
    size_t known_scripts;
    u64 wake_time;            /* of probes that rest; UINT64_MAX for never */
    u64 blind_from, blind_to; /* the last time in which hits do not count */
    enum blind_reason reason; /* for that */
};

static struct machine *machine_of(const struct call_timer *timer)
{
    return &timer->session->observer.live.machine;
}

/* Takes `error`, which may be NULL. */
static void warn_of(struct call_timer *timer, struct error *error)
{
    AUTO_FREE char *text =
        error ? xasprintf("%s. %s", error->message, error->remedy ? error->remedy : "") : NULL;
    if (text && !string_vec_contains(&timer->targets.warnings, text)) {
        diag_warn(timer->session->diag, "%s", text);
        vec_push(&timer->targets.warnings, TAKE(text));
    }
    error_destroy(error);
}

static void count_blindness(struct call_timer *timer, u64 until)
{
    timer->log->blind[timer->reason] += until - MIN(until, timer->blind_from);
    timer->blind_from = timer->blind_to = 0;
}

static void end_blindness(struct call_timer *timer)
{
    pairing_end_all(&timer->reader.pairing, 0, false);
    count_blindness(timer, timer->blind_to);
}

static void go_blind(struct call_timer *timer, enum blind_reason reason, u64 from, u64 to)
{
    if (timer->blind_to && timer->blind_to < from)
        end_blindness(timer);
    if (!timer->blind_to) {
        timer->blind_from = from;
        timer->reason = reason;
    }
    timer->blind_to = MAX(timer->blind_to, to);
}

static void rest(struct call_timer *timer, enum blind_reason reason, u64 from, u64 until)
{
    go_blind(timer, reason, from, UINT64_MAX);
    probe_layout_rest(&timer->layout);
    timer->wake_time = until;
}

static struct error *wake(struct call_timer *timer)
{
    timer->wake_time = UINT64_MAX;
    int cause = probe_layout_wake(&timer->layout);
    if (timer->blind_to == UINT64_MAX)
        timer->blind_to = clock_now();
    return cause ? probes_refusal(&timer->prober, cause) : NULL;
}

static void add_hit(struct call_timer *timer, const struct record *record)
{
    if (timer->blind_to && record->time >= timer->blind_to)
        end_blindness(timer);
    if (!prober_admit(&timer->prober, record) || timer->layout.is_resting)
        return;
    u64 cost = !timer->blind_to || record->time <= timer->blind_from
                   ? hit_reader_add(&timer->reader, record)
                   : timer->prober.hit_cost;
    if (timer->store.count >= MOST_TIMED_CALLS)
        rest(timer, BLIND_LIMIT, record->time, UINT64_MAX);
    else if (flood_add_hit(&timer->flood, (u32)record->cpu, record->time, cost))
        rest(timer, BLIND_FLOOD, record->time, clock_now() + FLOOD_REST);
}

static struct newcomer *newcomer_of(struct call_timer *timer, i32 pid)
{
    struct newcomer *newcomer = idmap_get(&timer->newcomers, (u32)pid);
    if (!newcomer) {
        newcomer = xzalloc(1, sizeof(*newcomer));
        idmap_set(&timer->newcomers, (u32)pid, newcomer);
    }
    return newcomer;
}

static void make_due(struct call_timer *timer, i32 pid, u64 since)
{
    struct newcomer *newcomer = newcomer_of(timer, pid);
    newcomer->since = newcomer->since ? newcomer->since : since;
    if (!newcomer->is_due)
        vec_push(&timer->due, pid);
    newcomer->is_due = true;
}

static void forget_newcomer(struct call_timer *timer, i32 pid)
{
    free(idmap_get(&timer->newcomers, (u32)pid));
    idmap_remove(&timer->newcomers, (u32)pid);
}

static void follow_task(struct call_timer *timer, const struct record *record)
{
    if (probe_layout_apply(&timer->layout, record))
        make_due(timer, record->pid, 0);
    if (record->type == PERF_RECORD_EXIT || record_is_exec(record)) {
        if (timer->blind_to && record->time > timer->blind_from)
            pairing_end_all(&timer->reader.pairing, 0, false);
        pairing_end_thread(&timer->reader.pairing, record->pid, record->tid, record->time);
    }
    if (record_is_exec(record) && load_watch_has(&timer->watch, record->pid)) {
        newcomer_of(timer, record->pid)->is_starting = true;
    } else if (record_is_mmap(record) && record->pid > 0 &&
               mmap_module_kind(record) == MODULE_FILE) {
        const struct newcomer *newcomer = idmap_get(&timer->newcomers, (u32)record->pid);
        if (!(newcomer && newcomer->is_starting) && !load_watch_steps(&timer->watch, record->tid))
            make_due(timer, record->pid, record->time);
    }
}

bool call_timer_add(struct call_timer *timer, const struct record *record)
{
    probe_steps_apply(&timer->steps, record);
    switch (record->type) {
    case RECORD_PROBE_HIT:
        add_hit(timer, record);
        return true;
    case RECORD_LOST_HITS:
        if (!timer->is_stopped)
            go_blind(timer, BLIND_LOST, record->time, record->lost);
        return true;
    case PERF_RECORD_SWITCH:
        if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
            flood_add_preemption(&timer->flood, (u32)record->cpu);
        return true;
    case PERF_RECORD_SAMPLE:
        return false;
    default:
        follow_task(timer, record);
        return false;
    }
}

static struct error *review(struct call_timer *timer, i32 pid)
{
    const struct process *process = idmap_get(&machine_of(timer)->processes, (u32)pid);
    struct newcomer newcomer = *newcomer_of(timer, pid);
    size_t functions = timer->targets.functions.count, armed = 0;
    forget_newcomer(timer, pid);
    if (!process)
        return NULL;
    struct error *error = call_targets_review(&timer->targets, process, newcomer.is_starting);
    int cause = probe_layout_arm(&timer->layout, pid, &armed);
    if (timer->targets.has_replaced) {
        timer->targets.has_replaced = false;
        hit_reader_forget_sites(&timer->reader);
        pairing_end_all(&timer->reader.pairing, 0, false);
    }
    if (newcomer.since && !timer->layout.is_resting &&
        (armed || timer->targets.functions.count > functions))
        timer->log->blind[BLIND_LATE] += clock_now() - newcomer.since;
    return error_first(error, cause ? probes_refusal(&timer->prober, cause) : NULL);
}

static struct error *review_due(struct call_timer *timer)
{
    struct error *error = NULL;
    vec_each (pid, &timer->due)
        if (idmap_get(&timer->newcomers, (u32)*pid) && newcomer_of(timer, *pid)->is_due)
            error = error_first(error, review(timer, *pid));
    timer->due.count = 0;
    return error;
}

/* Takes `error`, which is the first review's. */
static void check(struct call_timer *timer, struct error *error)
{
    timer->is_checked = true;
    timer->refusal = error ? error : call_targets_check(&timer->targets);
}

/* A command that is refused has run none of its own code. */
static void take_load(void *context, i32 pid)
{
    struct call_timer *timer = context;
    struct live_source *source = timer->session->request->source;
    if (timer->is_stopped || timer->refusal)
        return;
    source->ops->pump(source, true);
    struct error *error = review(timer, pid);
    if (timer->is_checked) {
        warn_of(timer, error);
        return;
    }
    check(timer, error);
    if (timer->refusal)
        kill(pid, SIGKILL);
}

static enum load_interest interest_in(void *context, i32 pid)
{
    struct call_timer *timer = context;
    return timer->is_stopped
               ? INTEREST_NONE
               : call_targets_interest(&timer->targets,
                                       idmap_get(&machine_of(timer)->processes, (u32)pid));
}

static u64 time_of_work(void *context)
{
    const struct call_timer *timer = context;
    u64 sites = hit_reader_due(&timer->reader);
    return timer->due.count ? 0 : MIN(sites, timer->wake_time);
}

static void work(void *context, u64 now)
{
    struct call_timer *timer = context;
    if (now >= hit_reader_due(&timer->reader))
        hit_reader_set_sites(&timer->reader, now);
    warn_of(timer, review_due(timer));
    if (now >= timer->wake_time)
        warn_of(timer, wake(timer));
}

/* There is no more to wait for in a process that only runs it. The reader says what would do. */
static void look_for_scripts(struct call_timer *timer)
{
    const struct machine *machine = machine_of(timer);
    struct call_target *name = machine->functions.count == timer->known_scripts
                                   ? NULL
                                   : call_targets_refuse_script(&timer->targets, machine);
    timer->known_scripts = name ? 0 : machine->functions.count;
    if (!name)
        return;
    diag_note(timer->session->diag, "%s is not native code, so it cannot be timed",
              name->wanted.text);
    if (timer->targets.names.count == 1 && target_is_attached(timer->layout.target))
        timer->session->supervisor.deadline = clock_now();
}

static void flush(void *context, UNUSED u64 now)
{
    struct call_timer *timer = context;
    look_for_scripts(timer);
    call_store_flush(&timer->store);
}

static void mend_sample(void *context, struct record *record, u64 register_mask)
{
    struct call_timer *timer = context;
    probe_steps_mend(&timer->steps, &timer->layout, timer->session->arch, record, register_mask);
}

struct error *call_timer_create(struct live_session *session, struct recording *recording,
                                struct writer *writer, struct call_timer **result)
{
    const struct record_request *request = session->request;
    struct call_timer *timer = *result = xzalloc(1, sizeof(*timer));
    *timer =
        (struct call_timer){.session = session, .log = &recording->calls, .wake_time = UINT64_MAX};
    struct error *error = prober_init(&timer->prober, session->arch, request->source);
    if (timer->prober.may_miss)
        diag_note(session->diag, "before Linux 6.12, uprobes can miss calls after the end of a "
                                 "thread that a new thread or process has started");
    probe_layout_init(&timer->layout, &timer->prober, machine_of(timer), &request->target);
    call_targets_init(&timer->targets, &request->timed_functions, &timer->layout, session->diag);
    call_store_init(&timer->store, recording, writer, &timer->targets);
    hit_reader_init(&timer->reader, session->arch, &timer->targets, &timer->store);
    flood_init(&timer->flood);
    session->observer.mend = timer->prober.method == PROBES_UPROBES ? mend_sample : NULL;
    session->observer.mend_context = timer;
    run_loop_add(&session->loop,
                 (struct chore){.run = work, .next = time_of_work, .context = timer});
    run_loop_add(&session->loop,
                 (struct chore){.run = flush, .context = timer, .interval = FLUSH_INTERVAL});
    return error;
}

void call_timer_destroy(struct call_timer *timer)
{
    size_t position = 0;
    if (!timer)
        return;
    for (void *newcomer; (newcomer = idmap_next(&timer->newcomers, &position));)
        free(newcomer);
    idmap_deinit(&timer->newcomers);
    vec_deinit(&timer->due);
    error_destroy(timer->refusal);
    load_watch_deinit(&timer->watch);
    probe_steps_deinit(&timer->steps);
    flood_deinit(&timer->flood);
    hit_reader_deinit(&timer->reader);
    call_store_deinit(&timer->store);
    call_targets_deinit(&timer->targets);
    probe_layout_deinit(&timer->layout);
    prober_deinit(&timer->prober);
    free(timer);
}

struct error *call_timer_prepare(struct call_timer *timer)
{
    struct live_session *session = timer->session;
    if (!target_is_command(&session->request->target)) {
        check(timer, review_due(timer));
        return TAKE(timer->refusal);
    }
    struct error *error = load_watch_start(
        &timer->watch, &(struct load_watch_setup){session->arch, &session->supervisor, take_load,
                                                  interest_in, timer});
    if (error)
        diag_note(session->diag, "the first calls may be missed: %s", error->message);
    timer->is_checked = error;
    error_destroy(error);
    return session->request->delay ? NULL : wake(timer);
}

struct error *call_timer_start(struct call_timer *timer)
{
    struct live_session *session = timer->session;
    if (session->request->delay)
        timer->wake_time = session->supervisor.start_time + session->request->delay;
    else
        TRY(wake(timer));
    while (!timer->is_checked && run_loop_turn(&session->loop, -1, UINT64_MAX))
        continue;
    call_store_flush(&timer->store);
    return TAKE(timer->refusal);
}

void call_timer_stop(struct call_timer *timer)
{
    if (!timer || timer->is_stopped)
        return;
    struct live_source *source = timer->session->request->source;
    u64 now = clock_now();
    if (!timer->layout.is_resting)
        source->ops->pump(source, true);
    look_for_scripts(timer);
    timer->is_stopped = true;
    probe_layout_rest(&timer->layout);
    pairing_end_all(&timer->reader.pairing, now, !timer->blind_to);
    count_blindness(timer, MIN(timer->blind_to, now));
}

void call_timer_finish(struct call_timer *timer)
{
    if (timer)
        call_store_finish(&timer->store);
}
