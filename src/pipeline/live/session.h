/*
 * One live measurement: a request's source, the observer and a sink, joined by the run loop. Go
 * through init, settle, open, describe, start, the loop's turns, and stop.
 */
#pragma once

#include "pipeline/live/observer.h"
#include "pipeline/live/request.h"
#include "pipeline/live/run_loop.h"

struct live_session {
    struct record_request *request;
    const struct diag *diag;
    const struct arch *arch; /* may be NULL */
    struct permits permits;
    struct debug_search search;
    struct supervisor supervisor;
    struct observer observer;
    struct run_loop loop;
    void (*on_start)(void *context);
    void *start_context;
    bool is_open, is_stopped;
};

/* It must stay where it is. The run ends with `watched`, which is usually the request's target. */
void live_session_init(struct live_session *session, struct record_request *request,
                       const struct target *watched, const struct diag *diag);
/* At any step. It waits for a command that is still running. */
void live_session_deinit(struct live_session *session);

/* See record_request_settle(). */
struct error *live_session_settle(struct live_session *session) MUST_CHECK;
/* Forks any command and opens the source, not yet sampling. The sink gets nothing yet. */
struct error *live_session_open(struct live_session *session,
                                const struct record_sink *sink) MUST_CHECK;
/* Gives the sink what is already running. */
void live_session_describe(struct live_session *session);
/*
 * Lets the command go. Sampling starts after the request's delay; `on_start`, which may be NULL, is
 * called then, unless the command's exec does it.
 */
struct error *live_session_start(struct live_session *session, void (*on_start)(void *context),
                                 void *context) MUST_CHECK;
/* Stops sampling, and gives the sink the rest. */
void live_session_stop(struct live_session *session);

/* Lets go of all that has been learned of processes and files. Sampling goes on. */
void live_session_renew(struct live_session *session);
