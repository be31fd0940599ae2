#include "event/counts.h"

struct count counts_of_tool(const struct counts *counts, enum tool_event tool)
{
    u64 value = tool == TOOL_WALL_TIME   ? counts->wall
                : tool == TOOL_USER_TIME ? counts->user
                                         : counts->kernel;
    bool is_known = tool == TOOL_WALL_TIME || counts->has_cpu_time;
    return (struct count){value, value, value, is_known ? COUNT_READ : COUNT_FAILED, 0};
}

static void reduce(u64 *later, u64 earlier)
{
    *later -= MIN(*later, earlier);
}

void counts_subtract(struct counts *later, const struct counts *earlier)
{
    for (size_t i = 0; i < MIN(later->values.count, earlier->values.count); i++) {
        reduce(&later->values.items[i].value, earlier->values.items[i].value);
        reduce(&later->values.items[i].enabled, earlier->values.items[i].enabled);
        reduce(&later->values.items[i].running, earlier->values.items[i].running);
    }
    for (size_t i = 0; i < MIN(later->times_on.count, earlier->times_on.count); i++)
        reduce(&later->times_on.items[i], earlier->times_on.items[i]);
    reduce(&later->wall, earlier->wall);
    reduce(&later->user, earlier->user);
    reduce(&later->kernel, earlier->kernel);
    later->has_cpu_time &= earlier->has_cpu_time || !earlier->values.count;
}

void counts_void_unused(struct counts *counts)
{
    for (size_t event = 0; event < counts->times_on.count; event++)
        for (size_t i = 0; !counts->times_on.items[event] && i < counts_width(counts); i++)
            if (counts_at(counts, event, i)->state == COUNT_READ)
                *counts_at(counts, event, i) = (struct count){.state = COUNT_FAILED};
}

/* For a vector that was copied by value. */
#define OWN_ITEMS(vec)                                                                             \
    ((vec)->items = xclone((vec)->items, (vec)->count * sizeof(*(vec)->items)),                    \
     (vec)->capacity = (vec)->count)

static void own_strings(string_vec *strings)
{
    OWN_ITEMS(strings);
    vec_each (text, strings)
        *text = xstrdup(*text);
}

void counts_copy(struct counts *to, const struct counts *from)
{
    struct counts copy = *from;
    OWN_ITEMS(&copy.values);
    OWN_ITEMS(&copy.ids);
    OWN_ITEMS(&copy.cpus_summed);
    OWN_ITEMS(&copy.times_on);
    own_strings(&copy.places);
    own_strings(&copy.cgroups);
    counts_deinit(to);
    *to = copy;
}

void counts_deinit(struct counts *counts)
{
    vec_deinit(&counts->values);
    vec_deinit(&counts->ids);
    vec_deinit(&counts->cpus_summed);
    vec_deinit(&counts->times_on);
    string_vec_deinit(&counts->places);
    string_vec_deinit(&counts->cgroups);
}
