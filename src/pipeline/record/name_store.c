#include "pipeline/record/name_store.h"

#include "base/clock.h"
#include "binary/elf/image.h"
#include "event/chain.h"
#include "event/waiting.h"
#include "formats/chunks.h"
#include "machine/data.h"
#include "machine/functions.h"

#define MAX_CODE_SIZE MIB
#define HOT_FUNCTION_PERCENT 0.5
#define QUIET_TIME (500 * MILLISECOND)
#define PLACES_BETWEEN_CHECKS 256

struct kept_symbol {
    struct {
        u64 start, time, order;
    } key;
    struct symbol symbol;
    u64 samples;
};

/* One module's table in the making. */
struct extract {
    struct module *module;
    struct name_table *table;
    const struct clock_shift *shift;
    TABLE(struct kept_symbol) symbols;
    source_frames frames;
    buffer code;
    bool began_with_source;
};

static struct stored_module describe(const struct module *module)
{
    return (struct stored_module){.key = {module->path, module->key},
                                  .identity = module->identity,
                                  .problem = module_problem(module),
                                  .language = module->language,
                                  .is_foreign = module->is_foreign};
}

/* While it is still as it was. */
static void read_tables(struct module *module)
{
    if (module->key.kind == MODULE_FILE || module->key.kind == MODULE_VDSO)
        module_image(module);
}

static void write_module(const struct name_store *store, struct stored_module stored)
{
    struct module_key *key = &stored.key.details;
    if (key->kind == MODULE_JIT)
        key->generation = clock_shift_time(store->shift, key->generation);
    chunk_write_module(&store->writer->ready, store->writer->recording, &stored);
}

/* For a recording that is killed. */
static void write_identity(struct name_store *store, struct module *module)
{
    vec_extend_to(&store->has_identity, (size_t)module->id + 1);
    if (store->has_identity.items[module->id])
        return;
    store->has_identity.items[module->id] = true;
    store->has_kernel |= module_is_kernel(module) && module->key.kind != MODULE_KERNEL_PROGRAM;
    read_tables(module);
    write_module(store, describe(module));
}

/* Its code may be gone in a moment, and no file has it. So it is written at once. */
static void write_function(struct name_store *store, u64 address)
{
    const struct interpreted_function *function = machine_find_function(store->machine, address);
    if (idmap_get(&store->functions, function->address))
        return;
    idmap_set(&store->functions, function->address, store);
    chunk_add_function(&store->writer->functions, function);
}

/* `module` may be NULL. */
static void note_place(struct name_store *store, struct module *module, u64 offset, bool is_leaf)
{
    if (!module)
        return;
    if (store->list) {
        read_tables(module);
        vec_push(store->list, (struct listed_place){offset, module->id, is_leaf});
        return;
    }
    if (module->key.kind == MODULE_INTERPRETED) {
        write_function(store, interpreted_address_in(module, offset));
        if (!store->omits_source)
            source_store_note(&store->sources, module, offset);
        return;
    }
    struct sampled_place wanted = {.key = {module->id, offset}};
    bool is_new;
    table_add(&store->places, wanted.key, &is_new)->samples += is_leaf;
    if (is_new)
        write_identity(store, module);
}

/* The table of places is too large to stay in the CPU's cache, and callers recur. */
static void note_frame(struct name_store *store, const struct walked_frame *frame)
{
    struct noted_place *recent =
        &store->recent[hash_mix(0, frame->offset) % ARRAY_SIZE(store->recent)];
    if (store->list || recent->module != frame->module || recent->offset != frame->offset)
        note_place(store, frame->module, frame->offset, false);
    *recent = (struct noted_place){frame->module, frame->offset};
}

static void note_address(struct name_store *store, const struct thread *thread, unsigned cpu_mode,
                         u64 address, bool is_leaf)
{
    const struct map *map = machine_find_map(store->machine, thread, cpu_mode, address);
    if (map)
        note_place(store, map->module, map_offset_of(map, address), is_leaf);
}

