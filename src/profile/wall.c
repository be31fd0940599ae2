#include "profile/wall.h"

void profile_join_events(struct profile *profile, u32 running, u32 waiting, double scale)
{
    struct profile old = {.contexts = profile->contexts, .entries = profile->entries};
    memset(&profile->contexts, 0, sizeof(profile->contexts));
    memset(&profile->entries, 0, sizeof(profile->entries));
    vec_each (entry, &old.entries) {
        struct context who = old.contexts.items[entry->key.context];
        struct profile_entry joined = *entry;
        if (who.key.event != running && who.key.event != waiting)
            continue;
        if (who.key.event == running)
            joined.weight.period = (u64)((double)entry->weight.period * scale);
        who.key.event = waiting;
        const struct context *context = table_get(&profile->contexts, who.key);
        joined.key.context = table_id(&profile->contexts, context);
        weight_add(&table_get(&profile->entries, joined.key)->weight, joined.weight);
    }
    profile_deinit(&old);
}
