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

/* The last that was seen of a task, whose figures vanish with it. */
struct accounted_task {
    i32 key;
    u64 values[ACCOUNT_COUNT];
};

struct accounting {
    const struct supervisor *supervisor;
    TABLE(struct accounted_task) tasks;
    u64 at_start[ACCOUNT_COUNT], totals[ACCOUNT_COUNT];
    u64 last_update;
};

void accounting_init(struct accounting *accounting, const struct supervisor *supervisor);
void accounting_deinit(struct accounting *accounting);

bool accounting_knows(const struct event *event);
/* Without this, counts run from the start of each task. */
void accounting_start(struct accounting *accounting);
void accounting_update(struct accounting *accounting);
u64 accounting_value(const struct accounting *accounting, const struct event *event);
