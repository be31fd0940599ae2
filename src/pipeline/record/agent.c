#include "pipeline/record/agent.h"

#include <malloc.h>

#include "base/file.h"
#include "formats/window_folder.h"
#include "pipeline/live/session.h"
#include "pipeline/record/introducer.h"
#include "pipeline/record/recording_file.h"

#define TARGET_CHECK_INTERVAL SECOND
/* Files, their names and mount namespaces are held once seen, so all is let go now and then. */
#define RENEWAL_INTERVAL (1800 * SECOND)
#define RENEWAL_GROWTH (32 * MIB)

struct agent {
    struct agent_request *request;
    const struct diag *diag;
    struct live_session session;
    struct dwarf_allowance allowance;
    int folder;
    struct recording_file window;
    struct introducer introducer;
    code_outlines outlines;
    bool has_window;
    u64 window_start, window_date, windows;
    u64 given_up[GIVEN_UP_COUNT]; /* before this window */
    u64 next_renewal, settled_memory;
};

static void take_record(void *context, struct record *record)
{
    struct agent *agent = context;
    bool is_idle = record->type == PERF_RECORD_SAMPLE && !record->pid;
    if (agent->has_window && !is_idle)
        introducer_add(&agent->introducer, record);
}

static struct error *open_window(struct agent *agent)
{
    const struct record_request *request = &agent->request->record;
    struct recording_file *window = &agent->window;
    AUTO_FREE char *path = xasprintf("%s/" OPEN_WINDOW, agent->request->folder);
    unlink(path);
    struct error *error = recording_file_open(window, request, path);
    window->file.holds_folder = true;
    error = error ? error : output_file_commit(&window->file);
    if (error) {
        recording_file_close(window);
        return error;
    }
    recording_set_fact(&window->recording, FACT_START_DATE, agent->window_date);
    recording_file_start(window, request, &agent->session.observer);
    window->names.outlines = &agent->outlines;
    introducer_init(&agent->introducer, &agent->session.observer.live.machine,
                    &(struct record_sink){recording_file_add, window});
    agent->has_window = true;
    return NULL;
}

static void note_given_up(struct agent *agent)
{
    const u64 *so_far = agent->session.observer.tally.given_up;
    u64 amounts[GIVEN_UP_COUNT];
    for (enum given_up what = 0; what < GIVEN_UP_COUNT; what++) {
        amounts[what] = so_far[what] - agent->given_up[what];
        agent->given_up[what] = so_far[what];
    }
    recording_add_given_up(&agent->window.recording, amounts);
}

static struct error *close_window(struct agent *agent, u64 length)
{
    const struct agent_request *request = agent->request;
    struct recording_file *window = &agent->window;
    struct observer *observer = &agent->session.observer;
    AUTO_FREE char *path = NULL;
    if (!agent->has_window)
        return NULL;
    agent->has_window = false;
    live_modules_watch(&observer->live.modules);
    live_modules_reload_jit(&observer->live.modules);
    recording_set_fact(&window->recording, FACT_WALL_TIME, length);
    note_given_up(agent);
    recording_file_finish(window, NULL);
    struct error *error = writer_error(&window->writer);
    introducer_deinit(&agent->introducer);
    recording_file_close(window);
    error = error ? error : window_folder_add(request->folder, agent->window_date, &path);
    if (!error && request->on_window)
        request->on_window(request->context, path);
    agent->windows += !error;
    window_folder_trim(request->folder, request->keep);
    return error;
}

static u64 memory_in_use(void)
{
    AUTO_FREE char *text = file_read_text("/proc/self/statm");
    return text && strchr(text, ' ')
               ? strtoull(strchr(text, ' '), NULL, 10) * (u64)sysconf(_SC_PAGESIZE)
               : 0;
}

static void renew_if_due(struct agent *agent, u64 now)
{
    malloc_trim(0);
    u64 memory = memory_in_use();
    agent->settled_memory = agent->settled_memory ? agent->settled_memory : memory;
    if (now < agent->next_renewal && memory < agent->settled_memory + RENEWAL_GROWTH)
        return;
    code_outlines_deinit(&agent->outlines);
    live_session_renew(&agent->session);
    agent->next_renewal = now + RENEWAL_INTERVAL;
    agent->settled_memory = 0;
}

/* A full disk may pass, so the agent goes on. */
static void warn_of(const struct agent *agent, struct error *error)
{
    if (error)
        diag_warn(agent->diag, "a window was lost: %s", error->message);
    error_destroy(error);
}

/* Samples wait in the drain meanwhile, and go into the next window. */
static void turn_window(void *context, u64 now)
{
    struct agent *agent = context;
    warn_of(agent, close_window(agent, now - agent->window_start));
    agent->window_date += now - agent->window_start;
    if (llabs((i64)(clock_to_date(now) - agent->window_date)) > (i64)SECOND) /* the clock was set */
        agent->window_date = clock_to_date(now);
    agent->window_start = now;
    renew_if_due(agent, now);
    warn_of(agent, open_window(agent));
}

static struct error *run(struct agent *agent)
{
    struct live_session *session = &agent->session;
    u64 every = agent->request->every;
    TRY(target_check(&session->request->target));
    TRY(live_session_settle(session));
    TRY(window_folder_open(agent->request->folder, &agent->folder));
    TRY(live_session_open(session, &(struct record_sink){take_record, agent}));
    live_session_describe(session);
    bookkeeper_start(&session->observer.bookkeeper, session->request, &session->supervisor,
                     &session->observer.live.machine);
    agent->window_date = clock_to_date(agent->window_start = clock_now());
    agent->next_renewal = agent->window_start + RENEWAL_INTERVAL;
    TRY(live_session_start(session, NULL, NULL));
    TRY(open_window(agent));
    run_loop_add(&session->loop, (struct chore){.run = turn_window,
                                                .context = agent,
                                                .due = agent->window_start + every,
                                                .interval = every,
                                                .needs_all_records = true});
    while (run_loop_turn(&session->loop, -1, UINT64_MAX))
        continue;
    live_session_stop(session);
    u64 end = session->supervisor.stop_time;
    return close_window(agent, end - MIN(end, agent->window_start));
}

struct error *agent_run(struct agent_request *request, const struct diag *diag, u64 *windows)
{
    AUTO_FREE struct agent *agent = xzalloc(1, sizeof(*agent));
    *agent = (struct agent){.request = request, .diag = diag, .folder = -1};
    request->record.sampling.is_agent = true;
    /* Windows that are not kept are only for --push, which sends no command line. */
    request->record.omits_cmdlines |= !request->keep;
    live_session_init(&agent->session, &request->record, &request->record.target, diag);
    agent->allowance = (struct dwarf_allowance){.size = request->max_dwarf};
    agent->session.search.allowance = &agent->allowance;
    agent->session.supervisor.check_interval = TARGET_CHECK_INTERVAL;
    struct error *error = run(agent);
    live_session_deinit(&agent->session);
    code_outlines_deinit(&agent->outlines);
    fd_close(&agent->folder);
    *windows = agent->windows;
    return error;
}
