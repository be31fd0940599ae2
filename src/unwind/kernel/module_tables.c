#include "unwind/kernel/module_tables.h"

#include "binary/elf/image.h"
#include "binary/jit/jit_makers.h"
#include "unwind/kernel/module_rows.h"

#define SPANS_TO_PROVE_HOT 16
#define PIECE_SIZE KIB /* of a span, whose code is read where it has no CFI */
#define FREE_SEARCHES 10000
#define LARGEST_MODULE (4096 * MIB)
#define WALKS_FOR_A_REJECTION 500 /* JIT code has no rows to correct, and is given up past this */
#define MOST_CORRECTIONS 4096

struct span {
    u8 blocks; /* in the store */
    bool is_wanted, is_queued;
    u16 seen_pieces, wanted_pieces, read_pieces; /* a bit for each */
    row_vec rows;                                /* kept only once code has been read */
};

struct correction {
    u64 key; /* an offset */
    struct table_rule rule;
};

struct module_table {
    bool is_listed;
    bool assumes_fp; /* wherever .eh_frame has nothing */
    bool is_complete;
    bool lacks_span; /* one that the store had no room for, where no default would be right */
    u64 wants, rejections;
    u32 wanted_spans;
    u32 next_span; /* while it is completed */
    VEC(struct span) spans;
    TABLE(struct correction) corrections;
};

static struct module_table *table_of(struct module_tables *tables, const struct module *module)
{
    vec_extend_to(&tables->tables, (size_t)module->id + 1);
    return &tables->tables.items[module->id];
}

static struct span *span_of(struct module_table *table, u32 span)
{
    vec_extend_to(&table->spans, (size_t)span + 1);
    return &table->spans.items[span];
}

static u16 piece_at(u64 offset)
{
    return (u16)BIT(offset % TABLE_SPAN_SIZE / PIECE_SIZE);
}

static struct image *image_of(const struct module_tables *tables, struct module *module)
{
    struct image *image = module->key.kind == MODULE_JIT ? NULL : module_image(module);
    return image && image->file->arch == tables->numbers.arch ? image : NULL;
}

static void store_rules(struct module_tables *tables)
{
    for (; tables->stored_rules < tables->numbers.rules.count; tables->stored_rules++)
        tables->store.put(tables->store.context, PART_RULES, &(u32){(u32)tables->stored_rules},
                          &tables->numbers.rules.items[tables->stored_rules].key);
}

/* Returns whether the kernel has any. With no rows, it only removes those that the span had. */
static bool store_span(struct module_tables *tables, u32 module, u32 number, struct span *span)
{
    const struct table_store *store = &tables->store;
    struct table_key key = {module, number * TABLE_SPAN_BLOCKS};
    u8 count = 0;
    store_rules(tables);
    table_store_check(store,
                      !tables->numbers.is_full &&
                          tables->rows.rows.count <= (size_t)TABLE_SPAN_BLOCKS * TABLE_BLOCK_ROWS);
    for (; count < TABLE_SPAN_BLOCKS && count * (size_t)TABLE_BLOCK_ROWS < tables->rows.rows.count;
         count++, key.place++) {
        struct table_block block = row_vec_block(
            &tables->rows.rows, count * (size_t)TABLE_BLOCK_ROWS, number * TABLE_SPAN_SIZE);
        if (!store->put(store->context, PART_BLOCKS, &key, &block))
            break;
    }
    for (u8 old = count; old < span->blocks; old++, key.place++)
        store->put(store->context, PART_BLOCKS, &key, NULL);
    tables->stored_blocks = tables->stored_blocks - span->blocks + count;
    span->blocks = count;
    return count;
}

/* A large program with no tables would cost more to read than its copies do to walk. */
static bool may_read_code(const struct module_tables *tables, const struct image *image)
{
    return image->runtime_code || tables->rows.searches < FREE_SEARCHES + tables->misses;
}

