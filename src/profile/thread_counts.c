#include "profile/thread_counts.h"

#include "event/hybrid/parts.h"

void thread_counts_add(thread_counts *counts, const struct evlist *events,
                       const struct record *record)
{
    size_t position = 0;
    u32 event;
    u64 count;
    while (record->type == PERF_RECORD_READ &&
           record_next_count(events, record, &position, &event, &count)) {
        struct thread_count wanted = {
            .key = {record->pid, record->tid, evlist_whole_of(events, event)}};
        if (!event_is_dummy(&events->events.items[event].attr))
            table_get(counts, wanted.key)->count += count;
    }
}
