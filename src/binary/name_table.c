#include "binary/name_table.h"

/* Both kinds of entry are sorted by time first, as JIT code of different times may overlap. */
static int compare_places(u64 left_time, u64 left_start, u64 right_time, u64 right_start)
{
    return left_time != right_time ? COMPARE(left_time, right_time)
                                   : COMPARE(left_start, right_start);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_range *a = left, *b = right;
    return compare_places(a->time, a->start, b->time, b->start);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_code *a = left, *b = right;
    return compare_places(a->time, a->start, b->time, b->start);
}

static int compare_to_range(const void *wanted, const void *entry)
{
    const struct line_range *place = wanted, *range = entry;
    bool inside = place->time == range->time && place->start - range->start < range->size;
    return inside ? 0 : compare_lines(wanted, entry);
}

static bool provide_symbol(struct name_provider *self, u64 offset, u64 time, struct symbol *symbol)
{
    return provider_find_in(&((struct name_table *)self)->symbols, offset, time, symbol);
}

static void provide_source(struct name_provider *self, u64 offset, u64 time, source_frames *frames)
{
    const struct name_table *table = (struct name_table *)self;
    if (!table->lines.count)
        return;
    const struct symbol *symbol = symtab_find(&table->symbols, offset, time);
    struct line_range wanted = {.start = offset, .time = symbol ? symbol->time : 0};
    const struct line_range *range =
        bsearch(&wanted, table->lines.items, table->lines.count, sizeof(wanted), compare_to_range);
    for (u32 i = 0; range && i < range->frame_count; i++)
        vec_push(frames, table->frames.items[range->first_frame + i]);
}

static const struct function_code *find_code(const struct name_table *table,
                                             const struct symbol *symbol)
{
    if (!table->functions.count)
        return NULL;
    struct function_code wanted = {.start = symbol->start, .time = symbol->time};
    const struct function_code *code = bsearch(
        &wanted, table->functions.items, table->functions.count, sizeof(wanted), compare_functions);
    return code && code->size == symbol->size ? code : NULL;
}

static bool provide_code(struct name_provider *self, const struct symbol *symbol, u8 *bytes)
{
    const struct name_table *table = (struct name_table *)self;
    const struct function_code *code = find_code(table, symbol);
    if (code)
        memcpy(bytes, table->code.items + code->at, code->size);
    return code != NULL;
}

struct unwind_tables name_table_find_unwind_tables(const struct name_provider *names,
                                                   const struct symbol *symbol)
{
    const struct name_table *table = (const struct name_table *)names;
    const struct function_code *code =
        names && names->ops->code == provide_code ? find_code(table, symbol) : NULL;
    if (!code)
        return (struct unwind_tables){0};
    struct unwind_tables tables = code->tables;
    tables.bytes = table->code.items + code->at + code->size;
    return tables;
}

static void destroy_provider(struct name_provider *self)
{
    name_table_destroy((struct name_table *)self);
}

struct name_table *name_table_create(void)
{
    static const struct name_provider_ops ops = {provide_symbol, provide_source, provide_code,
                                                 destroy_provider};
    struct name_table *table = xzalloc(1, sizeof(*table));
    table->provider.ops = &ops;
    return table;
}

void name_table_destroy(struct name_table *table)
{
    if (!table)
        return;
    vec_deinit(&table->provider.segments);
    symtab_deinit(&table->symbols);
    vec_deinit(&table->lines);
    vec_deinit(&table->frames);
    vec_deinit(&table->functions);
    buffer_deinit(&table->code);
    strpool_deinit(&table->strings);
    free(table);
}

static const char *keep_string(struct name_table *table, const char *text)
{
    return text ? strpool_add(&table->strings, text) : NULL;
}

void name_table_add_symbol(struct name_table *table, struct symbol symbol)
{
    symbol.name = keep_string(table, symbol.name);
    symbol.aliases = keep_string(table, symbol.aliases);
    vec_push(&table->symbols.symbols, symbol);
}

void name_table_add_source(struct name_table *table, struct line_range range,
                           const struct source_frame *frames)
{
    if (!range.frame_count)
        return;
    range.first_frame = (u32)table->frames.count;
    vec_push(&table->lines, range);
    for (u32 i = 0; i < range.frame_count; i++)
        vec_push(&table->frames,
                 (struct source_frame){keep_string(table, frames[i].function),
                                       keep_string(table, frames[i].file), frames[i].line});
}

void name_table_drop_source(struct name_table *table)
{
    table->lines.count = table->frames.count = 0;
}

void name_table_add_code(struct name_table *table, const struct symbol *symbol, const u8 *bytes)
{
    if (!symbol->size)
        return;
    vec_push(
        &table->functions,
        (struct function_code){symbol->start, symbol->time, table->code.count, symbol->size, {0}});
    buffer_put(&table->code, bytes, symbol->size);
}

void name_table_add_unwind_tables(struct name_table *table, struct unwind_tables tables)
{
    buffer_put(&table->code, TAKE(tables.bytes), tables.size);
    vec_last(&table->functions)->tables = tables;
}

void name_table_index(struct name_table *table)
{
    symtab_index(&table->symbols);
    vec_sort(&table->lines, compare_lines);
    vec_sort(&table->functions, compare_functions);
}

void name_table_merge(struct name_table *to, const struct name_table *from)
{
    size_t lines = to->lines.count, functions = to->functions.count;
    VEC(struct symbol) missing = {0};
    vec_each (symbol, &from->symbols.symbols) {
        const struct symbol *known = symtab_find(&to->symbols, symbol->start, symbol->time);
        if (!known || known->start != symbol->start || known->time != symbol->time)
            vec_push(&missing, *symbol);
    }
    vec_each (symbol, &missing)
        name_table_add_symbol(to, *symbol);
    vec_each (range, &from->lines)
        if (!lines || !bsearch(range, to->lines.items, lines, sizeof(*range), compare_lines))
            name_table_add_source(to, *range, from->frames.items + range->first_frame);
    vec_each (code, &from->functions)
        if (!functions ||
            !bsearch(code, to->functions.items, functions, sizeof(*code), compare_functions))
            name_table_add_code(
                to, &(struct symbol){.start = code->start, .size = code->size, .time = code->time},
                from->code.items + code->at);
    vec_deinit(&missing);
    name_table_index(to);
}
