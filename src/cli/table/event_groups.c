#include "cli/table/event_groups.h"

#include "event/hybrid/parts.h"

static bool may_join(const struct event *event)
{
    return event_is_shown(event) && !event_is_dummy(&event->attr);
}

static bool has_groups(const struct evlist *events)
{
    for (u32 i = 0; i < events->events.count; i++)
        if (evlist_leader(events, i) != i)
            return true;
    return false;
}

bool event_leads_table(enum answer joins_groups, bool as_perf, const struct evlist *events,
                       u32 event, u32_vec *members)
{
    const struct event *own = &events->events.items[event];
    bool joins_all = joins_groups == YES && !has_groups(events);
    members->count = 0;
    if (!may_join(own) || !answer_or(joins_groups, as_perf))
        return event_is_shown(own);
    for (u32 i = 0; i < events->events.count; i++) {
        const struct event *other = &events->events.items[i];
        if (i == event || !may_join(other) ||
            !(joins_all || (own->group && other->group == own->group)))
            continue;
        if (i < event)
            return false;
        vec_push(members, i);
    }
    return true;
}
