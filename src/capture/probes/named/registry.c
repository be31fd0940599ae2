#include "capture/probes/named/registry.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/probes/control.h"
#include "event/tracefs.h"

/* "PATH:0xOFFSET(0xSEMAPHORE)", or in the kernel "[MODULE:]SYMBOL[+OFFSET]" */
static struct probe_site read_place(const char *text, bool is_kernel)
{
    const char *mark = strrchr(text, is_kernel ? '+' : ':');
    char *name = mark ? xstrndup(text, (size_t)(mark - text)) : xstrdup(text);
    return (struct probe_site){.path = is_kernel ? NULL : name,
                               .symbol = is_kernel ? name : NULL,
                               .offset = mark ? strtoull(mark + 1, NULL, 0) : 0};
}

/* "p:GROUP/EVENT PLACE NAME=FETCH..." */
static void read_definition(const char *line, bool is_kernel, probe_events *events)
{
    string_vec words = {0};
    text_split(&words, line, " ");
    char *name = words.count > 1 ? strchr(words.items[0], ':') : NULL;
    if (name && strchr(++name, '/') && !text_starts(name, "ferv/probe_")) {
        *strchr(name, '/') = ':';
        struct probe_event *event = probe_events_get(events, name);
        struct probe_site site = read_place(words.items[1], is_kernel);
        for (size_t i = 2; i < words.count; i++)
            vec_push(&site.values,
                     (struct probe_value){
                         .name = xstrndup(words.items[i], strcspn(words.items[i], "="))});
        event->at_return = *line == 'r';
        vec_push(&event->sites, site);
    }
    string_vec_deinit(&words);
}

static struct error *read_kind(int tracefs, bool is_kernel, probe_events *events)
{
    AUTO_FREE char *text =
        file_read_text("/proc/self/fd/%d/%s", tracefs, probe_control_name(is_kernel));
    if (!text && errno != ENOENT)
        return error_remedy(error_new("cannot read the probes: %s", strerror(errno)),
                            "Probes need root: use sudo.");
    char *rest = text;
    for (char *line; text && (line = text_next_line(&rest));)
        read_definition(line, is_kernel, events);
    return NULL;
}

struct error *registry_read(probe_events *events)
{
    AUTO_CLOSE int tracefs = tracefs_open();
    if (tracefs < 0)
        return error_remedy(error_new("cannot read the probes: %s", tracefs_obstacle(errno)),
                            "Probes need root: use sudo.");
    TRY(read_kind(tracefs, true, events));
    TRY(read_kind(tracefs, false, events));
    probe_events_sort(events);
    return NULL;
}

bool registry_has(const char *name)
{
    AUTO_CLOSE int tracefs = tracefs_open();
    u64 id;
    return tracefs >= 0 && tracefs_find_id(tracefs, name, &id);
}

static char *name_in_kernel(const struct probe_event *event)
{
    char *name = xstrdup(event->name);
    *strchr(name, ':') = '/';
    return name;
}

char *registry_spell(const struct probe_event *event, const struct probe_site *site)
{
    AUTO_FREE char *name = name_in_kernel(event), *place = probe_site_spell(site, site->path);
    return xasprintf("%c:%s %s", event->at_return ? 'r' : 'p', name, place);
}

static bool write_removal(int control, const struct probe_event *event)
{
    AUTO_FREE char *name = name_in_kernel(event), *line = xasprintf("-:%s\n", name);
    return file_write_all(control, line, strlen(line));
}

struct error *registry_add(const struct probe_event *event)
{
    AUTO_CLOSE int tracefs = -1, control = -1;
    TRY(probe_control_open(!event->sites.items[0].path, event->name, &tracefs, &control));
    if (event->sites.count > 1 && !tracefs_documents(tracefs, TRACEFS_JOINS))
        return error_remedy(error_new("%s has %zu sites", event->name, event->sites.count),
                            "An event can have several from Linux 5.4 on.");
    vec_each (site, &event->sites) {
        AUTO_FREE char *definition = registry_spell(event, site),
                       *line = xasprintf("%s\n", definition);
        if (file_write_all(control, line, strlen(line)))
            continue;
        struct error *error = probe_control_refusal(tracefs, event->name, definition, errno);
        if (site != event->sites.items)
            write_removal(control, event);
        return error;
    }
    return NULL;
}

struct error *registry_remove(const struct probe_event *event)
{
    AUTO_CLOSE int tracefs = -1, control = -1;
    TRY(probe_control_open(!event->sites.items[0].path, event->name, &tracefs, &control));
    if (write_removal(control, event))
        return NULL;
    if (errno == EBUSY)
        return error_remedy(error_new("cannot remove %s: it is in use", event->name),
                            "End what is recording or counting it.");
    return error_new("cannot remove %s: %s", event->name, strerror(errno));
}