static void note_places(struct name_store *store, const struct thread *thread,
                        const struct perf_event_attr *attr, const struct record *record)
{
    const struct sample *sample = &record->sample;
    const struct walked_frame *leaf = sample->frames.count ? sample->frames.items : NULL;
    if (leaf && leaf->address == sample->ip)
        note_place(store, leaf->module, leaf->offset, true);
    else
        note_address(store, thread, record_cpu_mode(record), sample->ip, true);
    struct variable variable;
    if (sample->address && process_find_variable(thread->process, sample->address, &variable))
        note_place(store, variable.module, variable.symbol.start, false);
    struct chain_reader chain = chain_read(attr, record);
    for (struct chain_frame frame; chain_next(&chain, &frame);) {
        if (frame.walked) {
            note_frame(store, frame.walked);
            continue;
        }
        /* Whether an address is really a return is decided by the reader, so both are kept. */
        note_address(store, thread, frame.cpu_mode, frame.address, false);
        if (frame.is_return)
            note_address(store, thread, frame.cpu_mode, frame.address - 1, false);
    }
    for (size_t i = 0; i < sample->branches.count / BRANCH_WORDS; i++) {
        struct branch branch = sample_branch(sample, i);
        note_address(store, thread, address_cpu_mode(branch.from), branch.from, false);
        note_address(store, thread, address_cpu_mode(branch.to), branch.to, false);
    }
}

void name_store_note(struct name_store *store, const struct thread *thread,
                     const struct perf_event_attr *attr, const struct record *record)
{
    store->samples += !address_is_wait_label(record->sample.ip);
    note_places(store, thread, attr, record);
}

void name_store_list(struct name_store *store, const struct thread *thread,
                     const struct perf_event_attr *attr, const struct record *record,
                     place_list *list)
{
    list->count = 0;
    store->list = list;
    note_places(store, thread, attr, record);
    store->list = NULL;
}

void name_store_note_listed(struct name_store *store, const struct record *record,
                            const struct listed_place *places, size_t count)
{
    store->samples += !address_is_wait_label(record->sample.ip);
    for (const struct listed_place *place = places; place < places + count; place++)
        note_place(store, module_set_at(&store->machine->modules, place->module), place->offset,
                   place->is_leaf);
}

static struct symbol as_written(const struct extract *extract, struct symbol symbol)
{
    symbol.time = clock_shift_time(extract->shift, symbol.time);
    return symbol;
}

static void keep_symbol(struct extract *extract, const struct symbol *symbol, u64 samples)
{
    struct kept_symbol wanted = {.key = {symbol->start, symbol->time, symbol->order}};
    bool is_new;
    struct kept_symbol *kept = table_add(&extract->symbols, wanted.key, &is_new);
    if (is_new)
        name_table_add_symbol(extract->table, as_written(extract, kept->symbol = *symbol));
    kept->samples += samples;
}

static void keep_source(struct extract *extract, u64 offset, u64 time)
{
    module_source(extract->module, offset, time, &extract->frames);
    struct line_range range = {offset, 1, clock_shift_time(extract->shift, time), 0,
                               (u32)extract->frames.count};
    name_table_add_source(extract->table, range, extract->frames.items);
}

static void outline_decode(struct code_outline *outline, const struct extract *extract,
                           const struct arch *arch, const struct symbol *symbol)
{
    const struct name_provider *names = &extract->table->provider;
    u64 start = provider_address_of(names, symbol->start), offset;
    struct instruction step;
    for (u64 at = 0; arch->decode(extract->code.items + at, symbol->size - at, start + at, &step);
         at += step.size) {
        buffer_u8(&outline->sizes, (u8)step.size);
        if ((step.target || step.slot) &&
            provider_offset_of(names, step.target ? step.target : step.slot, &offset) &&
            !symbol_holds(symbol, offset))
            vec_push(&outline->targets, offset);
    }
}

static void outline_deinit(struct code_outline *outline)
{
    buffer_deinit(&outline->sizes);
    vec_deinit(&outline->targets);
}

