#include "pipeline/live/observer.h"

#include <unistd.h>

#include "capture/process/proc.h"
#include "capture/process/snapshot.h"
#include "event/waiting.h"
#include "unwind/cut_places.h"

static void deliver(struct observer *observer, struct record *record)
{
    tally_add(&observer->tally, record);
    cut_places_add(&observer->tally, &observer->live.machine, record);
    record_sink_add(&observer->setup.sink, record);
}

/* The name has no time, as a later sample with this label may be stamped earlier. */
static void name_label(struct observer *observer, u64 address)
{
    if (address_space_find(&observer->live.machine.kernel_parts, address))
        return;
    u32 code = wait_code_at(address);
    AUTO_FREE char *name = wait_label_name(wait_label_of_code(code));
    struct record record = {
        .type = PERF_RECORD_KSYMBOL,
        .ksymbol = {address, WAIT_LABEL_SIZE, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, name, code}};
    live_machine_apply(&observer->live, &record);
    deliver(observer, &record);
}

static void pass_on(void *context, struct record *record)
{
    struct observer *observer = context;
    bookkeeper_add(&observer->bookkeeper, record);
    if (record->type != PERF_RECORD_SAMPLE)
        live_machine_apply(&observer->live, record);
    else if (address_is_wait_label(record->sample.ip))
        name_label(observer, record->sample.ip);
    else
        live_machine_note_sample(&observer->live, record);
    deliver(observer, record);
}

/* A command's processes are those that the machine has heard of, and their children. */
static void list_processes(const struct observer *observer, i32_vec *pids)
{
    const struct idmap *known = &observer->live.machine.processes;
    struct proc_status status;
    size_t kept = 0;
    proc_list_processes(pids);
    vec_each (pid, pids)
        if (target_is_cpu_wide(observer->setup.target) || idmap_get(known, (u32)*pid) ||
            (proc_read_status(*pid, &status) && idmap_get(known, (u32)status.parent) &&
             *pid != getpid()))
            pids->items[kept++] = *pid;
    pids->count = kept;
}

static void pass_on_name(void *context, struct record *record)
{
    if (record->type == PERF_RECORD_COMM)
        pass_on(context, record);
}

/* Takes `pids`. Returns how many were refused. */
static size_t describe_processes(struct observer *observer, i32_vec *pids, u64 time)
{
    size_t refused = 0;
    const struct sampling *sampling = observer->setup.sampling;
    struct record_sink sink = {!time && sampling->description ? pass_on_name : pass_on, observer};
    vec_each (pid, pids)
        refused += !snapshot_process(*pid, time, sampling->with_addresses, &sink);
    vec_deinit(pids);
    return refused;
}

/* Some mmap records are gone, so /proc is asked what is mapped now. */
static void recover_side_band(struct observer *observer, const struct record *loss)
{
    i32_vec pids = {0};
    observer->tally.given_up[GIVEN_UP_SIDE_BAND] += loss->lost;
    if (observer->has_recovered)
        return;
    observer->has_recovered = true;
    list_processes(observer, &pids);
    describe_processes(observer, &pids, loss->time);
}

static void add_record(void *context, struct record *record)
{
    struct observer *observer = context;
    if (record->type == RECORD_PROBE_HIT || record->type == RECORD_LOST_HITS) {
        record_sink_add(&observer->setup.sink, record);
        return;
    }
    if (record->type == RECORD_WALK_MISS)
        live_machine_apply(&observer->live, record);
    else if (observer->waits)
        waits_add(observer->waits, record);
    if (observer->waits && record_is_mmap(record) &&
        record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL) /* its frames name the blocking calls */
        live_modules_prefetch_kernel(&observer->live.modules);
    if (record->type == RECORD_LOST_SIDE_BAND)
        recover_side_band(observer, record);
    if (record->type == RECORD_LOST_SWITCHES)
        observer->tally.given_up[GIVEN_UP_SWITCHES] += record->lost;
    if (record_is_switch(record)) /* the other kind only adds who came next */
        record->type = PERF_RECORD_SWITCH;
    if (record->type == PERF_RECORD_SWITCH && observer->setup.sampling->with_probes)
        record_sink_add(&observer->setup.sink, record); /* for the timer of calls alone */
    if (record->type == PERF_RECORD_SWITCH ? observer->setup.sampling->with_switches
                                           : record->type <= RECORD_LAST_KERNEL_TYPE)
        pass_on(observer, record);
}

static void unwind(void *context, struct record *record, u64 register_mask, enum stack_reach reach)
{
    struct observer *observer = context;
    if (observer->mend)
        observer->mend(observer->mend_context, record, register_mask);
    live_machine_unwind(&observer->live, record, register_mask, reach);
}

static void foresee(void *context, const struct coming_sample *samples, size_t count)
{
    struct observer *observer = context;
    if (!observer->mend) /* which depends on the records in between */
        live_machine_foresee(&observer->live, samples, count);
}

static void serve_kernel(void *context, const struct table_store *store)
{
    live_machine_serve_kernel(&((struct observer *)context)->live, store);
}

static void add_account(void *context, const struct event_account *account)
{
    struct observer *observer = context;
    if (observer->bookkeeper.ledger)
        ledger_add_account(observer->bookkeeper.ledger, account, &observer->tally);
}

