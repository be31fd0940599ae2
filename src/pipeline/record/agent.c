#include "pipeline/record/agent.h"

#include <malloc.h>

#include "base/file.h"
#include "binary/elf/debuginfod.h"
#include "capture/host.h"
#include "formats/window_folder.h"
#include "pipeline/record/announcer.h"
#include "pipeline/record/recording_file.h"

#define WATCH_INTERVAL SECOND
/* Files, their names and mount namespaces are held once seen, so all is let go now and then. */
#define RENEWAL_INTERVAL (1800 * SECOND)
#define RENEWAL_GROWTH (32 * MIB)

struct agent {
    struct agent_request *request;
    const struct diag *diag;
    struct permits permits;
    struct debug_search search;
    struct supervisor supervisor;
    struct live_stream stream;
    int folder;
    struct recording_file window;
    struct announcer announcer;
    bool has_window;
    u64 window_start, window_date, lost_side_band, windows;
    u64 next_renewal, settled_memory;
};

static void take_record(void *context, struct record *record)
{
    struct agent *agent = context;
    bool is_idle = record->type == PERF_RECORD_SAMPLE && !record->pid;
    if (agent->has_window && !is_idle)
        announcer_add(&agent->announcer, record);
}

static struct error *open_window(struct agent *agent)
{
    const struct record_request *request = &agent->request->record;
    struct recording_file *window = &agent->window;
    AUTO_FREE char *path = xasprintf("%s/" OPEN_WINDOW, agent->request->folder);
    unlink(path);
    struct error *error = recording_file_open(window, request, path);
    error = error ? error : output_file_commit(&window->file);
    if (error) {
        recording_file_close(window);
        return error;
    }
    recording_set_fact(&window->recording, FACT_START_DATE, agent->window_date);
    recording_file_start(window, request, &agent->stream);
    agent->announcer =
        (struct announcer){.machine = &agent->stream.machine, .sink = {recording_file_add, window}};
    announcer_start(&agent->announcer);
    agent->has_window = true;
    return NULL;
}

static struct error *close_window(struct agent *agent, u64 length)
{
    const struct agent_request *request = agent->request;
    struct recording_file *window = &agent->window;
    AUTO_FREE char *path = NULL;
    if (!agent->has_window)
        return NULL;
    agent->has_window = false;
    live_modules_watch(&agent->stream.modules);
    live_modules_reload_jit(&agent->stream.modules);
    recording_set_fact(&window->recording, FACT_WALL_TIME, length);
    recording_set_fact(&window->recording, FACT_LOST_SIDE_BAND,
                       agent->stream.lost_side_band - agent->lost_side_band);
    agent->lost_side_band = agent->stream.lost_side_band;
    recording_file_finish(window, NULL);
    struct error *error = writer_error(&window->writer);
    announcer_deinit(&agent->announcer);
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
    if (agent->stream.source ||
        (now < agent->next_renewal && memory < agent->settled_memory + RENEWAL_GROWTH))
        return;
    live_stream_renew(&agent->stream);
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
static void turn_window(struct agent *agent, u64 now)
{
    warn_of(agent, close_window(agent, now - agent->window_start));
    agent->window_date += now - agent->window_start;
    if (llabs((i64)(clock_to_date(now) - agent->window_date)) > (i64)SECOND) /* the clock was set */
        agent->window_date = clock_to_date(now);
    agent->window_start = now;
    renew_if_due(agent, now);
    warn_of(agent, open_window(agent));
}

static void sample_until_stopped(struct agent *agent)
{
    u64 every = agent->request->every, next_turn = agent->window_start + every, next_watch = 0;
    while (!agent->supervisor.reason) {
        supervisor_wait(&agent->supervisor, live_stream_fd(&agent->stream), next_turn);
        u64 now = clock_now();
        if (now >= next_turn)
            live_stream_catch_up(&agent->stream);
        live_stream_pump(&agent->stream);
        if (now >= next_watch) {
            live_modules_watch(&agent->stream.modules);
            next_watch = now + WATCH_INTERVAL;
        }
        if (now >= next_turn && !agent->supervisor.reason) {
            turn_window(agent, now);
            next_turn += (1 + (now - next_turn) / every) * every;
        }
    }
    live_stream_stop(&agent->stream);
}

static struct error *run(struct agent *agent)
{
    struct record_request *request = &agent->request->record;
    const struct arch *arch = host_arch();
    TRY(target_check(&request->target));
    TRY(record_request_settle(request, arch, &agent->permits, agent->diag));
    TRY(window_folder_open(agent->request->folder, &agent->folder));
    TRY(live_stream_open(&agent->stream,
                         &(struct live_stream_setup){.sampler = {.target = &request->target,
                                                                 .sampling = &request->sampling,
                                                                 .permits = &agent->permits,
                                                                 .diag = agent->diag},
                                                     .events = &request->events,
                                                     .arch = arch,
                                                     .search = &agent->search,
                                                     .sink = {take_record, agent},
                                                     .source = request->source,
                                                     .supervisor = &agent->supervisor}));
    live_stream_snapshot(&agent->stream);
    agent->window_date = clock_to_date(agent->window_start = clock_now());
    agent->next_renewal = agent->window_start + RENEWAL_INTERVAL;
    live_stream_start(&agent->stream);
    TRY(supervisor_start(&agent->supervisor, request->duration));
    TRY(open_window(agent));
    sample_until_stopped(agent);
    return close_window(agent, agent->supervisor.stop_time -
                                   MIN(agent->supervisor.stop_time, agent->window_start));
}

struct error *agent_run(struct agent_request *request, const struct diag *diag, u64 *windows)
{
    AUTO_FREE struct agent *agent = xzalloc(1, sizeof(*agent));
    *agent = (struct agent){.request = request,
                            .diag = diag,
                            .permits = permits_read(),
                            .search = {.debuginfod = debuginfod_create(diag), .diag = diag},
                            .folder = -1};
    request->record.sampling.is_patient = true;
    supervisor_init(&agent->supervisor, &request->record.target);
    agent->supervisor.check_interval = WATCH_INTERVAL;
    struct error *error = run(agent);
    live_stream_close(&agent->stream);
    debuginfod_destroy(agent->search.debuginfod);
    supervisor_deinit(&agent->supervisor);
    fd_close(&agent->folder);
    *windows = agent->windows;
    return error;
}
