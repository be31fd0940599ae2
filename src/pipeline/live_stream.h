/* The records of a running target, in time order, with the machine kept current and stacks unwound.
 */
#pragma once

#include "capture/drain.h"
#include "capture/live_modules.h"
#include "capture/snapshot.h"
#include "event/tally.h"

/* A stack is completed from the live process only this soon after its sample. */
#define MAX_COMPLETION_LAG_MS 2

struct live_stream {
    const struct target *target;
    const struct permits *permits;
    const struct diag *diag;
    struct record_sink sink;

    struct sampler sampler;
    struct drain *drain;
    struct machine machine;
    struct live_modules modules;
    struct unwinder *unwinder;
    struct tally tally;
    u64 dropped, lost_side_band;
    u64 last_time;
    bool needs_snapshot;
};

struct live_stream_setup {
    struct sampler_setup sampler;
    struct evlist *events;
    const struct arch *arch;
    const struct debug_search *search;
    struct record_sink sink; /* side-band records come with event 0 */
};

/* Opens the events, not yet sampling. Close it also after a failure. */
struct error *live_stream_open(struct live_stream *stream,
                               const struct live_stream_setup *setup) MUST_CHECK;
void live_stream_close(struct live_stream *stream);

/* Describes what is already running. Call it once, before the first pump. */
void live_stream_snapshot(struct live_stream *stream);
/* Passes on all that has arrived. */
void live_stream_pump(struct live_stream *stream);
/* Stops sampling and passes on the rest. */
void live_stream_stop(struct live_stream *stream);
