#include "capture/perf/uprobes.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/entry_points.h"
#include "binary/elf/markers.h"
#include "capture/permits.h"
#include "capture/probes/binaries.h"
#include "capture/probes/demands.h"
#include "capture/probes/uprobe_store.h"

static struct error *write_probes(struct event *event, const char *path, const u64_vec *offsets)
{
    AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
    AUTO_FREE struct uprobe_spot *spots = xzalloc(offsets->count, sizeof(*spots));
    for (size_t i = 0; i < offsets->count; i++)
        spots[i] = (struct uprobe_spot){file, offsets->items[i]};
    struct uprobe_store store;
    u64 id = 0;
    struct error *error = uprobe_store_open(&store, event->name);
    if (!error && !(event->tracepoint = uprobe_store_define(&store, spots, offsets->count, &id)))
        error = error_new("the kernel refuses %s: %s", event->name, strerror(errno));
    event->attr.config = id;
    event->guard = error ? 0 : fd_take(&store.guard);
    uprobe_store_close(&store);
    return error;
}

static bool has_probes(const struct evlist *events)
{
    vec_each (event, &events->events)
        if (event_name_is_probe(event->name) || text_starts(event->name, "probe_") ||
            text_starts(event->name, MARKER_PREFIX))
            return true;
    return false;
}

struct error *uprobes_define(struct evlist *events, const struct target *target,
                             const struct diag *diag)
{
    TRY(demands_define(events, target, diag));
    vec_each (event, &events->events) {
        if (!event_name_is_probe(event->name) || event->tracepoint)
            continue;
        AUTO_FREE char *binary =
            xstrndup(event->name + strlen(PROBE_PREFIX), event->stem - strlen(PROBE_PREFIX));
        char *function = strchr(binary, ':');
        *function++ = '\0';
        AUTO_FREE char *path = binaries_find(binary);
        u64_vec offsets = {0};
        struct error *error =
            entry_points_find(path, function, &(struct debug_search){.diag = diag}, &offsets);
        if (!error && offsets.count > 1)
            diag_note(diag, "%zu functions are called %s, and are counted together", offsets.count,
                      function);
        error = error ? error : write_probes(event, path, &offsets);
        vec_deinit(&offsets);
        TRY(error);
    }
    if (has_probes(events) && !kernel_inherits_reads())
        diag_note(diag,
                  "before Linux 6.12, a probe can miss calls that follow the end of a thread");
    return NULL;
}

u64 uprobes_sample_type(const struct evlist *events, bool has_more)
{
    return (has_more || has_probes(events)) && kernel_inherits_reads()
               ? PERF_SAMPLE_READ | PERF_SAMPLE_TID
               : 0;
}
