#include "formats/counts_io.h"

#define MOST_COUNTS 256

enum {
    ONLY_IN_USER_SPACE = 1,
    ON_SOME_CORES = 2,
};

void counts_write(buffer *bytes, const struct evlist *events, const struct counts *counts)
{
    for (size_t i = 0; i < events->events.count; i++) {
        const struct event *event = &events->events.items[i];
        const struct count *count = counts_at(counts, i, 0);
        const u64 numbers[] = {event->attr.type,
                               event->attr.config,
                               (event->attr.exclude_kernel ? ONLY_IN_USER_SPACE : 0U) |
                                   (event->is_on_some_cores ? ON_SOME_CORES : 0U),
                               count->state,
                               count->group,
                               count->value,
                               count->enabled,
                               count->running};
        buffer_string(bytes, event->name);
        buffer_string(bytes, event->whole ? event->whole : "");
        array_each (number, numbers)
            buffer_uleb(bytes, *number);
    }
}

bool counts_read(struct cursor *cursor, struct evlist *events, struct counts *counts)
{
    while (cursor_left(cursor) && events->events.count < MOST_COUNTS) {
        struct event *event =
            evlist_add(events, &(struct perf_event_attr){0}, cursor_string(cursor));
        const char *whole = cursor_string(cursor);
        event->whole = *whole ? xstrdup(whole) : NULL;
        event->attr.type = (u32)cursor_uleb(cursor);
        event->attr.config = cursor_uleb(cursor);
        u64 flags = cursor_uleb(cursor), state = cursor_uleb(cursor);
        event->attr.exclude_kernel = (flags & ONLY_IN_USER_SPACE) != 0;
        event->is_on_some_cores = flags & ON_SOME_CORES;
        struct count count = {.state = MIN(state, COUNT_FAILED), .group = (u32)cursor_uleb(cursor)};
        count.value = cursor_uleb(cursor);
        count.enabled = cursor_uleb(cursor);
        count.running = cursor_uleb(cursor);
        vec_push(&counts->values, count);
    }
    return !cursor->failed;
}
