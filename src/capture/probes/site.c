#include "capture/probes/site.h"

#include <elf.h>
#include <inttypes.h>

#include "base/text.h"

struct probe_event *probe_events_get(probe_events *events, const char *name)
{
    vec_each (event, events)
        if (text_equal(event->name, name))
            return event;
    vec_push(events, (struct probe_event){.name = xstrdup(name)});
    return vec_last(events);
}

static int compare_events(const void *left, const void *right)
{
    return strcmp(((const struct probe_event *)left)->name,
                  ((const struct probe_event *)right)->name);
}

void probe_events_sort(probe_events *events)
{
    vec_sort(events, compare_events);
}

static void value_deinit(struct probe_value *value)
{
    free(value->name);
    free(value->fetch);
    free(value->type);
}

void probe_event_deinit(struct probe_event *event)
{
    vec_each (site, &event->sites) {
        vec_each (value, &site->values)
            value_deinit(value);
        vec_deinit(&site->values);
        free(site->path);
        free(site->symbol);
    }
    vec_deinit(&event->sites);
    free(event->name);
}

void probe_events_deinit(probe_events *events)
{
    vec_each (event, events)
        probe_event_deinit(event);
    vec_deinit(events);
}

static bool is_constant(const struct probe_value *value)
{
    return value->fetch && *value->fetch == '\\';
}

static struct probe_value *find_value(const struct probe_site *site, const char *name)
{
    vec_each (value, &site->values)
        if (value->name && text_equal(value->name, name))
            return value;
    return NULL;
}

static bool have_one_size(const char *left, const char *right)
{
    return left && right ? text_equal(left + 1, right + 1) : left == right;
}

/* Gives it one type at all sites. A constant can take any, as the compiler chose its type alone. */
static bool unify(const struct probe_event *event, const char *name)
{
    const struct probe_value *model = NULL;
    vec_each (site, &event->sites) {
        const struct probe_value *value = find_value(site, name);
        if (!value || !value->fetch)
            return false;
        if (!model || (is_constant(model) && !is_constant(value)))
            model = value;
        else if (!is_constant(value) && !have_one_size(model->type, value->type))
            return false;
    }
    vec_each (site, &event->sites) {
        struct probe_value *value = find_value(site, name);
        if (value && model && value != model && model->type) {
            free(value->type);
            value->type = xstrdup(model->type);
        }
    }
    return true;
}

static void drop_values(struct probe_site *site, const string_vec *names)
{
    size_t kept = 0;
    vec_each (value, &site->values) {
        if (value->name && string_vec_contains(names, value->name))
            value_deinit(value);
        else
            site->values.items[kept++] = *value;
    }
    site->values.count = kept;
}

void probe_event_align(struct probe_event *event, string_vec *dropped)
{
    string_vec seen = {0};
    vec_each (site, &event->sites)
        vec_each (value, &site->values) {
            if (!value->name || string_vec_contains(&seen, value->name))
                continue;
            vec_push(&seen, xstrdup(value->name));
            if (!unify(event, value->name))
                vec_push(dropped, xstrdup(value->name));
        }
    vec_each (site, &event->sites)
        drop_values(site, dropped);
    string_vec_deinit(&seen);
}

void probe_event_forgo_constants(struct probe_event *event)
{
    vec_each (site, &event->sites)
        vec_each (value, &site->values)
            if (is_constant(value))
                free(TAKE(value->fetch));
}

char *probe_site_spell(const struct probe_site *site, const char *path)
{
    AUTO_BUFFER text = {0};
    if (path)
        buffer_printf(&text, "%s:0x%" PRIx64, path, site->offset);
    else
        buffer_printf(&text, "%s+%" PRIu64, site->symbol, site->offset);
    if (site->semaphore)
        buffer_printf(&text, "(0x%" PRIx64 ")", site->semaphore);
    vec_each (value, &site->values)
        buffer_printf(&text, " %s%s%s%s%s", value->name ? value->name : "", value->name ? "=" : "",
                      value->fetch, value->type ? ":" : "", value->type ? value->type : "");
    return xstrdup(buffer_as_text(&text));
}

const char *probe_register_name(u16 elf_machine, u64 number)
{
    static const char *const x86_64[] = {"ax", "dx", "cx",  "bx",  "si",  "di",  "bp",  "sp",
                                         "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"};
    static const char *const arm64[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
                                        "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
                                        "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
                                        "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
    if (elf_machine == EM_X86_64 && number < ARRAY_SIZE(x86_64))
        return x86_64[number];
    return elf_machine == EM_AARCH64 && number < ARRAY_SIZE(arm64) ? arm64[number] : NULL;
}
