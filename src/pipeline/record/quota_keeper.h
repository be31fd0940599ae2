/* Follows the CPU quotas of a session's processes, for as long as it is on. */
#pragma once

#include "capture/cpu_quota.h"
#include "pipeline/live/session.h"

/* A zeroed one does nothing. */
struct quota_keeper {
    struct live_session *session;
    struct quota_watch watch;
    bool is_on;
    size_t position;      /* among the machine's processes */
    struct cpu_quota sum; /* of the watches that have ended */
};

/* Once the session has started. It stays zeroed unless the target's waits are recorded. */
void quota_keeper_start(struct quota_keeper *keeper, struct live_session *session);
void quota_keeper_deinit(struct quota_keeper *keeper);

void quota_keeper_turn(struct quota_keeper *keeper, bool is_on);
/* The throttling since the last call. */
struct cpu_quota quota_keeper_take(struct quota_keeper *keeper);