void code_outlines_deinit(code_outlines *outlines)
{
    vec_each (outline, outlines)
        outline_deinit(outline);
    table_deinit(outlines);
    *outlines = (code_outlines){0};
}

/* What annotation needs besides the bytes: every line, and the names of what is called. */
static void keep_instructions(const struct name_store *store, struct extract *extract,
                              const struct arch *arch, const struct symbol *symbol)
{
    struct code_outline passing = {.key = {extract->module->id, symbol->start}},
                        *outline = &passing;
    if (store->outlines && extract->module->image) /* JIT code changes */
        outline = table_get(store->outlines, passing.key);
    if (!outline->sizes.count)
        outline_decode(outline, extract, arch, symbol);
    u64 offset = symbol->start;
    vec_each (size, &outline->sizes) {
        keep_source(extract, offset, symbol->time);
        offset += *size;
    }
    struct symbol callee;
    vec_each (target, &outline->targets)
        if (module_symbol(extract->module, *target, symbol->time, &callee))
            keep_symbol(extract, &callee, 0);
    outline_deinit(&passing);
}

static void keep_code(const struct name_store *store, struct extract *extract)
{
    const struct arch *arch = arch_by_name(store->writer->recording->host.arch);
    for (size_t i = 0; i < extract->symbols.count; i++) {
        struct kept_symbol kept = extract->symbols.items[i];
        if (!kept.samples || kept.symbol.size > MAX_CODE_SIZE)
            continue;
        vec_reserve(&extract->code, kept.symbol.size);
        if (!module_code(extract->module, &kept.symbol, extract->code.items))
            continue;
        struct symbol written = as_written(extract, kept.symbol);
        name_table_add_code(extract->table, &written, extract->code.items);
        if (arch && percent_of(kept.samples, store->samples) >= HOT_FUNCTION_PERCENT)
            keep_instructions(store, extract, arch, &kept.symbol);
    }
}

/* JIT code may have had several functions at one place, and each is kept. */
static void keep_place(struct extract *extract, const struct sampled_place *place)
{
    u64 offset = place->key.offset;
    for (u64 time = TIME_LATEST;;) {
        struct symbol symbol = {0};
        bool is_named = module_symbol(extract->module, offset, time, &symbol);
        if (symbol.time > time)
            return;
        if (is_named)
            keep_symbol(extract, &symbol, place->samples);
        keep_source(extract, offset, symbol.time);
        if (!symbol.time)
            return;
        time = symbol.time - 1;
    }
}

static bool has_source(const struct module *module)
{
    return module->image && image_find_debug_info(module->image);
}

static void write_extract(struct name_store *store, struct extract *extract)
{
    struct module *module = extract->module;
    struct stored_module stored = describe(module);
    for (size_t i = 0; module->names && i < module->names->segments.count; i++)
        vec_push(&extract->table->provider.segments, module->names->segments.items[i]);
    keep_code(store, extract);
    name_table_index(extract->table);
    stored.is_finished = true;
    stored.names = module->names || extract->symbols.count ? extract->table : NULL;
    stored.had_debug_info = has_source(module);
    if (extract->began_with_source && !stored.had_debug_info)
        name_table_drop_source(extract->table);
    write_module(store, stored);
    stored.key.details.generation = module->jit.first_mapped;
    if (module->jit.first_mapped) /* where a reader that does not follow forks looks for them */
        write_module(store, stored);
    writer_flush(store->writer);
}

struct finishing {
    struct name_store *store;
    const struct diag *diag;
    u64 start_time;
};

static bool should_go_on(const struct finishing *finishing, const struct module *module,
                         size_t done)
{
    if (clock_now() - finishing->start_time > QUIET_TIME)
        diag_progress(finishing->diag, "saving names: %.0f%%, now %s (Ctrl-C skips this)",
                      percent_of(done, finishing->store->places.count), module->label);
    return !diag_cancelled(finishing->diag);
}

