#include "analysis/code/accesses.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/demangle.h"
#include "event/data_source.h"
#include "event/hybrid/parts.h"
#include "machine/data.h"
#include "profile/locations.h"

/* The fault that grows a stack comes before the record of its new size. */
#define STACK_GROWTH (8 * MIB)
#define HEAP_DISTANCE (1024 * MIB)

const struct access_key_names access_keys[ACCESS_KEY_COUNT] = {{"mem", "memory level"},
                                                               {"local_weight", "latency"},
                                                               {"symbol", "function"},
                                                               {"dso", "in"},
                                                               {"symbol_daddr", "data symbol"},
                                                               {"dso_daddr", "data object"},
                                                               {"comm", "command"},
                                                               {"snoop", "snoop"},
                                                               {"tlb", "TLB"},
                                                               {"locked", "locked"},
                                                               {"pmu", "kind of core"}};

struct error *access_keys_parse(u32 *keys, const char *text)
{
    string_vec names = {0};
    text_split(&names, text, ", ");
    bool is_valid = names.count;
    vec_each (name, &names) {
        u32 found = text_equal(*name, "sym") ? BIT(ACCESS_FUNCTION) : 0;
        array_each (key, access_keys)
            found |= text_equal(*name, key->name) ? BIT(key - access_keys) : 0;
        is_valid &= found != 0;
        *keys |= found;
    }
    string_vec_deinit(&names);
    return is_valid ? NULL
                    : error_remedy(error_usage("unknown sort key in '%s'", text),
                                   "The keys are mem, local_weight, sym, dso, symbol_daddr, "
                                   "dso_daddr, comm, snoop, tlb, locked and pmu.");
}

static const char *aspect_of(struct accesses *accesses, u64 source, enum data_aspect aspect)
{
    accesses->text.count = 0;
    data_source_put(&accesses->text, source, aspect);
    return strpool_add(&accesses->symbolizer->strings, buffer_as_text(&accesses->text));
}

static bool is_anonymous(const struct map *map)
{
    return text_starts(map->module->path, "//anon") || map->module->key.kind == MODULE_JIT;
}

/* The kernel names the heap only from its second growth on. It lies a little above the program. */
static bool is_first_heap(const struct address_space *space, const struct map *map)
{
    const struct map *first = space->maps.items, *below = map - 1;
    if (map == first || map->start == below->end || map->start - below->end > HEAP_DISTANCE)
        return false;
    below -= below > first && is_anonymous(below) && below->start == below[-1].end; /* its .bss */
    return below->module->path == first->module->path && !is_anonymous(first);
}

static const char *region_of(const struct process *process, u64 address)
{
    const struct address_space *space = &process->space;
    const struct map *map = address_space_find(space, address);
    size_t above = vec_count_up_to(&space->maps, start, address);
    if (map)
        return !is_anonymous(map)          ? map->module->label
               : is_first_heap(space, map) ? "[heap]"
                                           : "anon";
    if (above < space->maps.count && space->maps.items[above].start - address < STACK_GROWTH &&
        text_equal(space->maps.items[above].module->path, "[stack]"))
        return "[stack]";
    return address >> 63 ? "[kernel]" : "[unknown]";
}

static void name_data(struct accesses *accesses, const struct process *process, u64 address,
                      const char **texts)
{
    struct strpool *strings = &accesses->symbolizer->strings;
    struct variable variable;
    if (!address)
        return;
    if (!process_find_variable(process, address, &variable)) {
        texts[ACCESS_REGION] = strpool_add(strings, region_of(process, address));
        return;
    }
    AUTO_FREE char *readable =
        accesses->symbolizer->demangles ? demangle(variable.symbol.name) : NULL;
    texts[ACCESS_VARIABLE] = strpool_add(strings, readable ? readable : variable.symbol.name);
    texts[ACCESS_REGION] = strpool_add(strings, variable.module->label);
}

