#include "pipeline/replay/event_switch.h"

static struct error *find(const struct evlist *events, const char *option, const char *name,
                          u32 *found)
{
    bool is_part;
    *found = name ? evlist_find_name(events, name, &is_part) : NO_EVENT;
    if (!name || *found != NO_EVENT)
        return NULL;
    return error_remedy(error_new("the recording has no event '%s' for %s", name, option),
                        "'ferv evlist' lists its events.");
}

struct error *event_switch_init(struct event_switch *state,
                                const struct event_switch_options *options,
                                const struct evlist *events)
{
    *state = (struct event_switch){.keeps_both = options->keeps_both, .is_off = options->on};
    TRY(find(events, "--switch-on", options->on, &state->on));
    return find(events, "--switch-off", options->off, &state->off);
}

bool event_switch_passes(struct event_switch *state, u32 event)
{
    if (event != (state->is_off ? state->on : state->off))
        return !state->is_off;
    state->is_off = !state->is_off;
    return state->keeps_both;
}
