#include "capture/probes/named/plan.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/kernel/kallsyms.h"
#include "capture/probes/binaries.h"
#include "capture/probes/marker_search.h"
#include "capture/probes/named/variables.h"

#define ANY_MODULE "*"

/* "probe_libc" for libc.so.6 */
static char *group_of(const char *binary)
{
    const char *name = binary ? path_base(binary) : "";
    int length = 0;
    while (isalnum((u8)name[length]) || name[length] == '_')
        length++;
    return xasprintf("probe%s%.*s", binary ? "_" : "", length, name);
}

static struct probe_event *event_for(const struct plan_setup *setup, const struct probe_spec *spec,
                                     const char *function, probe_events *events)
{
    AUTO_FREE char *group = spec->group ? xstrdup(spec->group) : group_of(setup->binary);
    AUTO_FREE char *own = spec->event ? xstrdup(spec->event) : probe_name_from(function);
    AUTO_BUFFER name = {0};
    buffer_printf(&name, "%s:%s%s", group, own, spec->at_return ? "__return" : "");
    if (spec->line && spec->function && !spec->event)
        buffer_printf(&name, "_L%" PRIu64, spec->line);
    struct probe_event *event = probe_events_get(events, buffer_as_text(&name));
    event->at_return = spec->at_return;
    return event;
}

/* What follows any "NAME=". */
static const char *body_of(const char *value)
{
    size_t length = strcspn(value, "=\\");
    return value[length] == '=' ? value + length + 1 : value;
}

char *probe_value_name(const char *text)
{
    const char *body = body_of(text), *last = text;
    if (body != text)
        return xstrndup(text, (size_t)(body - 1 - text));
    if (!isalpha((u8)*text) && *text != '_')
        return NULL;
    for (const char *at = text; *at; at++)
        last = *at == '.' || *at == '>' ? at + 1 : last;
    char *name = xstrndup(last, strcspn(last, last == text ? "[" : "[:"));
    if (strchr(name, ':'))
        *strchr(name, ':') = '_';
    return name;
}

static void add_raw_value(struct probe_site *site, const char *text)
{
    vec_push(&site->values,
             (struct probe_value){probe_value_name(text), xstrdup(body_of(text)), NULL});
}

/* Those that are no numbers or pointers are left out. */
static void add_all_variables(const struct probed_file *file, struct probe_point *point,
                              bool only_parameters, struct probe_site *site)
{
    string_vec names = {0};
    variables_list(file, point, only_parameters, &names, NULL);
    vec_each (name, &names) {
        struct error *error = variables_fetch(file, point, *name, NULL, site);
        if (!error)
            vec_last(&site->values)->name = xstrdup(*name);
        error_destroy(error);
    }
    string_vec_deinit(&names);
}

static struct error *add_value(const struct probed_file *file, struct probe_point *point,
                               const char *text, struct probe_site *site)
{
    const char *body = body_of(text), *type = strchr(body, ':');
    AUTO_FREE char *expression = xstrndup(body, strcspn(body, ":"));
    if (probe_value_is_raw(body)) {
        add_raw_value(site, text);
    } else if (*body == '$') {
        add_all_variables(file, point, text_equal(body, "$params"), site);
    } else {
        TRY(variables_fetch(file, point, expression, type && type[1] ? type + 1 : NULL, site));
        vec_last(&site->values)->name = probe_value_name(text);
    }
    return NULL;
}

static const char *first_variable(const struct probe_spec *spec)
{
    vec_each (value, &spec->values)
        if (!probe_value_is_raw(body_of(*value)))
            return body_of(*value);
    return NULL;
}

static struct error *add_site(const struct probed_file *file, const struct probe_spec *spec,
                              struct probe_point *point, struct probe_event *event)
{
    if (first_variable(spec))
        variables_await(point);
    vec_push(&event->sites, (struct probe_site){.path = xstrdup(file->binary->path),
                                                .symbol = xstrdup(point->function)});
    struct probe_site *site = vec_last(&event->sites);
    if (!elf_file_offset_of(file->binary, point->address, &site->offset))
        return error_new("%s has no code at '%s'", site->path, spec->point);
    vec_each (value, &spec->values)
        TRY(add_value(file, point, *value, site));
    return NULL;
}

static struct error *plan_in_file(const struct plan_setup *setup, const struct probe_spec *spec,
                                  probe_events *events)
{
    struct probed_file file;
    probe_points points = {0};
    struct error *error = probed_file_open(&file, setup->binary, setup->search);
    if (!error && first_variable(spec))
        error = probed_file_needs_dwarf(&file, "a variable");
    error = error ? error : probe_points_find(&file, spec, setup->with_inlined, &points);
    for (struct probe_point *point = points.items; !error && points.count--; point++)
        error = add_site(&file, spec, point, event_for(setup, spec, point->function, events));
    vec_deinit(&points);
    probed_file_close(&file);
    return error;
}

