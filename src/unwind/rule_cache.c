#include "unwind/rule_cache.h"

#include "arch/frame_trace.h"
#include "base/text.h"
#include "binary/elf/image.h"

#define NATIVE_BUDGET 3000
/* Enough for a prologue, an epilogue or a trampoline. JIT code between them keeps a frame pointer.
 */
#define JIT_BUDGET 8
#define FAR_JIT_BUDGET 1000
#define HASHED_CODE 64
#define MAX_ENTRY_SIZE 128
#define MAX_ENTRY_FUNCTION_SIZE (4 * KIB)
#define LANDING_PAD_SIZE 4
#define STACK_ALIGNMENT 16
#define START_SEARCH (2 * KIB)
#define LONGEST_SIGNAL_RETURN 9
#define START_BUDGET 400
#define MOST_STARTS 48
#define FRAMES_TO_TRUST_BY 128
#define FRAMES_TO_DOUBT_BY 4
#define USUAL_PERCENT 99

static bool is_signal_return(const struct arch *arch, struct image *image, u64 pc)
{
    u8 code[INSTRUCTION_MAX_SIZE];
    struct code_reader reader = elf_file_code(image->file);
    return arch->is_signal_return(code, reader.read(reader.context, pc, code, sizeof(code)));
}

/* While the kernel serves the call, the address is just past the trampoline and its tables. */
static bool is_within_signal_return(const struct arch *arch, struct image *image, u64 pc)
{
    for (u64 back = 0; back <= LONGEST_SIGNAL_RETURN; back++)
        if (is_signal_return(arch, image, pc - back))
            return true;
    return false;
}

static bool follows_call(const struct arch *arch, struct image *image, u64 pc)
{
    struct code_reader reader = elf_file_code(image->file);
    struct instruction call;
    return arch->call_before(&reader, pc, &call) || elf_file_changed(image->file);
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

/* A library may have any address for its entry. */
static bool is_in_programs_entry(struct image *image, u64 address)
{
    const struct elf_file *file = image->file;
    struct address_range range;
    return address - file->header.e_entry < MAX_ENTRY_FUNCTION_SIZE &&
           (file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP)) &&
           image_function_range(image, address, &range) && range.start == file->header.e_entry;
}

