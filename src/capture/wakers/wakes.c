#include "capture/wakers/wakes.h"

#include <sys/stat.h>

#include "base/file.h"
#include "capture/sampling.h"
#include "event/tracefs.h"

#define TRACEPOINT "sched:sched_waking"
/* Of a tracepoint's common flags. */
#define IN_HARD_INTERRUPT 0x08
#define IN_SOFT_INTERRUPT 0x10
#define FIRST_PID_NAMESPACE 0xeffffffc /* its inode */

/* A tracepoint has the ids of the first namespace, and all other records those of ferv's. */
static bool shares_kernels_ids(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE;
}

static void find_fields(const struct perf_event_attr *attr, struct wake_fields *fields)
{
    struct evlist events = {0};
    AUTO_BUFFER data = {0};
    evlist_add(&events, attr, TRACEPOINT);
    tracefs_describe(&events, &data);
    struct trace_formats *formats = trace_formats_create(&data);
    *fields = (struct wake_fields){trace_formats_field(formats, attr, "pid"),
                                   trace_formats_field(formats, attr, "common_flags")};
    trace_formats_destroy(formats);
    evlist_deinit(&events);
}

bool wakes_configure(struct event *event, struct wake_fields *fields)
{
    AUTO_CLOSE int tracefs = shares_kernels_ids() ? tracefs_open() : -1;
    u64 id;
    if (tracefs < 0 || !tracefs_find_id(tracefs, TRACEPOINT, &id))
        return false;
    *event = (struct event){.attr = {.type = PERF_TYPE_TRACEPOINT, .config = id}};
    sampling_configure(&(struct sampling){.period = 1}, 0, event);
    event->attr.sample_type &= ~(u64)(PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD);
    find_fields(&event->attr, fields);
    return fields->woken.size && fields->flags.size;
}

bool wakes_convert(const struct wake_fields *fields, struct record *record)
{
    u64 flags = trace_field_number(fields->flags, &record->sample);
    record->wake = (struct record_wake){(i32)trace_field_number(fields->woken, &record->sample),
                                        flags & IN_SOFT_INTERRUPT};
    record->type = RECORD_WAKE;
    return !(flags & IN_HARD_INTERRUPT);
}
