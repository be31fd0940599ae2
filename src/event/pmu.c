#include "event/pmu.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

static bool read_cpus(struct pmu *pmu, const char *file)
{
    AUTO_FREE char *text = file_read_text("%s/%s", pmu->folder, file);
    return text && text_to_ranges(text, &pmu->cpus);
}

void pmus_read(pmu_list *pmus)
{
    const char *root = getenv("SYSFS_PATH");
    AUTO_FREE char *folder = xasprintf("%s/bus/event_source/devices", root ? root : "/sys");
    string_vec names = {0};
    file_list(&names, "%s", folder);
    vec_each (name, &names) {
        struct pmu pmu = {.name = xstrdup(*name), .folder = xasprintf("%s/%s", folder, *name)};
        AUTO_FREE char *type = xasprintf("%s/type", pmu.folder);
        pmu.type = (u32)file_read_number(type, -1);
        pmu.is_core = read_cpus(&pmu, "cpus") || text_equal(*name, "cpu");
        /* These two have a mask, but sample tasks. */
        pmu.is_uncore = !pmu.is_core && !text_starts(*name, "arm_spe") &&
                        !text_starts(*name, "ibs_") && read_cpus(&pmu, "cpumask");
        vec_push(pmus, pmu);
    }
    string_vec_deinit(&names);
}

void pmus_deinit(pmu_list *pmus)
{
    vec_each (pmu, pmus) {
        free(pmu->name);
        free(pmu->folder);
        vec_deinit(&pmu->cpus);
    }
    vec_deinit(pmus);
}

size_t pmus_count_cores(const pmu_list *pmus)
{
    size_t count = 0;
    vec_each (pmu, pmus)
        count += pmu->is_core;
    return count;
}

static bool is_instance(const char *instance, const char *name)
{
    if (fnmatch(name, instance, 0) == 0)
        return true;
    if (!text_starts(instance, name))
        return false;
    const char *suffix = instance + strlen(name);
    return *suffix == '_' && isdigit((u8)suffix[1]);
}

bool pmu_matches(const struct pmu *pmu, const char *name)
{
    return is_instance(pmu->name, name) ||
           (text_starts(pmu->name, "uncore_") && is_instance(pmu->name + strlen("uncore_"), name));
}

static bool is_file_name(const char *name)
{
    return *name && !strpbrk(name, "/.");
}

char *pmu_alias_terms(const struct pmu *pmu, const char *alias)
{
    AUTO_FREE char *lower = xstrdup(alias);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((u8)*at);
    if (!is_file_name(alias))
        return NULL;
    char *terms = file_read_text("%s/events/%s", pmu->folder, alias);
    return terms ? terms : file_read_text("%s/events/%s", pmu->folder, lower);
}

void pmu_list_aliases(const struct pmu *pmu, string_vec *aliases)
{
    string_vec files = {0};
    file_list(&files, "%s/events", pmu->folder);
    vec_each (file, &files)
        if (is_file_name(*file))
            vec_push(aliases, xstrdup(*file));
    string_vec_deinit(&files);
}

/* Event 0 is no real one, and its unit masks stand for these. Atom's metrics are ordinary events.
 */
bool event_is_slots(const struct event *event)
{
    return event->attr.type == PERF_TYPE_RAW && event->attr.config == 0x400 &&
           strstr(event->name, "slots");
}

bool event_needs_slots(const struct event *event)
{
    return event->attr.type == PERF_TYPE_RAW && (event->attr.config & ~0x700ULL) == 0x8000 &&
           strstr(event->name, "topdown-");
}

bool pmu_has_term(const struct pmu *pmu, const char *term)
{
    AUTO_FREE char *format = file_read_text("%s/format/%s", pmu->folder, term);
    return format != NULL;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name, size_t length)
{
    __u64 *const words[] = {&attr->config, &attr->config1, &attr->config2};
    static const char *const names[] = {"config", "config1", "config2"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strlen(names[i]) == length && text_starts(name, names[i]))
            return words[i];
    return NULL;
}

/* A format such as "config:0-7,32-35" gives the value's bits their places, from the lowest. */
static struct error *place_value(const char *format, const char *term, u64 value,
                                 struct perf_event_attr *attr)
{
    size_t length = strcspn(format, ":");
    __u64 *word = config_word(attr, format, length);
    i32_vec bits = {0};
    bool is_known = word && format[length] && text_to_ranges(format + length + 1, &bits);
    for (size_t i = 0; is_known && i < bits.count; i++, value >>= 1) {
        u64 bit = BIT(bits.items[i] & 63);
        *word = value & 1 ? *word | bit : *word & ~bit;
    }
    size_t width = bits.count;
    vec_deinit(&bits);
    if (!is_known)
        return error_new("cannot set %s: its format is '%s'", term, format);
    return value ? error_usage("the value of '%s' does not fit its %zu bits", term, width) : NULL;
}

static struct error *unknown_term(const struct pmu *pmu, const char *name)
{
    string_vec names = {0};
    struct nearest nearest;
    AUTO_BUFFER list = {0};
    nearest_init(&nearest, name);
    file_list(&names, "%s/format", pmu->folder);
    vec_each (known, &names)
        buffer_printf(&list, "%s, ", *known);
    pmu_list_aliases(pmu, &names);
    vec_each (known, &names)
        nearest_offer(&nearest, *known);
    string_vec_deinit(&names);
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return error_remedy(error_usage("%s has no term or event '%s'", pmu->name, name),
                        "%sIts terms are %sconfig, config1, config2, period, freq and name.",
                        suggestion, buffer_as_text(&list));
}

static struct error *apply_value(const struct pmu *pmu, const char *term, struct event *event)
{
    size_t length = strcspn(term, "=");
    AUTO_FREE char *name = xstrndup(term, length);
    AUTO_FREE char *format = config_word(&event->attr, name, length) ? xasprintf("%s:0-63", name)
                             : is_file_name(name)
                                 ? file_read_text("%s/format/%s", pmu->folder, name)
                                 : NULL;
    u64 value = 1;
    if (!format && *term == 'r' && isxdigit((u8)term[1])) {
        char *end;
        event->attr.config = strtoull(term + 1, &end, 16);
        return *end ? unknown_term(pmu, name) : NULL;
    }
    if (!format)
        return unknown_term(pmu, name);
    if (term[length] && !text_to_u64(term + length + 1, &value))
        return error_usage("the value of '%s' is not a number", term);
    return place_value(format, term, value, &event->attr);
}

struct error *pmu_apply_term(const struct pmu *pmu, const char *term, struct event *event)
{
    AUTO_FREE char *text = pmu_alias_terms(pmu, term);
    if (!text)
        return apply_value(pmu, term, event);
    AUTO_FREE char *scale = file_read_text("%s/events/%s.scale", pmu->folder, term);
    AUTO_FREE char *unit = file_read_text("%s/events/%s.unit", pmu->folder, term);
    event->scale = scale ? strtod(scale, NULL) : 1;
    snprintf(event->unit, sizeof(event->unit), "%s", unit ? unit : "");
    string_vec terms = {0};
    struct error *error = NULL;
    text_split(&terms, text, ", ");
    for (size_t i = 0; i < terms.count && !error; i++)
        if (!text_ends(terms.items[i], "=?")) /* the user gives it */
            error = apply_value(pmu, terms.items[i], event);
    string_vec_deinit(&terms);
    return error;
}