/* Leaves the span's rows where module_rows_make() would. */
static void read_pieces(struct module_tables *tables, struct module *module, struct span *span,
                        u64 start)
{
    struct rows *rows = &tables->rows;
    for (size_t piece = 0; piece < TABLE_SPAN_SIZE / PIECE_SIZE; piece++) {
        u64 end = start + (piece + 1) * PIECE_SIZE;
        if (!(span->wanted_pieces & ~span->read_pieces & BIT(piece)) ||
            !may_read_code(tables, module->image))
            continue;
        module_rows_make(rows, module, end - PIECE_SIZE, end, GAPS_READ);
        row_vec_replace(&span->rows, rows->rows.items, rows->rows.count, end);
        span->read_pieces |= (u16)BIT(piece);
    }
    span->wanted_pieces = span->read_pieces;
    rows->rows.count = 0;
    vec_each (row, &span->rows)
        vec_push(&rows->rows, *row);
}

static void make_span(struct module_tables *tables, struct module *module, u32 number)
{
    struct module_table *table = table_of(tables, module);
    struct span *span = span_of(table, number);
    struct rows *rows = &tables->rows;
    u64 start = number * TABLE_SPAN_SIZE;
    bool has_cfi = module_rows_make(rows, module, start, start + TABLE_SPAN_SIZE,
                                    table->assumes_fp ? GAPS_BY_FP : GAPS_LEFT);
    if (span->wanted_pieces) {
        if (!span->rows.count)
            row_vec_replace(&span->rows, rows->rows.items, rows->rows.count,
                            start + TABLE_SPAN_SIZE);
        read_pieces(tables, module, span, start);
    }
    vec_each (correction, &table->corrections)
        if (correction->key - start < TABLE_SPAN_SIZE)
            row_vec_replace(
                &rows->rows,
                &(struct row){correction->key, rule_number(rows->numbers, correction->rule)}, 1,
                correction->key + 1);
    bool suits_default = !has_cfi && !span->is_wanted;
    if (!suits_default && !store_span(tables, module->id, number, span)) {
        tables->version += !table->lacks_span;
        table->lacks_span = true;
    }
}

static void queue_span(struct module_tables *tables, struct module *module, u64 offset)
{
    u32 number = (u32)(offset / TABLE_SPAN_SIZE);
    struct span *span = span_of(table_of(tables, module), number);
    if (!span->is_queued)
        vec_push(&tables->wanted, (struct wanted_span){module, number});
    span->is_wanted = span->is_queued = true;
}

static void start_to_complete(struct module_tables *tables, struct module *module)
{
    struct module_table *table = table_of(tables, module);
    table->next_span = 0;
    table->is_complete = false;
    vec_push(&tables->to_complete, module);
}

/* Others leave an old value in that register, by which a walk would pass over callers unseen. */
static bool jit_keeps_fp(const struct rule_cache *rules, const struct module *module)
{
    return !rule_cache_doubts_frame_pointers(rules, module) &&
           (rule_cache_expects_frame_pointers(rules, module) || jit_makers_keep_fp(module->makers));
}

static void review_jit(struct module_tables *tables, const struct module *module)
{
    struct module_table *table = table_of(tables, module);
    bool keeps_fp = table->rejections <= 2 + tables->walks / WALKS_FOR_A_REJECTION &&
                    jit_keeps_fp(tables->rules, module);
    tables->version += keeps_fp != table->is_listed;
    table->is_listed = table->assumes_fp = table->is_complete = keeps_fp;
}

static bool is_in_gap(struct image *image, u64 offset)
{
    u64 address;
    return elf_file_address_of(image->file, offset, &address) &&
           !fde_index_find(image_frame_index(image), address, &(struct address_range){0});
}

/* Once it is seen to keep frame pointers, all its spans are made anew to go by those. */
static void review_native(struct module_tables *tables, struct module *module)
{
    struct module_table *table = table_of(tables, module);
    tables->version += !table->is_listed;
    table->is_listed = true;
    if (table->assumes_fp || module->image->runtime_code ||
        !rule_cache_expects_frame_pointers(tables->rules, module))
        return;
    table->assumes_fp = true;
    vec_each (span, &table->spans)
        span->rows.count = span->wanted_pieces = span->read_pieces = 0;
    start_to_complete(tables, module);
}

