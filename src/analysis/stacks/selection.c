#include "analysis/stacks/selection.h"

bool selection_has(const struct selection *selection, const struct profile_entry *entry)
{
    const struct context *context = &selection->profile->contexts.items[entry->key.context];
    u32 frame = names_own_frame(symbolizer_name(selection->symbolizer, entry->key.location));
    return (selection->event == ALL_EVENTS || context->key.event == selection->event) &&
           filter_accepts_context(selection->filter, context) &&
           filter_accepts_function(selection->filter,
                                   symbolizer_function(selection->symbolizer, frame));
}

enum weight_unit selection_unit(const struct selection *selection, u32 event)
{
    return selection->by_samples ? UNIT_COUNT : event_unit(&selection->events->events.items[event]);
}

const char *selection_counted(const struct selection *selection, u32 event)
{
    return selection->by_samples ? "samples" : selection->events->events.items[event].name;
}
