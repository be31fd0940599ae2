#include "event/counts.h"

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
    reduce(&later->wall, earlier->wall);
    reduce(&later->user, earlier->user);
    reduce(&later->kernel, earlier->kernel);
    later->has_cpu_time &= earlier->has_cpu_time || !earlier->values.count;
}

void counts_copy(struct counts *to, const struct counts *from)
{
    struct counts copy = *from;
    copy.values.items = xclone(from->values.items, from->values.count * sizeof(struct count));
    copy.values.capacity = from->values.count;
    copy.places = (string_vec){0};
    vec_each (place, &from->places)
        vec_push(&copy.places, xstrdup(*place));
    counts_deinit(to);
    *to = copy;
}

void counts_deinit(struct counts *counts)
{
    vec_deinit(&counts->values);
    string_vec_deinit(&counts->places);
}