void accesses_add(struct accesses *accesses, const struct thread *thread,
                  const struct record *record)
{
    const struct event *event = &accesses->events->events.items[record->event];
    const struct perf_event_attr *attr = &event->attr;
    const struct sample *sample = &record->sample;
    struct context context = context_of(thread, record);
    u32 location = locations_find(accesses->locations, thread, record_cpu_mode(record), sample->ip,
                                  record->time);
    u32 frame = names_own_frame(symbolizer_name(accesses->symbolizer, location));
    const struct function *function = symbolizer_function(accesses->symbolizer, frame);
    if (!filter_accepts_context(accesses->filter, &context) ||
        !filter_accepts_function(accesses->filter, function))
        return;
    u64 latency = sample_latency(attr, sample),
        least = latency ? BIT(63 - __builtin_clzll(latency)) : 0;
    struct access_row wanted = {
        .key = {{[ACCESS_LEVEL] = aspect_of(accesses, sample->data_source, DATA_LEVEL),
                 [ACCESS_LATENCY] =
                     latency ? strpool_printf(&accesses->symbolizer->strings,
                                              "%" PRIu64 " to %" PRIu64, least, 2 * least - 1)
                             : NULL,
                 [ACCESS_FUNCTION] = function->name,
                 [ACCESS_DSO] = function->key.dso,
                 [ACCESS_COMM] = thread->comm,
                 [ACCESS_SNOOP] = aspect_of(accesses, sample->data_source, DATA_SNOOP),
                 [ACCESS_TLB] = aspect_of(accesses, sample->data_source, DATA_TLB),
                 [ACCESS_LOCK] = aspect_of(accesses, sample->data_source, DATA_LOCK),
                 [ACCESS_PMU] = event->part ? event->part->pmu : NULL},
                record->event}};
    name_data(accesses, thread->process, sample->address, wanted.key.texts);
    struct access_row *row = table_get(&accesses->rows, wanted.key);
    row->samples++;
    row->latency += latency;
    row->cost += event_is_hardware(attr) ? MAX(latency, 1) : sample->period;
}

static int compare_rows(const void *left, const void *right)
{
    return COMPARE(((const struct access_row *)right)->cost,
                   ((const struct access_row *)left)->cost);
}

static void add_row(struct access_row *sum, const struct access_row *row)
{
    sum->samples += row->samples;
    sum->cost += row->cost;
    sum->latency += row->latency;
}

struct access_row accesses_rank(const struct accesses *accesses, u32 event, u32 keys,
                                access_rows *ranked)
{
    struct access_row total = {0};
    vec_each (row, &accesses->rows) {
        struct access_row wanted = *row;
        if (evlist_whole_of(accesses->events, (u32)row->key.event) != event)
            continue;
        wanted.key.event = event;
        for (size_t key = 0; key < ACCESS_KEY_COUNT; key++)
            wanted.key.texts[key] = keys & BIT(key) ? wanted.key.texts[key] : NULL;
        add_row(table_get(ranked, wanted.key), row);
        add_row(&total, row);
    }
    vec_sort(ranked, compare_rows);
    return total;
}

void accesses_divide(const struct accesses *accesses, u32 event, core_shares *cores)
{
    vec_each (row, &accesses->rows)
        if (evlist_whole_of(accesses->events, (u32)row->key.event) == event)
            core_shares_add(cores, accesses->events->events.items[row->key.event].part,
                            (struct weight){row->cost, row->samples});
}

void accesses_init(struct accesses *accesses, const struct evlist *events,
                   const struct sample_filter *filter, struct locations *locations,
                   struct symbolizer *symbolizer)
{
    *accesses = (struct accesses){
        .events = events, .filter = filter, .locations = locations, .symbolizer = symbolizer};
}

void accesses_deinit(struct accesses *accesses)
{
    table_deinit(&accesses->rows);
    buffer_deinit(&accesses->text);
}
