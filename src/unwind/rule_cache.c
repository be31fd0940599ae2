#include "unwind/rule_cache.h"

#include "base/text.h"
#include "binary/elf/image.h"

#define NATIVE_BUDGET 3000
/* Enough for a prologue, an epilogue or a trampoline. JIT code between them keeps a frame pointer.
 */
#define JIT_BUDGET 8
#define MAX_ENTRY_SIZE 128
#define LANDING_PAD_SIZE 4
#define CALLS_TO_JUDGE_BY 128
#define USUAL_PERCENT 99

static bool is_signal_return(const struct arch *arch, struct image *image, u64 pc)
{
    u8 code[8];
    struct code_reader reader = elf_file_code(image->file);
    return arch->is_signal_return && image->is_vdso &&
           arch->is_signal_return(code, reader.read(reader.context, pc, code, sizeof(code)));
}

static struct rule rule_of_row(const struct arch *arch, struct image *image, u64 address)
{
    Dwarf_Frame *row = image_find_frame(image, address);
    return row ? rule_from_cfi(arch, row) : (struct rule){0};
}

/*
 * CFI marks a program's entry as a root only after its first instruction, a landing pad for
 * branches. A hardware event's first samples are all there, as its period starts at 1.
 */
static bool starts_root(const struct arch *arch, struct image *image, u64 address)
{
    if (address != image->file->header.e_entry)
        return false;
    struct rule next = rule_of_row(arch, image, address + LANDING_PAD_SIZE);
    free(next.row);
    return next.kind == RULE_ROOT;
}

static struct rule rule_from_tables(const struct arch *arch, struct image *image, u64 address,
                                    bool interrupted)
{
    if (is_signal_return(arch, image, address + !interrupted))
        return (struct rule){.kind = RULE_SIGNAL_RETURN, .is_signal = true};
    const struct runtime_code *code = image->runtime_code;
    struct rule rule;
    if (code && code->runtime->rule(code, arch, address, &rule)) {
        rule.is_runtimes = true;
        return rule;
    }
    return starts_root(arch, image, address) ? (struct rule){.kind = RULE_ROOT}
                                             : rule_of_row(arch, image, address);
}

/* The first frame of a process or thread, in a loader or C library that gives it no CFI. */
static bool is_entry_code(struct image *image, u64 address)
{
    static const char *const names[] = {"_start", "_dl_start_user", "__clone", "_dlstart"};
    const struct symbol *symbol = image_find_symbol(image, address);
    array_each (name, names)
        if (symbol && text_equal(symbol->name, *name))
            return true;
    struct address_range range;
    u64 entry = image->file->header.e_entry;
    return !image_function_range(image, address, &range) && range.start <= entry &&
           address - entry < MAX_ENTRY_SIZE;
}

static struct rule rule_from_code(const struct arch *arch, struct image *image, u64 address,
                                  bool interrupted, bool to_frame_pointer)
{
    struct address_range range;
    image_function_range(image, address, &range);
    struct frame_query query = {.code = elf_file_code(image->file),
                                .pc = to_frame_pointer ? range.start : address + !interrupted,
                                .start = range.start,
                                .end = range.end,
                                .budget = NATIVE_BUDGET,
                                .goal = to_frame_pointer ? address + !interrupted : 0,
                                .through_calls = true};
    struct frame_layout layout;
    if (elf_file_changed(image->file))
        return (struct rule){0};
    if (arch->infer_frame(&query, &layout))
        return rule_from_layout(&layout);
    return (struct rule){.kind = is_entry_code(image, address) ? RULE_ROOT : RULE_NONE};
}

static struct rule rule_from_jit_code(const struct arch *arch, const struct rule_query *place)
{
    struct frame_query query = {.code = place->live->reader,
                                .pc = place->offset + !place->interrupted,
                                .budget = JIT_BUDGET};
    struct frame_layout layout;
    if (!arch->infer_frame(&query, &layout))
        return (struct rule){0};
    /* An interpreter's frames leave sp unknown, so a frame that has a frame pointer goes by it. */
    bool has_frame = layout.saved_at[arch->fp] != 0 && !place->interrupted;
    return has_frame ? (struct rule){0} : rule_from_layout(&layout);
}