/* Returns whether its code is newly to be read. Only a miss has a piece looked at twice. */
static bool want_piece(const struct module_tables *tables, struct image *image, struct span *span,
                       u64 offset, bool has_missed)
{
    u16 piece = piece_at(offset);
    bool is_wanted = !(span->wanted_pieces & piece) &&
                     (has_missed || !(span->seen_pieces & piece)) && may_read_code(tables, image) &&
                     is_in_gap(image, offset);
    span->seen_pieces |= piece;
    if (is_wanted)
        span->wanted_pieces |= piece;
    return is_wanted;
}

void module_tables_want(struct module_tables *tables, struct module *module, u64 offset,
                        bool has_missed)
{
    struct module_table *table = table_of(tables, module);
    struct image *image = offset < LARGEST_MODULE ? image_of(tables, module) : NULL;
    table->wants++;
    if (module->key.kind == MODULE_JIT)
        review_jit(tables, module);
    if (!image)
        return;
    review_native(tables, module);
    tables->misses += has_missed;
    struct span *span = span_of(table, (u32)(offset / TABLE_SPAN_SIZE));
    bool is_new = !span->is_wanted && !span->blocks && !(table->assumes_fp && table->is_complete);
    if ((!table->assumes_fp && want_piece(tables, image, span, offset, has_missed)) || is_new)
        queue_span(tables, module, offset);
    if (is_new && ++table->wanted_spans == SPANS_TO_PROVE_HOT && !table->assumes_fp)
        start_to_complete(tables, module);
}

static void correct(struct module_tables *tables, struct module *module, u64 offset,
                    struct table_rule rule)
{
    struct module_table *table = table_of(tables, module);
    if (offset >= LARGEST_MODULE || table->corrections.count == MOST_CORRECTIONS ||
        !image_of(tables, module))
        return;
    bool is_new;
    struct correction *correction = table_add(&table->corrections, offset, &is_new);
    if (is_new) {
        correction->rule = rule;
        queue_span(tables, module, offset);
    }
}

static struct rule rule_at(struct module_tables *tables, struct module *module, u64 offset,
                           bool interrupted, enum rule_source source)
{
    return *rule_cache_find(tables->rules, &(struct rule_query){module, offset, interrupted, NULL},
                            source);
}

static bool is_trampoline(const struct image *image, u64 offset)
{
    u8 code[INSTRUCTION_MAX_SIZE];
    struct code_reader reader = elf_file_code(image->file);
    u64 address;
    return elf_file_address_of(image->file, offset, &address) &&
           image->file->arch->is_signal_return(
               code, reader.read(reader.context, address, code, sizeof(code)));
}

/* Only what the address alone proves. Other roots are known by what lies above them. */
void module_tables_note_caller(struct module_tables *tables, struct module *module, u64 offset)
{
    struct image *image = image_of(tables, module);
    if (!image || table_find(&table_of(tables, module)->corrections, offset))
        return;
    struct rule rule = rule_at(tables, module, offset, false, FROM_TABLES);
    if (rule.is_signal && is_trampoline(image, offset + 1))
        correct(tables, module, offset,
                (struct table_rule){.kind = TABLE_RULE_SIGNAL, .flags = TABLE_IS_PLANTED});
    else if (rule.is_planted && rule_at(tables, module, offset + 1, true, FROM_CODE).is_dead_end)
        correct(tables, module, offset,
                (struct table_rule){.kind = TABLE_RULE_ROOT, .flags = TABLE_IS_PLANTED});
    else if (rule.kind == RULE_ROOT)
        correct(tables, module, offset, table_rule_of(tables->numbers.arch, &rule));
}

void module_tables_reject(struct module_tables *tables, struct module *module, u64 offset)
{
    struct module_table *table = table_of(tables, module);
    table->rejections++;
    if (module->key.kind == MODULE_JIT)
        review_jit(tables, module);
    else if (offset < LARGEST_MODULE) /* its neighbours may have been misjudged too */
        span_of(table, (u32)(offset / TABLE_SPAN_SIZE))->wanted_pieces |= piece_at(offset);
    correct(tables, module, offset, (struct table_rule){0});
}

