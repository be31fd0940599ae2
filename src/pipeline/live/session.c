#include "pipeline/live/session.h"

#include <errno.h>
#include <sched.h>

#include "binary/elf/debuginfod.h"
#include "capture/host.h"
#include "pipeline/interpreted/interpreters.h"
#include "unwind/kernel/kernel_tables.h"

/* How often perf maps are looked at. An agent may have a whole machine's to watch. */
#define WATCH_INTERVAL (50 * MILLISECOND)
#define AGENT_WATCH_INTERVAL SECOND
/* The kernel's tables are made in slices, so that no sample waits long to be completed. */
#define TABLE_SLICE (2 * MILLISECOND)
#define TABLE_INTERVAL (4 * TABLE_SLICE)

void live_session_init(struct live_session *session, struct record_request *request,
                       const struct target *watched, const struct diag *diag)
{
    *session =
        (struct live_session){.request = request,
                              .diag = diag,
                              .arch = host_arch(),
                              .permits = permits_read(),
                              .search = {.debuginfod = debuginfod_create(diag), .diag = diag}};
    supervisor_init(&session->supervisor, watched, diag);
}

static void drop_record(UNUSED void *context, UNUSED struct record *record)
{
}

void live_session_deinit(struct live_session *session)
{
    if (session->is_open) {
        session->observer.setup.sink = (struct record_sink){drop_record, NULL};
        live_session_stop(session);
        observer_deinit(&session->observer);
    }
    run_loop_deinit(&session->loop);
    debuginfod_destroy(session->search.debuginfod);
    supervisor_deinit(&session->supervisor);
}

struct error *live_session_settle(struct live_session *session)
{
    return record_request_settle(session->request, session->arch, &session->permits, session->diag);
}

static bool starts_at_exec(const struct record_request *request)
{
    return target_is_command(&request->target) && !request->delay;
}

static bool sleep_until(void *context, int fd, int other_fd, u64 until)
{
    struct supervisor *supervisor = &((struct live_session *)context)->supervisor;
    if (!supervisor->reason)
        supervisor_wait_for_either(supervisor, fd, other_fd, until);
    return !supervisor->reason;
}

static void after_pump(void *context)
{
    observer_work(&((struct live_session *)context)->observer);
}

static bool has_jit_code(void *context)
{
    return ((const struct live_modules *)context)->jit_modules.count != 0;
}

static void watch_jit_code(void *context, UNUSED u64 now)
{
    live_modules_watch(context);
}

static bool has_tables_to_make(void *context)
{
    const struct live_machine *live = context;
    return live->kernel && module_tables_have_work(&live->kernel->modules);
}

static void make_tables(void *context, UNUSED u64 now)
{
    const struct live_machine *live = context;
    for (u64 end = clock_now() + TABLE_SLICE; has_tables_to_make(context) && clock_now() < end;)
        module_tables_work(&live->kernel->modules);
}

static u64 time_to_poll(void *live)
{
    return interpreters_due(((struct live_machine *)live)->interpreters);
}

static void poll_interpreters(void *live, UNUSED u64 now)
{
    interpreters_work(((struct live_machine *)live)->interpreters, clock_now());
}

/* After the fork, so that ferv's threads inherit it and the command does not. */
static struct error *take_priority(u64 priority)
{
    if (!priority || sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){(int)priority}) == 0)
        return NULL;
    return error_remedy(error_new("cannot take a real-time priority: %s", strerror(errno)),
                        "Run with CAP_SYS_NICE or sudo, or leave out -r.");
}

struct error *live_session_open(struct live_session *session, const struct record_sink *sink)
{
    struct record_request *request = session->request;
    TRY(supervisor_fork(&session->supervisor, request->keeps_stdout));
    TRY(take_priority(request->priority));
    observer_init(&session->observer,
                  &(struct observer_setup){.target = &request->target,
                                           .sampling = &request->sampling,
                                           .event_count = (u32)request->events.events.count,
                                           .arch = session->arch,
                                           .search = &session->search,
                                           .permits = &session->permits,
                                           .diag = session->diag,
                                           .sink = *sink});
    run_loop_init(&session->loop, &(struct run_loop_setup){request->source, SYSTEM_CLOCK,
                                                           sleep_until, after_pump, session});
    run_loop_add(&session->loop,
                 (struct chore){.run = watch_jit_code,
                                .is_wanted = has_jit_code,
                                .context = &session->observer.live.modules,
                                .interval = request->sampling.is_agent ? AGENT_WATCH_INTERVAL
                                                                       : WATCH_INTERVAL});
    run_loop_add(&session->loop, (struct chore){.run = poll_interpreters,
                                                .next = time_to_poll,
                                                .context = &session->observer.live});
    run_loop_add(&session->loop, (struct chore){.run = make_tables,
                                                .is_wanted = has_tables_to_make,
                                                .context = &session->observer.live,
                                                .interval = TABLE_INTERVAL});
    session->is_open = true;
    return request->source->ops->open(
        request->source, &(struct source_setup){.target = &request->target,
                                                .sampling = &request->sampling,
                                                .events = &request->events,
                                                .arch = session->arch,
                                                .permits = &session->permits,
                                                .diag = session->diag,
                                                .supervisor = &session->supervisor,
                                                .starts_at_exec = starts_at_exec(request),
                                                .sink = observer_sink(&session->observer)});
}

static void describe_source(struct live_source *source)
{
    if (source->ops->describe)
        source->ops->describe(source);
}

void live_session_describe(struct live_session *session)
{
    describe_source(session->request->source);
    observer_describe_target(&session->observer);
}

void live_session_renew(struct live_session *session)
{
    observer_renew(&session->observer);
    describe_source(session->request->source);
}

static void start_sampling(void *context, UNUSED u64 now)
{
    struct live_session *session = context;
    struct live_source *source = session->request->source;
    if (source->ops->start)
        source->ops->start(source);
    observer_start(&session->observer);
    if (session->on_start)
        session->on_start(session->start_context);
}

struct error *live_session_start(struct live_session *session, void (*on_start)(void *context),
                                 void *context)
{
    const struct record_request *request = session->request;
    session->on_start = on_start;
    session->start_context = context;
    /* The kernel's symbols name the calls that block. To wait for them later would be to miss the
     * first locks. */
    struct task *kernel_names = &session->observer.live.modules.kallsyms_task;
    if (kernel_names->is_running)
        task_finish(kernel_names, NULL, NULL);
    if (starts_at_exec(request))
        observer_start(&session->observer);
    else if (!request->delay)
        start_sampling(session, 0);
    u64 delay = request->delay == DELAY_UNTIL_ENABLED ? 0 : request->delay;
    TRY(supervisor_start(&session->supervisor, request->duration ? delay + request->duration : 0));
    if (delay)
        run_loop_add(&session->loop, (struct chore){.run = start_sampling,
                                                    .context = session,
                                                    .due = session->supervisor.start_time + delay});
    return NULL;
}

void live_session_stop(struct live_session *session)
{
    struct live_source *source = session->request->source;
    if (!session->is_stopped)
        observer_finish(&session->observer, source->ops->stop(source));
    session->is_stopped = true;
}