/* Each line is "ADDRESS TYPE NAME", and for a module's then a tab and "[MODULE]". */
struct error *kernel_list_functions(const char *module, string_vec *names)
{
    AUTO_FREE char *text = file_read_text(KALLSYMS_LIVE);
    if (!text)
        return error_new("cannot read " KALLSYMS_LIVE ": %s", strerror(errno));
    AUTO_FREE char *owner = module ? xasprintf("\t\\[%s]", module) : xstrdup("");
    char *rest = text;
    for (char *line; (line = text_next_line(&rest));) {
        const char *type = strchrnul(line, ' ');
        if (strlen(type) <= strlen(" t ") || !strchr("tTwW", type[1]))
            continue;
        const char *name = type + strlen(" t "), *end = strchrnul(name, '\t');
        if (fnmatch(owner, end, 0) == 0)
            vec_push(names, xstrndup(name, (size_t)(end - name)));
    }
    return NULL;
}

static void add_kernel_site(const struct plan_setup *setup, const struct probe_spec *spec,
                            const char *function, probe_events *events)
{
    struct probe_event *event = event_for(setup, spec, function, events);
    struct probe_site site = {.offset = spec->offset};
    site.symbol = setup->module ? xasprintf("%s:%s", setup->module, function) : xstrdup(function);
    vec_each (value, &spec->values)
        add_raw_value(&site, *value);
    vec_push(&event->sites, site);
}

static struct error *no_kernel_function(const string_vec *names, const char *wanted)
{
    struct nearest nearest;
    nearest_init(&nearest, wanted);
    vec_each (name, names)
        nearest_offer(&nearest, *name);
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return error_remedy(error_new("the kernel has no function '%s'", wanted),
                        "%sFor a program's function, give its file with -x.", suggestion);
}

static struct error *plan_in_kernel(const struct plan_setup *setup, const struct probe_spec *spec,
                                    probe_events *events)
{
    if (spec->file || spec->line || first_variable(spec))
        return error_remedy(error_new("ferv does not read the kernel's lines and variables"),
                            "Use FUNCTION or FUNCTION+OFFSET, with $arg1, $retval or registers.");
    string_vec names = {0};
    struct error *error = kernel_list_functions(setup->module, &names);
    if (!error && !setup->module)
        error = kernel_list_functions(ANY_MODULE, &names);
    vec_sort(&names, compare_strings);
    vec_each (name, &names)
        if ((name == names.items || !text_equal(*name, name[-1])) &&
            fnmatch(spec->function, *name, 0) == 0 &&
            (!text_is_glob(spec->function) ||
             !(strstr(*name, ".cold") || strstr(*name, ".part.") || text_starts(*name, "__pfx_"))))
            add_kernel_site(setup, spec, *name, events);
    if (!error && !events->count)
        error = no_kernel_function(&names, spec->function);
    string_vec_deinit(&names);
    return error;
}

static void rename_marker(struct probe_event *event, const struct probe_spec *spec)
{
    AUTO_FREE char *old = event->name;
    event->name = spec->group ? xasprintf("%s:%s", spec->group, spec->event)
                              : xasprintf("%.*s:%s", (int)strcspn(old, ":"), old, spec->event);
}

static struct error *ask_for_string(struct probe_event *event, const char *value)
{
    AUTO_FREE char *name = xstrndup(value, strcspn(value, ":"));
    return text_equal(value + strlen(name), ":string")
               ? marker_read_string(event, name)
               : error_remedy(
                     error_usage("a marker brings its own arguments, and cannot take '%s'", value),
                     "To read one as text, write arg1:string.");
}

static struct error *plan_markers(const struct plan_setup *setup, const struct probe_spec *spec,
                                  probe_events *events)
{
    string_vec paths = {0};
    if (setup->binary)
        vec_push(&paths, xstrdup(setup->binary));
    else
        binaries_of_cache(&paths);
    markers_search(&paths, spec->marker, events);
    if (!events->count && !setup->binary) {
        binaries_installed(&paths);
        markers_search(&paths, spec->marker, events);
    }
    struct error *error =
        events->count ? NULL
                      : markers_missing(&paths, spec->marker,
                                        setup->binary ? setup->binary : "the installed programs");
    string_vec_deinit(&paths);
    vec_each (event, events)
        vec_each (value, &spec->values)
            error = error ? error : ask_for_string(event, *value);
    if (spec->event && events->count > 1)
        return error_first(error, error_usage("%s is %zu markers, which cannot have one name",
                                              spec->point, events->count));
    if (spec->event && events->count)
        rename_marker(events->items, spec);
    return error;
}

struct error *probe_plan(const struct plan_setup *setup, const struct probe_spec *spec,
                         probe_events *events)
{
    if (spec->at_return && first_variable(spec))
        return error_remedy(
            error_usage("%s is gone once its function returns", first_variable(spec)),
            "At %%return, fetch $retval.");
    TRY((spec->marker    ? plan_markers
         : setup->binary ? plan_in_file
                         : plan_in_kernel)(setup, spec, events));
    size_t sites = 0;
    vec_each (event, events) {
        sites += event->sites.count;
        markers_align(event, setup->search->diag);
        vec_each (site, &event->sites)
            if (site->path && strpbrk(site->path, " \t\n#"))
                return error_remedy(
                    error_new("a lasting probe's path cannot hold a space or #, as %s does",
                              site->path),
                    "Use a hard link to it, or -e probe:BINARY:FUNCTION.");
    }
    return sites <= setup->most_sites
               ? NULL
               : error_remedy(error_new("'%s' is %zu places", spec->point, sites),
                              "Narrow it, or raise --max-probes from %" PRIu64 ".",
                              setup->most_sites);
}
