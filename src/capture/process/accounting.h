/* The counts that the kernel keeps for every task, from rusage and /proc. They need no perf events.
 */
#pragma once

#include "base/table.h"
#include "capture/process/supervisor.h"
#include "event/evlist.h"

enum account {
    ACCOUNT_CPU_TIME,
    ACCOUNT_MINOR_FAULTS,
    ACCOUNT_MAJOR_FAULTS,
    ACCOUNT_SWITCHES,
    ACCOUNT_COUNT,
};

/* The last that was seen of a thread, whose figure vanishes with it. */
struct accounted_thread {
    i32 key;
    u64 switches;
};

struct accounting {
    const struct supervisor *supervisor;
    struct task_watch watch; /* of an attached target */
    TABLE(struct accounted_thread) threads;
    u64 at_start[ACCOUNT_COUNT], totals[ACCOUNT_COUNT];
    u64 last_update;
};

void accounting_init(struct accounting *accounting, const struct supervisor *supervisor);
void accounting_deinit(struct accounting *accounting);

bool accounting_knows(const struct event *event);
/* Without this, a command's counts run from its start. */
void accounting_start(struct accounting *accounting);
void accounting_update(struct accounting *accounting);
u64 accounting_value(const struct accounting *accounting, const struct event *event);
