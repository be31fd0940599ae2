#include "analysis/verdict/runtime_time.h"

#include "analysis/stacks/scripts.h"

struct runtime_time runtime_time_of(const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    struct runtime_time time = {0};
    u64 periods[MARK_COUNT] = {0}, all = 0;
    u32_vec stack = {0};
    if (!profile->locations.machine->functions.count)
        return time;
    vec_each (entry, &profile->entries) {
        if (!selection_has(selection, entry))
            continue;
        all += entry->weight.period;
        script_list_stack(profile, entry, &stack);
        vec_each (id, &stack) {
            const struct location *location =
                *id == LOCATION_CUT ? NULL : &profile->locations.all.items[*id];
            if (!location || !location->module || location->module->key.kind != MODULE_INTERPRETED)
                continue;
            time.is_known |= module_is_vm(location->module);
            periods[interpreted_mark(location->key.offset)] += entry->weight.period;
            break;
        }
    }
    vec_deinit(&stack);
    time.collector = percent_of(periods[MARK_COLLECTOR], all);
    time.compiler = percent_of(periods[MARK_COMPILER], all);
    return time;
}
