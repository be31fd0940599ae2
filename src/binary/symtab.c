#include "binary/symtab.h"

static int compare_ages(const struct symbol *left, const struct symbol *right)
{
    return left->time != right->time ? COMPARE(left->time, right->time)
                                     : COMPARE(left->order, right->order);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : compare_ages(a, b);
}

static bool is_sorted(const struct symtab *table)
{
    for (size_t i = 1; i < table->symbols.count; i++)
        if (compare_symbols(&table->symbols.items[i - 1], &table->symbols.items[i]) > 0)
            return false;
    return true;
}

void symtab_index(struct symtab *table)
{
    if (!is_sorted(table))
        vec_sort(&table->symbols, compare_symbols);
    table->reach = xreallocarray(table->reach, table->symbols.count, sizeof(*table->reach));
    u64 reach = 0;
    for (size_t i = 0; i < table->symbols.count; i++) {
        const struct symbol *symbol = &table->symbols.items[i];
        reach = MAX(reach, symbol->start + MIN(symbol->size, UINT64_MAX - symbol->start));
        table->reach[i] = reach;
    }
}

/*
 * Of the symbols that share a start, the last to have appeared by `time`, else the first. Those
 * that appeared together may nest, so a short one gives way to the one around it.
 */
static const struct symbol *current_of(const struct symbol *first, size_t count, u64 address,
                                       u64 time)
{
    struct {
        const struct symbol *items;
        size_t count;
    } group = {first, count};
    size_t appeared = vec_count_up_to(&group, time, time);
    const struct symbol *symbol = appeared ? &first[appeared - 1] : first;
    while (symbol > first && !symbol_holds(symbol, address) && symbol[-1].time == symbol->time)
        symbol--;
    return symbol;
}

static bool fits_better(const struct symbol *candidate, const struct symbol *best, u64 time)
{
    bool appeared = candidate->time <= time;
    if (appeared != (best->time <= time))
        return appeared;
    return appeared == (compare_ages(candidate, best) > 0);
}

const struct symbol *symtab_find(const struct symtab *table, u64 address, u64 time)
{
    const struct symbol *symbols = table->symbols.items, *best = NULL;
    size_t end = vec_count_up_to(&table->symbols, start, address);
    while (end && table->reach[end - 1] > address) {
        size_t first = end - 1;
        u64 start = symbols[first].start;
        if (first && symbols[first - 1].start == start)
            first = start ? vec_count_up_to(&table->symbols, start, start - 1) : 0;
        const struct symbol *candidate = current_of(&symbols[first], end - first, address, time);
        if (symbol_holds(candidate, address) && (!best || fits_better(candidate, best, time)))
            best = candidate;
        end = first;
    }
    return best;
}

void symtab_deinit(struct symtab *table)
{
    vec_deinit(&table->symbols);
    free(TAKE(table->reach));
}