static struct rule make_rule(const struct arch *arch, const struct rule_query *query,
                             enum rule_source source)
{
    if (query->module->key.kind == MODULE_JIT)
        return source == FROM_CODE && query->live ? rule_from_jit_code(arch, query)
                                                  : (struct rule){0};
    struct image *image = module_image(query->module);
    u64 address;
    if (!image || image->file->arch != arch ||
        !elf_file_address_of(image->file, query->offset, &address))
        return (struct rule){0};
    return source == FROM_TABLES
               ? rule_from_tables(arch, image, address, query->interrupted)
               : rule_from_code(arch, image, address, query->interrupted, source == FROM_PROLOGUE);
}

static bool has_frame_record(const struct arch *arch, const struct rule *rule)
{
    for (size_t i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].number == arch->fp)
            return rule->saved[i].offset == -2 * WORD;
    return false;
}

static void note_habit(struct rule_cache *cache, const struct module *module,
                       const struct rule *rule)
{
    vec_extend_to(&cache->habits, (size_t)module->id + 1);
    cache->habits.items[module->id].calls++;
    cache->habits.items[module->id].with_frame_pointer += has_frame_record(cache->arch, rule);
}

bool rule_cache_expects_frame_pointers(const struct rule_cache *cache, const struct module *module)
{
    if (module->id >= cache->habits.count)
        return false;
    struct frame_habits habits = cache->habits.items[module->id];
    return habits.calls >= CALLS_TO_JUDGE_BY &&
           percent_of(habits.with_frame_pointer, habits.calls) >= USUAL_PERCENT;
}

/* libdw writes to its own caches as it gives out an expression. */
static const struct rule *find_known(struct rule_cache *cache, const struct rule_place *place)
{
    static const struct rule none;
    const struct rule *rule = place ? &cache->rules.items[place->rule].key : NULL;
    cache->has_missed |= !rule || rule->kind == RULE_EXPRESSIONS;
    return cache->has_missed ? &none : rule;
}

static u32 add_rule(struct rule_cache *cache, const struct rule_query *query,
                    enum rule_source source)
{
    const struct stored_rule *stored =
        table_get(&cache->rules, make_rule(cache->arch, query, source));
    if (source == FROM_CODE && !query->interrupted && query->module->image &&
        stored->key.kind == RULE_OFFSETS)
        note_habit(cache, query->module, &stored->key);
    return table_id(&cache->rules, stored);
}

/* JIT code can be written over unannounced. A process that has gone keeps its last rules. */
static void renew_jit_rule(struct rule_cache *cache, const struct rule_query *query,
                           struct rule_place *place)
{
    const struct code_reader *code = &query->live->reader;
    u32 rule = add_rule(cache, query, FROM_CODE);
    if (rule != place->rule && code->read(code->context, query->offset, &(u8){0}, 1)) {
        place->rule = rule;
        query->module->code_epoch += query->interrupted; /* its callers may be new too */
    }
}

const struct rule *rule_cache_find(struct rule_cache *cache, const struct rule_query *query,
                                   enum rule_source source)
{
    struct rule_place wanted = {
        .key = {query->offset, query->module->id, source, query->interrupted}};
    bool may_change = source == FROM_CODE && query->live && query->module->key.kind == MODULE_JIT;
    if (cache->is_borrowed) {
        const struct rule_place *known = table_find(&cache->places, wanted.key);
        bool is_stale = known && may_change && known->epoch != query->module->code_epoch;
        return find_known(cache, is_stale ? NULL : known);
    }
    bool is_new;
    struct rule_place *place = table_add(&cache->places, wanted.key, &is_new);
    if (is_new)
        place->rule = add_rule(cache, query, source);
    else if (may_change && (query->interrupted || place->epoch != query->module->code_epoch))
        renew_jit_rule(cache, query, place);
    if (is_new || may_change)
        place->epoch = query->module->code_epoch;
    return &cache->rules.items[place->rule].key;
}

void rule_cache_init(struct rule_cache *cache, const struct arch *arch)
{
    *cache = (struct rule_cache){.arch = arch};
}

void rule_cache_deinit(struct rule_cache *cache)
{
    vec_each (stored, &cache->rules)
        free(stored->key.row);
    table_deinit(&cache->rules);
    table_deinit(&cache->places);
    vec_deinit(&cache->habits);
}