static void add_unknown(void *context, i32 pid, i32 tid, u64 time)
{
    struct observer *observer = context;
    if (observer->bookkeeper.ledger)
        ledger_add_unknown(observer->bookkeeper.ledger, pid, tid, time);
}

struct source_sink observer_sink(struct observer *observer)
{
    return (struct source_sink){.records = {add_record, observer},
                                .unwind = unwind,
                                .foresee = foresee,
                                .serve_kernel = serve_kernel,
                                .account = add_account,
                                .given_up = observer->tally.given_up};
}

static bool look_through_proc(void *context, i32 pid, i32 tid, struct sample *stack,
                              struct record_look *look)
{
    struct live_machine *live = context;
    struct source_sink sink = live_machine_sink(live);
    struct record record = {.pid = pid, .tid = tid};
    struct thread_state state;
    if (thread_state_peek(live->arch, tid, &state) != THREAD_BLOCKED)
        return false;
    source_unwind_thread(&sink, live->arch, &state, &record);
    *stack = record.sample;
    *look = thread_state_as_look(live->arch, &state, stack);
    return true;
}

void observer_init(struct observer *observer, const struct observer_setup *setup)
{
    *observer = (struct observer){.setup = *setup};
    live_machine_init(&observer->live, setup->arch, setup->search, setup->permits);
    observer->live.names = (struct record_sink){pass_on, observer};
    if (setup->sampling->with_waits)
        observer->waits = waits_create(&(struct waits_setup){
            .machine = &observer->live.machine,
            .arch = setup->arch,
            .sink = {pass_on, observer},
            .event = setup->event_count,
            .follows_children = !setup->target->tids.count && !setup->sampling->ignores_children,
            .may_coarsen = !setup->sampling->wait_stacks_a_second,
            .clock = SYSTEM_CLOCK,
            .look = look_through_proc,
            .look_context = &observer->live,
            .add_unknown = add_unknown});
}

void observer_deinit(struct observer *observer)
{
    waits_destroy(observer->waits);
    bookkeeper_deinit(&observer->bookkeeper);
    live_machine_deinit(&observer->live);
    tally_deinit(&observer->tally);
}

void observer_describe_target(struct observer *observer)
{
    const struct observer_setup *setup = &observer->setup;
    i32_vec pids = {0};
    if (setup->sampling->description == DESCRIBE_NOTHING)
        return;
    if (target_is_cpu_wide(setup->target))
        proc_list_processes(&pids);
    else
        target_list_processes(setup->target, &pids);
    size_t refused = describe_processes(observer, &pids, 0);
    if (refused && !setup->target->takes_what_it_can)
        diag_warn(setup->diag, "the code of %zu process%s will have no names or stacks. %s",
                  refused, refused == 1 ? "" : "es",
                  permits_remedy(setup->permits, PRIVILEGE_OTHER_USERS_MAPS));
}

static bool is_of_target(const struct observer *observer, const struct thread *thread)
{
    const struct target *target = observer->setup.target;
    if (observer->setup.sampling->ignores_children &&
        (thread->process->birth ||
         (target_is_command(target) && thread->tid != thread->process->pid)))
        return false;
    bool is_new_child = thread->process->birth && target->pids.count && !target->tids.count;
    return target_is_command(target) || is_new_child ||
           i32_vec_contains(&target->pids, thread->process->pid) ||
           i32_vec_contains(&target->tids, thread->tid);
}

void observer_start(struct observer *observer)
{
    const struct idmap *threads = &observer->live.machine.threads;
    struct proc_times times;
    size_t position = 0;
    u64 now = clock_now();
    if (!observer->waits)
        return;
    waits_start(observer->waits);
    for (const struct thread *thread; (thread = idmap_next(threads, &position));)
        if (!thread->exit_time && is_of_target(observer, thread) &&
            proc_read_times(thread->tid, true, &times) && !times.has_ended)
            waits_add_thread(observer->waits, thread->process->pid, thread->tid,
                             times.is_runnable ? STATE_RUNNING : STATE_BLOCKED, now);
}

void observer_resume(struct observer *observer)
{
    observer->bookkeeper.is_paused = false;
    if (observer->waits)
        waits_start(observer->waits);
}

void observer_pause(struct observer *observer, u64 time)
{
    observer->bookkeeper.is_paused = true;
    observer->bookkeeper.covers_command = false;
    if (observer->waits)
        observer->thread_totals = waits_pause(observer->waits, time);
}

void observer_work(struct observer *observer)
{
    observer->has_recovered = false;
    exec_watch_work(&observer->bookkeeper.watch, clock_now());
    if (observer->waits)
        waits_work(observer->waits);
}

void observer_hand_over_waits(struct observer *observer)
{
    if (observer->waits)
        waits_hand_over(observer->waits);
}

void observer_finish(struct observer *observer, u64 time)
{
    if (observer->waits)
        observer->thread_totals = waits_finish(observer->waits, time);
}

void observer_renew(struct observer *observer)
{
    const struct observer_setup *setup = &observer->setup;
    i32_vec pids = {0};
    list_processes(observer, &pids);
    live_machine_clear(&observer->live, setup->search, setup->permits);
    describe_processes(observer, &pids, 0);
}
