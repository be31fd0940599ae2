#include "capture/control/event_filter.h"

#include <errno.h>
#include <sys/ioctl.h>

bool event_filter_add(struct evlist *events, const char *condition)
{
    bool has_tracepoint = false;
    for (size_t i = events->last_parsed; i < events->events.count; i++) {
        struct event *event = &events->events.items[i];
        if (event->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        AUTO_FREE char *earlier = event->filter;
        event->filter =
            earlier ? xasprintf("(%s) && (%s)", earlier, condition) : xstrdup(condition);
        has_tracepoint = true;
    }
    return has_tracepoint;
}

struct error *event_filter_apply(const struct event *event, int fd)
{
    if (!event->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) == 0)
        return NULL;
    return error_remedy(
        error_new("the kernel refuses the filter '%s' for %s: %s", event->filter, event->name,
                  strerror(errno)),
        "Compare fields of the event with constants, as in 'fd == 1 && count > 100'. Its format "
        "file in /sys/kernel/tracing/events lists them.");
}
