#include "event/parse.h"

#include "base/text.h"
#include "event/modifiers.h"
#include "event/names.h"
#include "event/resolve.h"

/* In these a slash does not start a list of terms. */
static bool has_no_terms(const char *text)
{
    return text_starts(text, "mem:") || text_starts(text, PROBE_PREFIX);
}

/* The length of the event that `text` starts with. A comma between slashes is part of it. */
static size_t event_length(const char *text)
{
    size_t length = 0;
    for (bool in_terms = false; text[length] && (in_terms || !strchr(",{} ", text[length]));
         length++)
        in_terms ^= text[length] == '/' && !has_no_terms(text);
    return length;
}

static size_t stem_length(const char *text)
{
    const char *slash = strrchr(text, '/'), *colon = strrchr(text, ':');
    if (slash && slash != strchr(text, '/') && !has_no_terms(text))
        return (size_t)(slash + 1 - text);
    if (!colon || (event_name_is_probe(text) &&
                   (colon == strchr(text + strlen(PROBE_PREFIX), ':') || colon[-1] == ':')))
        return strlen(text);
    struct perf_event_attr attr;
    AUTO_FREE char *before = xstrndup(text, (size_t)(colon - text));
    return modifiers_are_valid(colon + 1) || event_name_lookup(before, &attr) ? strlen(before)
                                                                              : strlen(text);
}

static struct error *parse_event(struct resolver *resolver, const char *text, const char *shared)
{
    struct evlist *list = resolver->list;
    size_t first = list->events.count, length = stem_length(text);
    AUTO_FREE char *stem = xstrndup(text, length);
    const char *own = text + length + (text[length] == ':');
    AUTO_FREE char *letters = xasprintf("%s%s", own, shared);
    AUTO_BUFFER shown = {0};
    for (const char *letter = letters; *letter; letter++)
        if (letter < letters + strlen(own) ||
            !(list->hides_group_modifiers || strchr("SW", *letter)))
            buffer_u8(&shown, (u8)*letter);
    TRY(resolver_add(resolver, stem));
    for (size_t i = first; i < list->events.count; i++) {
        struct event *event = &list->events.items[i];
        TRY(modifiers_apply(event, letters));
        event_name_set(event, xstrdup(event->name), buffer_as_text(&shown));
    }
    return NULL;
}

static bool on_same_cpus(const struct event *a, const struct event *b)
{
    bool same_start = a->cpus.count && b->cpus.count ? a->cpus.items[0] == b->cpus.items[0]
                                                     : a->cpus.count == b->cpus.count;
    return same_start && a->is_uncore == b->is_uncore &&
           (!a->is_uncore || a->attr.type == b->attr.type);
}

/* A group cannot span PMUs, so on a hybrid machine it becomes one for each kind of core. */
static void form_groups(struct evlist *list, size_t first)
{
    struct event *events = list->events.items;
    bool is_split = false;
    for (size_t i = first; i < list->events.count; i++)
        is_split |= events[i].whole != NULL;
    for (size_t i = first; i < list->events.count; i++) {
        for (size_t earlier = first; earlier < i && !events[i].group; earlier++)
            if (!events[earlier].tool && (!is_split || on_same_cpus(&events[earlier], &events[i])))
                events[i].group = events[earlier].group;
        if (events[i].tool)
            events[i].group = 0;
        else if (!events[i].group)
            events[i].group = ++list->groups;
    }
}

static struct error *parse_list(struct resolver *resolver, const char *text, const char *shared);

/* `*text` is at the opening brace, and is moved past the group's modifiers. */
static struct error *parse_group(struct resolver *resolver, const char **text)
{
    size_t first = resolver->list->events.count, length = strcspn(*text + 1, "{}");
    const char *after = *text + 1 + length;
    if (*after++ != '}')
        return error_remedy(error_usage("the group '%s' does not end in '}'", *text),
                            "Write it as in '{cycles,instructions}', in quotes for the shell.");
    after += *after == ':';
    AUTO_FREE char *members = xstrndup(*text + 1, length);
    AUTO_FREE char *letters = xstrndup(after, strcspn(after, ", "));
    *text = after + strlen(letters);
    TRY(parse_list(resolver, members, letters));
    form_groups(resolver->list, first);
    return NULL;
}

static struct error *parse_list(struct resolver *resolver, const char *text, const char *shared)
{
    if (!text[strspn(text, ", ")])
        return resolver_add(resolver, "");
    while (*(text += strspn(text, ", "))) {
        if (*text == '{') {
            TRY(parse_group(resolver, &text));
            continue;
        }
        AUTO_FREE char *event = xstrndup(text, MAX(event_length(text), 1));
        TRY(parse_event(resolver, event, shared));
        text += strlen(event);
    }
    return NULL;
}

struct error *evlist_parse(struct evlist *list, const char *text)
{
    struct resolver resolver;
    list->last_parsed = list->events.count;
    resolver_init(&resolver, list);
    struct error *error = parse_list(&resolver, text, "");
    resolver_deinit(&resolver);
    return error;
}