static bool store_module(const struct finishing *finishing, size_t first, size_t end)
{
    struct name_store *store = finishing->store;
    struct extract extract = {
        .module =
            module_set_at(&store->machine->modules, (u32)store->places.items[first].key.module),
        .table = name_table_create(),
        .shift = store->shift,
    };
    bool go_on = should_go_on(finishing, extract.module, first);
    extract.began_with_source = go_on && has_source(extract.module);
    for (size_t i = first; i < end && go_on; i++) {
        go_on = (i - first) % PLACES_BETWEEN_CHECKS || should_go_on(finishing, extract.module, i);
        if (go_on)
            keep_place(&extract, &store->places.items[i]);
    }
    if (go_on)
        write_extract(store, &extract);
    name_table_destroy(extract.table);
    table_deinit(&extract.symbols);
    vec_deinit(&extract.frames);
    buffer_deinit(&extract.code);
    return go_on;
}

/* The kernel, which is the first module, comes last: its symbols are still being read. */
static int compare_places(const void *left, const void *right)
{
    const struct sampled_place *a = left, *b = right;
    return a->key.module != b->key.module ? COMPARE(b->key.module, a->key.module)
                                          : COMPARE(a->key.offset, b->key.offset);
}

struct module_weight {
    u32 id;
    u64 samples;
};

static int compare_weights(const void *left, const void *right)
{
    const struct module_weight *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->id, b->id);
}

/* An allowance of DWARF goes to the busiest modules first. The places must be sorted. */
static void share_allowance(const struct name_store *store)
{
    VEC(struct module_weight) weights = {0};
    vec_each (place, &store->places) {
        if (!weights.count || vec_last(&weights)->id != place->key.module)
            vec_push(&weights, (struct module_weight){.id = (u32)place->key.module});
        vec_last(&weights)->samples += place->samples;
    }
    vec_sort(&weights, compare_weights);
    vec_each (weight, &weights) {
        struct image *image = module_set_at(&store->machine->modules, weight->id)->image;
        if (image && image->site.search->allowance)
            image_find_debug_info(image);
    }
    vec_deinit(&weights);
}

/* Not the vdso's: perf would then look for it only in its cache. */
static void list_build_ids(const struct name_store *store, struct recording *recording)
{
    for (u32 id = 0; id < store->machine->modules.entries.count; id++) {
        const struct module *module = module_set_at(&store->machine->modules, id);
        bool is_wanted = store->lists_all_build_ids ||
                         (id < store->has_identity.count && store->has_identity.items[id]);
        struct build_id build_id =
            module->identity.build_id.size ? module->identity.build_id : module->key.build_id;
        if (is_wanted && build_id.size && module->key.kind != MODULE_VDSO)
            vec_push(&recording->build_ids,
                     (struct build_id_entry){strpool_add(&recording->strings, module->path),
                                             build_id, module_is_kernel(module)});
    }
}

bool name_store_finish(struct name_store *store, struct recording *recording,
                       const struct diag *diag)
{
    struct finishing finishing = {store, diag, clock_now()};
    const struct sampled_place *places = store->places.items;
    bool go_on = true;
    list_build_ids(store, recording);
    source_store_finish(&store->sources, store->machine, store->writer);
    vec_sort(&store->places, compare_places); /* the table is not searched again */
    share_allowance(store);
    for (size_t first = 0, end = 0; first < store->places.count && go_on; first = end) {
        while (end < store->places.count && places[end].key.module == places[first].key.module)
            end++;
        go_on = store_module(&finishing, first, end);
    }
    diag_progress_done(diag);
    return go_on && !diag_cancelled(diag); /* which may have cut the last download short */
}

void name_store_init(struct name_store *store, struct machine *machine, struct writer *writer)
{
    *store = (struct name_store){.machine = machine, .writer = writer};
}

void name_store_deinit(struct name_store *store)
{
    table_deinit(&store->places);
    table_deinit(&store->sources);
    vec_deinit(&store->has_identity);
    idmap_deinit(&store->functions);
}
