#include "pipeline/live/sample_memory.h"

#include "base/clock.h"
#include "capture/process/process_memory.h"

static size_t read_sampled_process(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct record *record = context;
    return process_memory_read(record->tid, address, bytes, size);
}

static u64 time_since_sample(void *context)
{
    const struct record *record = context;
    return MAX(clock_now() - record->time, 1);
}

struct live_memory sample_memory(struct record *record, enum stack_reach reach)
{
    return (struct live_memory){{read_sampled_process, record},
                                reach >= REACH_COPIED ? NULL : time_since_sample,
                                reach == REACH_NOTHING,
                                NULL};
}
