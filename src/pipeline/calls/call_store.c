#include "pipeline/calls/call_store.h"

#include "base/clock.h"
#include "base/printable.h"
#include "formats/chunks.h"

#define FLUSH_SIZE (240 * KIB)
#define NOTABLE_COST (100 * MILLISECOND)
#define USUAL_HITS 2 /* of a call */

void call_store_init(struct call_store *store, struct recording *recording, struct writer *writer,
                     const struct call_targets *targets)
{
    *store = (struct call_store){.recording = recording, .writer = writer, .targets = targets};
    recording->calls.method = targets->layout->prober->method;
}

void call_store_deinit(struct call_store *store)
{
    buffer_deinit(&store->packer.body);
    buffer_deinit(&store->last_written);
    table_deinit(&store->callers);
}

u32 call_store_caller(struct call_store *store, const struct map *map, u64 address)
{
    struct caller_place wanted = {
        {map ? map->module : NULL, map ? map_offset_of(map, address) : 0, address}};
    const struct caller_place *place = table_get(&store->callers, wanted.key);
    return table_id(&store->callers, place);
}

void call_store_add(void *context, const struct call *call)
{
    struct call_store *store = context;
    store->count++;
    call_packer_add(&store->packer, call);
    if (store->packer.body.count >= FLUSH_SIZE)
        call_store_flush(store);
}

/* Lines take DWARF, which may take long to read. JIT code has its names only at the end. */
static struct call_site name_caller(struct call_store *store, const struct caller_place *place,
                                    bool is_final)
{
    struct strpool *strings = &store->recording->strings;
    struct module *module = place->key.module;
    struct call_site site = {"", "", 0, place->key.address};
    struct symbol symbol;
    source_frames frames = {0};
    if (!module || (!is_final && !module->image))
        return site;
    if (module->image && !is_final) {
        const struct symbol *found = image_find_symbol(
            module->image, provider_address_of(module->names, place->key.offset - 1));
        site.symbol = found ? strpool_add(strings, found->name) : "";
        return site;
    }
    if (module_symbol(module, place->key.offset - 1, TIME_LATEST, &symbol))
        site.symbol = strpool_add(strings, symbol.name);
    module_source(module, place->key.offset - 1, TIME_LATEST, &frames);
    if (frames.count && frames.items[0].file)
        site = (struct call_site){
            frames.items[0].function ? strpool_add(strings, frames.items[0].function) : site.symbol,
            strpool_add(strings, frames.items[0].file), frames.items[0].line, site.address};
    vec_deinit(&frames);
    return site;
}

static void write_callers(struct call_store *store, bool is_final)
{
    struct call_log *log = &store->recording->calls;
    size_t first = is_final ? 0 : log->callers.count;
    for (log->callers.count = first; log->callers.count < store->callers.count;)
        vec_push(&log->callers,
                 name_caller(store, &store->callers.items[log->callers.count], is_final));
    if (first < log->callers.count)
        chunk_write_callers(&store->writer->ready, store->recording, first);
}

/* Until the end its costs are a guess, so that the chunk is not written again and again. */
static struct timed_function describe(const struct call_store *store,
                                      const struct probed_function *function, bool is_final)
{
    struct strpool *strings = &store->recording->strings;
    u64 hit_cost = store->targets->layout->prober->hit_cost, calls = is_final ? function->calls : 0;
    return (struct timed_function){strpool_add(strings, function->code.symbol),
                                   strpool_add(strings, function->code.module->label),
                                   calls ? function->cost / calls +
                                               function->site_cost / MAX(calls, function->site_hits)
                                         : hit_cost * USUAL_HITS,
                                   calls ? function->entry_cost / calls : hit_cost,
                                   function->is_dropped,
                                   function->traits.is_of_tasks};
}

static void warn_of_shared_sites(struct call_store *store, const struct probed_function *function)
{
    u64 others = function->site_hits - MIN(function->site_hits, function->calls);
    u64 cost = part_of(function->site_cost, others, function->site_hits);
    if (cost > NOTABLE_COST && others > function->calls)
        vec_push(&store->recording->calls.warnings,
                 strpool_printf(&store->recording->strings,
                                "%s is called through a pointer, and the probe where it returns "
                                "has also slowed %s calls of other functions, by %s in all.",
                                function->code.name, printable_count(others).text,
                                printable_time((double)cost).text));
}

static void describe_targets(struct call_store *store, bool is_final)
{
    const struct call_targets *targets = store->targets;
    struct call_log *log = &store->recording->calls;
    struct strpool *strings = &store->recording->strings;
    log->functions.count = log->missing.count = log->warnings.count = 0;
    vec_each (function, &targets->functions)
        vec_push(&log->functions, describe(store, function, is_final));
    vec_each (name, &targets->names)
        if (!name->grade)
            vec_push(&log->missing, strpool_add(strings, name->wanted.text));
    vec_each (warning, &targets->warnings)
        vec_push(&log->warnings, strpool_add(strings, *warning));
    for (size_t i = 0; is_final && i < targets->functions.count; i++)
        warn_of_shared_sites(store, &targets->functions.items[i]);
}

static void write_probes(struct call_store *store, bool is_final)
{
    buffer body = {0};
    describe_targets(store, is_final);
    probes_write(&body, &store->recording->calls);
    if (body.count != store->last_written.count ||
        memcmp(body.items, store->last_written.items, body.count) != 0)
        chunk_write_probes(&store->writer->ready, store->recording);
    buffer_deinit(&store->last_written);
    store->last_written = body;
}

static void write_all(struct call_store *store, bool is_final)
{
    write_probes(store, is_final);
    write_callers(store, is_final);
    if (store->packer.body.count)
        chunk_write_calls(&store->writer->ready, store->recording, &store->packer);
}

void call_store_flush(struct call_store *store)
{
    write_all(store, false);
}

void call_store_finish(struct call_store *store)
{
    write_all(store, true);
}
