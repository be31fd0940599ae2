#include "capture/probes/demands.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/probes/binaries.h"
#include "capture/probes/control.h"
#include "capture/probes/marker_search.h"
#include "capture/probes/uprobe_store.h"
#include "event/modifiers.h"
#include "event/tracefs.h"

#define OWN_GROUP "ferv/probe_"

struct definer {
    struct evlist *events;
    const struct target *target;
    const struct diag *diag;
    struct uprobe_store store;
    bool is_open;
};

static struct error *define_at(const struct uprobe_store *store, const string_vec *places,
                               struct event *event)
{
    u64 id = 0;
    event->tracepoint =
        uprobe_store_define_at(store, event->on_demand == DEMAND_KERNEL_RETURN, places, &id);
    event->attr.config = id;
    int cause = errno;
    AUTO_FREE char *own = xasprintf(OWN_GROUP "%d_", getpid());
    return event->tracepoint ? NULL
                             : probe_control_refusal(store->tracefs, event->name, own, cause);
}

static struct error *define_kernel_probe(struct event *event)
{
    AUTO_FREE char *name = xstrndup(event->name, event->stem);
    struct uprobe_store store;
    string_vec places = {0};
    vec_push(&places, xasprintf("%s%s", strchr(name, ':') + 1,
                                event->on_demand == DEMAND_KERNEL_RETURN ? " retval=$retval" : ""));
    struct error *error = uprobe_store_open_for_kernel(&store, name);
    if (!error && (error = define_at(&store, &places, event)))
        error_remedy(error, "'ferv probe -F' lists the kernel's functions.");
    event->guard = error ? 0 : fd_take(&store.guard);
    uprobe_store_close(&store);
    string_vec_deinit(&places);
    return error;
}

/* A definition cannot hold a path with spaces, so it names a descriptor. */
static struct error *spell_sites(const struct probe_event *marker, i32_vec *files,
                                 string_vec *places)
{
    vec_each (site, &marker->sites) {
        if (site == marker->sites.items || !text_equal(site->path, site[-1].path))
            vec_push(files, open(site->path, O_PATH | O_CLOEXEC));
        if (*vec_last(files) < 0)
            return error_new("cannot open %s: %s", site->path, strerror(errno));
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", *vec_last(files));
        vec_push(places, probe_site_spell(site, path));
    }
    return NULL;
}

static struct error *define_marker(struct definer *definer, struct probe_event *marker,
                                   struct event *event)
{
    if (!definer->is_open) {
        definer->is_open = true;
        TRY(uprobe_store_open(&definer->store, marker->name));
    }
    if (marker->sites.count > 1 && !definer->store.joins)
        return error_remedy(error_new("%s has %zu sites", marker->name, marker->sites.count),
                            "An event can have several from Linux 5.4 on.");
    if (!tracefs_documents(definer->store.tracefs, TRACEFS_CONSTANTS))
        probe_event_forgo_constants(marker);
    for (unsigned number = 1; number < 8 * sizeof(event->string_arguments); number++) {
        AUTO_FREE char *argument = xasprintf("arg%u", number);
        if (event->string_arguments & BIT(number))
            TRY(marker_read_string(marker, argument));
    }
    markers_align(marker, definer->diag);
    AUTO_FREE char *letters = xstrdup(event_modifiers(event));
    event_name_set(event, xstrdup(marker->name), letters);
    i32_vec files = {0};
    string_vec places = {0};
    struct error *error = spell_sites(marker, &files, &places);
    error = error ? error : define_at(&definer->store, &places, event);
    vec_each (file, &files)
        fd_close(file);
    vec_deinit(&files);
    string_vec_deinit(&places);
    return error;
}

/* perf's cache comes second, as it may hold other programs with markers of the same names. */
static struct error *find_markers(const struct target *target, const char *pattern,
                                  probe_events *markers)
{
    string_vec paths = {0};
    binaries_of_target(target, &paths);
    markers_search(&paths, pattern, markers);
    if (!markers->count) {
        binaries_of_cache(&paths);
        markers_search(&paths, pattern, markers);
    }
    struct error *error =
        markers->count ? NULL
                       : markers_missing(&paths, pattern, "the target's programs and libraries");
    string_vec_deinit(&paths);
    return error;
}

static struct error *define_markers(struct definer *definer, size_t index)
{
    const struct event *event = &definer->events->events.items[index];
    AUTO_FREE char *pattern = xstrndup(event->name, event->stem);
    probe_events markers = {0};
    struct error *error = find_markers(definer->target, pattern, &markers);
    for (size_t i = 1; i < markers.count; i++)
        evlist_repeat(definer->events, index);
    for (size_t i = 0; i < markers.count && !error; i++)
        error =
            define_marker(definer, &markers.items[i], &definer->events->events.items[index + i]);
    probe_events_deinit(&markers);
    return error;
}

struct error *demands_define(struct evlist *events, const struct target *target,
                             const struct diag *diag)
{
    struct definer definer = {.events = events, .target = target, .diag = diag};
    struct error *error = NULL;
    size_t last_marker = 0;
    for (size_t i = 0; i < events->events.count && !error; i++) {
        struct event *event = &events->events.items[i];
        last_marker = event->on_demand == DEMAND_MARKER ? i : last_marker;
        if (event->on_demand && !event->tracepoint)
            error = event->on_demand == DEMAND_MARKER ? define_markers(&definer, i)
                                                      : define_kernel_probe(event);
    }
    if (definer.is_open && !error)
        events->events.items[last_marker].guard = fd_take(&definer.store.guard);
    if (definer.is_open)
        uprobe_store_close(&definer.store);
    return error;
}
