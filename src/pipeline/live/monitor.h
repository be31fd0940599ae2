/* A profile of what is running now: rings to profile, with old samples decaying. */
#pragma once

#include "capture/process/supervisor.h"
#include "pipeline/live/live_stream.h"
#include "pipeline/record/recorder.h"
#include "profile/profile.h"

struct monitor {
    struct profile shown; /* changes only in monitor_update() */
    struct profile fresh; /* has the locations of both */
    const struct arch *arch;
    struct live_stream stream;
    bool is_frozen; /* new samples are dropped */

    struct record_request *request;
    struct permits permits;
    struct debug_search search;
    struct target watched;
    struct supervisor supervisor;
    int ready, watched_fd;
    u64 seed, next_watch;
};

/* It must stay where it is. Close it also after a failure. The request's output is not used. */
struct error *monitor_open(struct monitor *monitor, struct record_request *request,
                           bool merges_threads, const struct diag *diag) MUST_CHECK;
void monitor_close(struct monitor *monitor);

/* Takes samples until `fd` (or -1) is readable or `until` has come. False once it is all over. */
bool monitor_wait(struct monitor *monitor, int fd, u64 until);
/* Ages the shown profile and adds the new samples; or with `zeroes`, drops both. */
void monitor_update(struct monitor *monitor, bool zeroes);
