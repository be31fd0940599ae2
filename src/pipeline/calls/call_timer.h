/*
 * Times the calls of some functions beside a recording. A command is held whenever it has loaded
 * code, so that no call is missed. A process that was running already is not, and the time until
 * its new code has probes is noted.
 */
#pragma once

#include "formats/writer.h"
#include "pipeline/live/session.h"

#define MOST_TIMED_CALLS 20000000

struct call_timer;

/* Once the session is open. Destroy it also after a failure, and only after the session. */
struct error *call_timer_create(struct live_session *session, struct recording *recording,
                                struct writer *writer, struct call_timer **result) MUST_CHECK;
void call_timer_destroy(struct call_timer *timer);

/* Show it each record that the session's sink gets. Returns whether that was for it alone. */
bool call_timer_add(struct call_timer *timer, const struct record *record);

/* These two come before and after the session's start. Each fails if a function cannot be timed. */
struct error *call_timer_prepare(struct call_timer *timer) MUST_CHECK;
struct error *call_timer_start(struct call_timer *timer) MUST_CHECK;
/* Before the session stops or goes. The timer may be NULL, as it may in the next. */
void call_timer_stop(struct call_timer *timer);
/* After it has stopped: writes the rest. */
void call_timer_finish(struct call_timer *timer);
