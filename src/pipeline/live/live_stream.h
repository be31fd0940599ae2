/* The records of a running target, in time order, with the machine kept current and stacks unwound.
 */
#pragma once

#include "capture/perf/drain.h"
#include "capture/process/live_modules.h"
#include "capture/process/snapshot.h"
#include "capture/process/thread_state.h"
#include "event/tally.h"
#include "pipeline/live/live_source.h"
#include "pipeline/live/waits.h"

/* A stack is completed from the live process only this soon after its sample. */
#define MAX_COMPLETION_LAG_MS 2

struct live_stream {
    const struct target *target;
    const struct permits *permits;
    const struct diag *diag;
    const struct arch *arch;
    struct record_sink sink;
    u32 sampled; /* how many events the user has; samples of waiting have this number */

    struct live_source *source; /* NULL for the rings, which take the next two */
    struct sampler sampler;
    struct drain *drain;
    struct machine machine;
    struct live_modules modules;
    struct unwinder *unwinder;
    struct waits *waits; /* NULL unless waiting is recorded */
    struct wait_totals wait_totals;
    struct tally tally;
    u64 dropped, lost_side_band;
    u64 last_time;
    bool is_sampling, needs_snapshot, passes_switches, passes_data_maps;
    buffer stack;
};

struct live_stream_setup {
    struct sampler_setup sampler;
    struct evlist *events;
    const struct arch *arch;
    const struct debug_search *search;
    struct record_sink sink; /* side-band records come with event 0 */
    struct live_source *source;
    struct supervisor *supervisor; /* for a source */
};

/* With no source of its own, for a caller who will bring the records. */
void live_stream_init(struct live_stream *stream, const struct live_stream_setup *setup);
/* Opens the events, not yet sampling. Close it also after a failure. */
struct error *live_stream_open(struct live_stream *stream,
                               const struct live_stream_setup *setup) MUST_CHECK;
void live_stream_close(struct live_stream *stream);

/* Describes what is already running. Call it once, before the first pump. */
void live_stream_snapshot(struct live_stream *stream);
/* Starts sampling, for a target that does not start it with an exec. */
void live_stream_start(struct live_stream *stream);
/* Readable when there is something to pump. */
int live_stream_fd(const struct live_stream *stream);
/* The latest time for the next live_stream_pump(). */
u64 live_stream_due(const struct live_stream *stream);
/* Passes on all that has arrived. */
void live_stream_pump(struct live_stream *stream);
/* Has the next pump bring all up to now. */
void live_stream_catch_up(struct live_stream *stream);
/* Forgets all processes and files, and describes those that are running anew. Sampling goes on. */
void live_stream_renew(struct live_stream *stream);
/* Stops sampling and passes on the rest. */
void live_stream_stop(struct live_stream *stream);

/* Applies a side-band record to the machine, and passes it on. It is a record sink's function. */
void live_stream_add(void *context, struct record *record);
/* Passes on a record that needs no more work. */
void live_stream_deliver(struct live_stream *stream, struct record *record);
/* Gives `record`, whose ids are set, the stack of a thread that is not running. */
void live_stream_unwind_state(struct live_stream *stream, const struct thread_state *state,
                              struct record *record);
/* The same from a copy of the stack, and past that from the thread if it `holds_still`. */
void live_stream_unwind_copy(struct live_stream *stream, const struct thread_state *state,
                             const u8 *stack, size_t size, bool holds_still, struct record *record);
