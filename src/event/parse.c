#include "event/parse.h"

#include "base/text.h"
#include "event/names.h"

#define MAX_PRECISION 3

static struct error *unknown_event(const char *name)
{
    string_vec names = {0};
    struct nearest nearest = {.word = name};
    event_names_list(&names, true);
    vec_each (candidate, &names)
        nearest_offer(&nearest, *candidate);
    string_vec_deinit(&names);
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return error_remedy(error_usage("unknown event '%s'", name),
                        "%sEvents include cycles, cpu-clock, page-faults and cache-misses.",
                        suggestion);
}

static struct error *apply_modifiers(struct event *event, const char *modifiers)
{
    struct perf_event_attr *attr = &event->attr;
    size_t known = strspn(modifiers, "ukhpP"), precision = 0;
    for (const char *at = modifiers; *at; at++)
        precision += *at == 'p';
    if (modifiers[known] || precision > MAX_PRECISION)
        return error_remedy(error_usage("bad modifiers in event '%s'", event->name),
                            "They are u (user), k (kernel), p, pp, ppp (precise) and P (the most "
                            "precise).");
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    event->most_precise = strchr(modifiers, 'P');
    attr->precise_ip = event->most_precise ? MAX_PRECISION : precision & MAX_PRECISION;
    return NULL;
}

static struct error *parse_event(struct evlist *list, const char *text)
{
    size_t length = strcspn(text, ":");
    AUTO_FREE char *name = xstrndup(text, length);
    struct perf_event_attr attr = {.size = sizeof(attr), .exclude_guest = 1};
    if (!event_name_lookup(name, &attr))
        return unknown_event(name);
    return apply_modifiers(evlist_add(list, &attr, text), text + length + (text[length] == ':'));
}

struct error *evlist_parse(struct evlist *list, const char *text)
{
    string_vec pieces = {0};
    text_split(&pieces, text, ", ");
    struct error *error = pieces.count ? NULL : unknown_event(text);
    for (size_t i = 0; i < pieces.count && !error; i++)
        error = parse_event(list, pieces.items[i]);
    string_vec_deinit(&pieces);
    return error;
}

void event_name_set_user_only(struct event *event)
{
    size_t length = strcspn(event->name, ":");
    AUTO_BUFFER kept = {0};
    for (const char *modifier = event->name + length; *modifier; modifier++)
        if (!strchr(":ukh", *modifier))
            buffer_u8(&kept, (u8)*modifier);
    event_rename(event, xasprintf("%.*s:%su", (int)length, event->name, buffer_as_text(&kept)));
}

void event_name_set_precision(struct event *event)
{
    char *modifiers = strchr(event->name, ':'), *to = modifiers;
    if (!modifiers)
        return;
    unsigned left = event->attr.precise_ip;
    for (const char *from = modifiers; *from; from++) {
        if (*from != 'p' || left)
            *to++ = *from;
        left -= *from == 'p' && left;
    }
    *(to == modifiers + 1 ? modifiers : to) = '\0';
}
