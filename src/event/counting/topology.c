#include "event/counting/topology.h"

/* The seat without what is finer than `split`. */
static struct cpu_seat coarsen(struct cpu_seat seat, enum count_split split)
{
    bool has_die = split == SPLIT_CORES || split == SPLIT_DIES;
    return (struct cpu_seat){.socket = has_die || split == SPLIT_SOCKETS ? seat.socket : 0,
                             .die = has_die ? seat.die : 0,
                             .core = split == SPLIT_CORES ? seat.core : 0,
                             .node = split == SPLIT_NODES ? seat.node : 0};
}

static struct cpu_seat seat_of(const topology *seats, i32 cpu, enum count_split split)
{
    return coarsen((size_t)cpu < seats->count ? seats->items[cpu] : (struct cpu_seat){0}, split);
}

static int compare_seats(const void *left, const void *right)
{
    const struct cpu_seat *a = left, *b = right;
    return a->node != b->node       ? COMPARE(a->node, b->node)
           : a->socket != b->socket ? COMPARE(a->socket, b->socket)
           : a->die != b->die       ? COMPARE(a->die, b->die)
                                    : COMPARE(a->core, b->core);
}

bool seats_are_shared(const struct cpu_seat *a, const struct cpu_seat *b, enum count_split split)
{
    const struct cpu_seat both[] = {coarsen(*a, split), coarsen(*b, split)};
    return compare_seats(&both[0], &both[1]) == 0;
}

static char *name_of(const struct cpu_seat *seat, enum count_split split)
{
    return split == SPLIT_CORES     ? xasprintf("S%d-D%d-C%d", seat->socket, seat->die, seat->core)
           : split == SPLIT_DIES    ? xasprintf("S%d-D%d", seat->socket, seat->die)
           : split == SPLIT_SOCKETS ? xasprintf("S%d", seat->socket)
                                    : xasprintf("N%d", seat->node);
}

/* Names the places of `sums`, and gives each of the CPUs the number of its own. */
static void find_places(struct counts *sums, const i32_vec *cpus, const topology *seats,
                        u32_vec *places)
{
    topology sorted = {0};
    size_t distinct = 0;
    vec_reserve(&sorted, cpus->count);
    vec_each (cpu, cpus)
        vec_push(&sorted, seat_of(seats, *cpu, sums->split));
    vec_sort(&sorted, compare_seats);
    vec_each (seat, &sorted)
        if (!distinct || compare_seats(seat, &sorted.items[distinct - 1]))
            sorted.items[distinct++] = *seat;
    for (size_t i = 0; i < distinct && sums->split; i++)
        vec_push(&sums->places, name_of(&sorted.items[i], sums->split));
    vec_each (cpu, cpus) {
        struct cpu_seat own = seat_of(seats, *cpu, sums->split);
        const struct cpu_seat *found =
            bsearch(&own, sorted.items, distinct, sizeof(own), compare_seats);
        vec_push(places, (u32)(found - sorted.items));
    }
    vec_deinit(&sorted);
}

void counts_fold(struct counts *sums, const struct counts *by_cpu, const topology *seats,
                 enum count_split split)
{
    u32_vec places = {0};
    counts_copy(sums, by_cpu);
    string_vec_deinit(&sums->places);
    sums->values.count = sums->ids.count = 0;
    sums->split = split;
    find_places(sums, &by_cpu->ids, seats, &places);
    size_t width = MAX(sums->places.count, 1), rows = by_cpu->values.count / MAX(places.count, 1);
    vec_extend_to(&sums->values, rows * width);
    vec_extend_to(&sums->cpus_summed, rows * width);
    for (size_t i = 0; i < rows * places.count; i++) {
        const struct count *count = &by_cpu->values.items[i];
        size_t index = i / places.count * width + places.items[i % places.count];
        struct count *sum = &sums->values.items[index];
        if (!count->state)
            continue;
        count_add(sum, count);
        sum->group = !sum->state || sum->group == count->group ? count->group : 0;
        sum->state = MAX(sum->state, count->state);
        sums->cpus_summed.items[index]++;
    }
    vec_deinit(&places);
}
