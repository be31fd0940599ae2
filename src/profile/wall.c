#include "profile/wall.h"

static u64 time_of(u64 period, const struct context *who, double scale)
{
    return (u64)((double)period * scale * (who->key.part ? who->key.part->unit_time : 1));
}

void profile_join_events(struct profile *profile, u32 running, u32 waiting, double scale,
                         u32 left_out)
{
    struct profile old = {.contexts = profile->contexts, .entries = profile->entries};
    AUTO_FREE u32 *places = xzalloc(old.entries.count + 1, sizeof(u32)); /* plus one */
    size_t kept = 0;
    memset(&profile->contexts, 0, sizeof(profile->contexts));
    memset(&profile->entries, 0, sizeof(profile->entries));
    vec_each (entry, &old.entries) {
        struct context who = old.contexts.items[entry->key.context];
        struct profile_entry joined = *entry;
        if ((who.key.event != running && who.key.event != waiting) ||
            entry->key.location == left_out)
            continue;
        if (who.key.event == running)
            joined.weight.period = time_of(entry->weight.period, &who, scale);
        who.key.event = waiting;
        const struct context *context = table_get(&profile->contexts, who.key);
        joined.key.context = table_id(&profile->contexts, context);
        struct profile_entry *sum = table_get(&profile->entries, joined.key);
        weight_add(&sum->weight, joined.weight);
        places[entry - old.entries.items] = table_id(&profile->entries, sum) + 1;
    }
    vec_each (moment, &profile->moments) {
        const struct context *who =
            &old.contexts.items[old.entries.items[moment->entry].key.context];
        if (!places[moment->entry])
            continue;
        if (who->key.event == running)
            moment->period = time_of(moment->period, who, scale);
        moment->entry = places[moment->entry] - 1;
        profile->moments.items[kept++] = *moment;
    }
    profile->moments.count = kept;
    profile_deinit(&old);
}
