#include "pipeline/live/sample_memory.h"

#include "base/clock.h"
#include "capture/process/process_memory.h"

/* The stack of a thread that has run on is completed only this soon after its sample. */
#define MOST_COMPLETION_LAG (2 * MILLISECOND)

static size_t read_sampled_process(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct record *record = context;
    return process_memory_read(record->tid, address, bytes, size);
}

static bool sample_is_fresh(void *context)
{
    const struct record *record = context;
    return clock_now() - record->time <= MOST_COMPLETION_LAG;
}

static bool is_always_fresh(UNUSED void *context)
{
    return true;
}

struct live_memory sample_memory(struct record *record, enum stack_reach reach)
{
    return (struct live_memory){{read_sampled_process, record},
                                reach == REACH_ALL ? is_always_fresh : sample_is_fresh};
}