/* What is only foreseen leaves half of the store to what is asked for. */
bool module_tables_have_work(const struct module_tables *tables)
{
    return tables->wanted.count ||
           (tables->to_complete.count && tables->stored_blocks < tables->store.most_blocks / 2);
}

static u64 end_of_code(const struct elf_file *file)
{
    u64 end = 0;
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            end = MAX(end, segment->p_offset + segment->p_filesz);
    return MIN(end, LARGEST_MODULE);
}

static void complete_next(struct module_tables *tables)
{
    struct module *module = *vec_last(&tables->to_complete);
    struct module_table *table = table_of(tables, module);
    struct image *image = image_of(tables, module);
    if (image && table->next_span * TABLE_SPAN_SIZE < end_of_code(image->file)) {
        u32 number = table->next_span++;
        if (!span_of(table, number)->blocks || table->assumes_fp)
            make_span(tables, module, number);
        return;
    }
    tables->to_complete.count--;
    table->is_complete = image;
    tables->version += table->assumes_fp;
}

void module_tables_work(struct module_tables *tables)
{
    if (!tables->wanted.count) {
        complete_next(tables);
        return;
    }
    struct wanted_span next = tables->wanted.items[--tables->wanted.count];
    struct module_table *table = table_of(tables, next.module);
    struct span *span = span_of(table, next.span);
    /* The walker keeps the rules that it has found for as long as a view stays as it is. */
    tables->version += table->corrections.count && (span->blocks || table->is_complete);
    span->is_queued = false;
    if (image_of(tables, next.module))
        make_span(tables, next.module, next.span);
}

u64 module_tables_list(struct module_tables *tables, const struct module *module, u32 *default_rule)
{
    const struct module_table *table = table_of(tables, module);
    *default_rule =
        table->assumes_fp && table->is_complete && !table->lacks_span
            ? rule_number(&tables->numbers, table_rule_of_frame_pointer(tables->numbers.arch))
            : 0;
    store_rules(tables);
    return table->is_listed ? table->wants : 0;
}

bool module_tables_confirm(struct module_tables *tables, struct module *module, u64 offset,
                           u16 rule)
{
    bool is_guess = tables->numbers.rules.items[rule].key.flags & TABLE_IS_GUESS;
    if (module->key.kind == MODULE_JIT)
        return is_guess && jit_keeps_fp(tables->rules, module);
    struct image *image = image_of(tables, module);
    if (!image)
        return false;
    const struct correction *correction =
        table_find(&table_of(tables, module)->corrections, offset);
    if (correction)
        return rule_number(&tables->numbers, correction->rule) == rule;
    if (is_guess)
        return is_in_gap(image, offset);
    module_rows_make(&tables->rows, module, offset, offset + 1, GAPS_READ);
    return vec_last(&tables->rows.rows)->rule == rule;
}

void module_tables_init(struct module_tables *tables, const struct table_store *store,
                        const struct arch *arch)
{
    *tables = (struct module_tables){.store = *store, .rows.numbers = &tables->numbers};
    rule_numbers_init(&tables->numbers, arch);
}

static void forget_modules(struct module_tables *tables)
{
    vec_each (table, &tables->tables) {
        vec_each (span, &table->spans)
            vec_deinit(&span->rows);
        vec_deinit(&table->spans);
        table_deinit(&table->corrections);
    }
    vec_deinit(&tables->tables);
    vec_deinit(&tables->wanted);
    vec_deinit(&tables->to_complete);
}

void module_tables_clear(struct module_tables *tables)
{
    tables->rows.rows.count = 0;
    vec_each (table, &tables->tables)
        vec_each (span, &table->spans)
            store_span(tables, (u32)(table - tables->tables.items),
                       (u32)(span - table->spans.items), span);
    forget_modules(tables);
}

void module_tables_deinit(struct module_tables *tables)
{
    forget_modules(tables);
    vec_deinit(&tables->rows.rows);
    rule_numbers_deinit(&tables->numbers);
}