static struct rule rule_from_tables(const struct arch *arch, struct image *image, u64 address,
                                    bool interrupted)
{
    const struct rule signal_return = {.kind = RULE_SIGNAL_RETURN, .is_signal = true};
    u64 pc = address + !interrupted;
    if (image->is_vdso && is_signal_return(arch, image, pc))
        return signal_return;
    const struct runtime_code *code = image->runtime_code;
    struct rule rule;
    if (code && code->runtime->rule(code, arch, address, &rule)) {
        rule.is_runtimes = true;
        return rule;
    }
    if (starts_root(arch, image, address) || is_in_programs_entry(image, address))
        return (struct rule){.kind = RULE_ROOT};
    rule = rule_of_row(arch, image, address);
    rule.is_planted =
        !interrupted && !rule.is_signal && rule.kind != RULE_ROOT && !follows_call(arch, image, pc);
    if ((rule.is_planted && is_signal_return(arch, image, pc)) ||
        (interrupted && rule.kind == RULE_NONE && is_within_signal_return(arch, image, pc))) {
        free(rule.row);
        return signal_return;
    }
    return rule;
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

static struct frame_query query_in(struct image *image, struct address_range function, u64 pc)
{
    return (struct frame_query){.code = elf_file_code(image->file),
                                .pc = pc,
                                .start = function.start,
                                .end = function.end,
                                .budget = NATIVE_BUDGET,
                                .through_calls = true};
}

static struct rule rule_from_start(const struct arch *arch, struct frame_query query, u64 start)
{
    struct frame_layout layout;
    query.goal = query.pc;
    query.pc = start;
    enum frame_answer answer = frame_trace_run(arch, &query, &layout);
    return answer == FRAME_FOUND ? rule_from_layout(&layout)
                                 : (struct rule){.lacks_fp = answer == FRAME_POINTER_UNUSED};
}

/* At a call the stack is aligned, which it is not if the trace began after the prologue. */
static bool suits_call(const struct arch *arch, const struct rule *rule)
{
    return rule->kind == RULE_OFFSETS &&
           (rule->cfa_register != arch->sp || rule->cfa_offset % STACK_ALIGNMENT == 0);
}

/* In stripped code, a function may start wherever the instruction before may not go on. */
static struct rule rule_from_any_start(const struct arch *arch, struct frame_query query)
{
    u8 code[START_SEARCH];
    u64 first = MAX(query.start, query.pc - MIN(query.pc, sizeof(code)));
    size_t size = query.code.read(query.code.context, first, code, query.pc - first);
    u64_vec starts = {0};
    struct instruction step = {.flow = FLOW_TRAP};
    for (size_t at = 0; at < size; at += step.size) {
        if (step.flow != FLOW_NEXT && step.flow != FLOW_BRANCH)
            vec_push(&starts, first + at);
        if (!arch->decode(code + at, size - at, first + at, &step))
            step = (struct instruction){.size = 1, .flow = FLOW_TRAP};
    }
    struct rule rule = {0};
    query.budget = START_BUDGET;
    for (size_t tries = 0; starts.count && tries < MOST_STARTS && !suits_call(arch, &rule); tries++)
        rule = rule_from_start(arch, query, starts.items[--starts.count]);
    vec_deinit(&starts);
    return rule;
}

static struct rule rule_from_entry(const struct arch *arch, struct image *image, u64 address,
                                   bool interrupted)
{
    struct address_range range;
    bool is_known = image_function_range(image, address, &range);
    struct frame_query query = query_in(image, range, address + !interrupted);
    struct rule rule = is_known ? rule_from_start(arch, query, range.start) : (struct rule){0};
    if (rule.lacks_fp)
        return rule;
    if (rule.kind == RULE_NONE && !interrupted) /* a symbol with no size may hide others */
        rule = rule_from_any_start(arch, query);
    rule.lacks_fp = arch->has_link_register && rule_saved_at(&rule, arch->return_address) &&
                    !rule_saved_at(&rule, arch->fp);
    return interrupted || suits_call(arch, &rule) ? rule : (struct rule){0};
}

static struct rule rule_from_prologue(const struct arch *arch, struct image *image, u64 address,
                                      bool interrupted)
{
    struct address_range range;
    image_function_range(image, address, &range);
    struct frame_query query = query_in(image, range, address + !interrupted);
    query.seeks_frame_pointer = true;
    return rule_from_start(arch, query, range.start);
}

/* See recover_scratch_base(). */
static bool has_cfa_in_scratch(const struct arch *arch, struct frame_query query,
                               struct frame_layout *layout)
{
    query.keeps_scratch = true;
    return frame_trace_run(arch, &query, layout) == FRAME_FOUND &&
           !((arch->callee_saved | BIT(arch->sp)) & BIT(layout->cfa_register));
}

static struct rule rule_from_code(const struct arch *arch, struct image *image, u64 address,
                                  bool interrupted)
{
    struct address_range range;
    image_function_range(image, address, &range);
    struct frame_query query = query_in(image, range, address + !interrupted);
    struct frame_layout layout;
    enum frame_answer answer = frame_trace_run(arch, &query, &layout);
    if (answer != FRAME_FOUND && is_entry_code(image, address))
        return (struct rule){.kind = RULE_ROOT};
    if (answer == FRAME_NOT_FOUND && has_cfa_in_scratch(arch, query, &layout))
        answer = FRAME_FOUND;
    if (answer != FRAME_FOUND && answer != FRAME_GUESSED)
        return (struct rule){.is_dead_end = answer == FRAME_NEVER_LEFT};
    if (layout.cfa_register != arch->sp && layout.cfa_register != arch->fp) {
        /* It may be about to switch to another fiber's stack, and return there. */
        struct rule rule = rule_from_entry(arch, image, address, interrupted);
        if (rule.kind == RULE_OFFSETS)
            return rule;
    }
    struct rule rule = rule_from_layout(&layout);
    rule.ends_in_jump = answer == FRAME_GUESSED;
    return rule;
}

static struct rule rule_from_jit_code(const struct arch *arch, const struct rule_query *place)
{
    struct frame_query query = {.code = place->live->reader,
                                .pc = place->offset + !place->interrupted,
                                .budget = JIT_BUDGET,
                                .is_jit_code = true};
    struct frame_layout layout;
    if (frame_trace_run(arch, &query, &layout) != FRAME_FOUND)
        return (struct rule){0};
    /* An interpreter's frames leave sp unknown, so a frame that has a frame pointer goes by it. */
    bool has_frame = layout.saved_at[arch->fp] != 0 && !place->interrupted;
    return has_frame ? (struct rule){0} : rule_from_layout(&layout);
}

static struct rule rule_from_far_jit_code(const struct arch *arch, const struct rule_query *place)
{
    struct frame_query query = {.code = place->live->reader,
                                .pc = place->offset + !place->interrupted,
                                .end = UINT64_MAX,
                                .budget = FAR_JIT_BUDGET,
                                .is_jit_code = true,
                                .through_calls = true};
    struct frame_layout layout;
    return frame_trace_run(arch, &query, &layout) == FRAME_FOUND ? rule_from_layout(&layout)
                                                                 : (struct rule){0};
}

static bool is_of_jit_code(const struct rule_query *query, enum rule_source source)
{
    return query->module->key.kind == MODULE_JIT && query->live &&
           (source == FROM_CODE || source == FROM_FAR_CODE);
}

struct rule rule_make(const struct arch *arch, const struct rule_query *query,
                      enum rule_source source)
{
    if (is_of_jit_code(query, source))
        return (source == FROM_CODE ? rule_from_jit_code : rule_from_far_jit_code)(arch, query);
    if (query->module->key.kind == MODULE_JIT)
        return (struct rule){0};
    struct image *image = module_image(query->module);
    u64 address;
    if (!image || image->file->arch != arch ||
        !elf_file_address_of(image->file, query->offset, &address))
        return (struct rule){0};
    if (source == FROM_TABLES)
        return rule_from_tables(arch, image, address, query->interrupted);
    if (elf_file_changed(image->file))
        return (struct rule){0};
    return (source == FROM_CODE    ? rule_from_code
            : source == FROM_ENTRY ? rule_from_entry
                                   : rule_from_prologue)(arch, image, address, query->interrupted);
}

void rule_cache_note_frame(struct rule_cache *cache, const struct module *module,
                           bool has_frame_pointer)
{
    if (cache->is_borrowed)
        return;
    vec_extend_to(&cache->habits, (size_t)module->id + 1);
    struct frame_habits *habits = &cache->habits.items[module->id];
    if (habits->frames == UINT32_MAX)
        return;
    habits->frames++;
    habits->with_frame_pointer += has_frame_pointer;
}

static struct frame_habits habits_of(const struct rule_cache *cache, const struct module *module)
{
    return module->id < cache->habits.count ? cache->habits.items[module->id]
                                            : (struct frame_habits){0};
}

bool rule_cache_expects_frame_pointers(const struct rule_cache *cache, const struct module *module)
{
    struct frame_habits habits = habits_of(cache, module);
    return habits.frames >= FRAMES_TO_TRUST_BY &&
           percent_of(habits.with_frame_pointer, habits.frames) >= USUAL_PERCENT;
}

bool rule_cache_doubts_frame_pointers(const struct rule_cache *cache, const struct module *module)
{
    struct frame_habits habits = habits_of(cache, module);
    return habits.frames >= FRAMES_TO_DOUBT_BY && habits.with_frame_pointer < habits.frames / 2;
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
        table_get(&cache->rules, rule_make(cache->arch, query, source));
    if (source == FROM_CODE && !query->interrupted && query->module->image &&
        stored->key.kind == RULE_OFFSETS)
        rule_cache_note_frame(cache, query->module,
                              rule_has_frame_record(cache->arch, &stored->key));
    return table_id(&cache->rules, stored);
}

/* JIT code can be written over unannounced. A process that has gone keeps its last rules. */
static void renew_jit_rule(struct rule_cache *cache, const struct rule_query *query,
                           struct rule_place *place, bool is_new)
{
    const struct code_reader *reader = &query->live->reader;
    u8 code[HASHED_CODE];
    size_t size = reader->read(reader->context, query->offset, code, sizeof(code));
    if (is_new || (size && hash_bytes(code, size) != place->code)) {
        u32 rule = add_rule(cache, query, place->key.source);
        /* Its callers may be new too. */
        query->module->code_epoch += !is_new && query->interrupted && rule != place->rule;
        place->rule = rule;
        place->code = hash_bytes(code, size);
    }
    place->epoch = query->module->code_epoch;
}

const struct rule *rule_cache_find(struct rule_cache *cache, const struct rule_query *query,
                                   enum rule_source source)
{
    struct rule_place wanted = {
        .key = {query->offset, query->module->id, source, query->interrupted}};
    bool may_change = is_of_jit_code(query, source);
    if (cache->is_borrowed) {
        const struct rule_place *known = table_find(&cache->places, wanted.key);
        bool is_stale = known && may_change && known->epoch != query->module->code_epoch;
        return find_known(cache, is_stale ? NULL : known);
    }
    bool is_new;
    struct rule_place *place = table_add(&cache->places, wanted.key, &is_new);
    if (may_change && (is_new || query->interrupted || place->epoch != query->module->code_epoch))
        renew_jit_rule(cache, query, place, is_new);
    else if (is_new)
        place->rule = add_rule(cache, query, source);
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
