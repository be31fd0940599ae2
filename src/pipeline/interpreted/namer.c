#include "pipeline/interpreted/namer.h"

/* A program that makes code as it goes has no end of them. */
#define MOST_FUNCTIONS (128 * KIB)

void namer_init(struct namer *namer, struct machine *machine)
{
    *namer = (struct namer){.machine = machine};
}

static void forget_functions(struct namer *namer)
{
    vec_each (function, &namer->functions)
        vec_deinit(&function->lines);
    table_deinit(&namer->functions);
}

void namer_deinit(struct namer *namer)
{
    forget_functions(namer);
    vec_deinit(&namer->by_item);
    buffer_deinit(&namer->texts);
    buffer_deinit(&namer->name);
}

/* They last until the next call. */
static struct function_texts texts_of(struct namer *namer, const struct read_items *items,
                                      const struct read_function *read)
{
    namer->texts.count = 0;
    read_items_put_text(items, read->name, &namer->texts);
    size_t scope = namer->texts.count;
    read_items_put_text(items, read->scope, &namer->texts);
    size_t file = namer->texts.count;
    read_items_put_text(items, read->file, &namer->texts);
    const char *all = (const char *)namer->texts.items;
    return (struct function_texts){all, all + scope, all + file};
}

static void name_function(struct namer *namer, const struct interpreted_process *process,
                          const struct read_items *items, const struct read_function *read,
                          struct named_function *named)
{
    const struct interpreter *interpreter = process->code->interpreter;
    struct function_texts texts = texts_of(namer, items, read);
    namer->name.count = 0;
    interpreter->spell(process, read, texts, &namer->name);
    const char *name = buffer_as_text(&namer->name);
    named->is_builtin = read->flags & READ_IS_BUILTIN;
    if (*name)
        named->frame = named->is_builtin
                           ? machine_builtin_frame(namer->machine, interpreter->language, name)
                           : machine_function_frame(
                                 namer->machine, interpreter->language,
                                 (struct interpreted_function){
                                     0, name, texts.file, read->first_line, INTERPRETED_SCRIPT});
}

/* What has failed is tried again with the next stack. */
static u32 find_function(struct namer *namer, const struct interpreted_process *process,
                         const struct read_items *items, u16 item)
{
    const struct interpreter *interpreter = process->code->interpreter;
    struct read_function read = read_items_function(items, item), rest = read;
    rest.name = rest.scope = rest.file = 0;
    u64 key = hash_bytes(&rest, sizeof(rest)) + (u64)process->code;
    key = read_items_hash_text(items, read.name, key);
    key = read_items_hash_text(items, read.scope, key);
    key = read_items_hash_text(items, read.file, key);
    struct named_function *named = table_get(&namer->functions, key);
    if (!named->frame.module)
        name_function(namer, process, items, &read, named);
    if (named->frame.module && !named->is_builtin && !named->has_lines && interpreter->read_lines) {
        named->has_lines =
            interpreter->read_lines(process, &read, texts_of(namer, items, &read), &named->lines);
        named->lines.count = named->has_lines ? named->lines.count : 0;
    }
    return table_id(&namer->functions, named);
}

static u32 line_at(const struct interpreter *interpreter, const struct named_function *function,
                   u32 position)
{
    size_t rows = vec_count_up_to(&function->lines, position, position);
    u32 line = !interpreter->read_lines ? position
               : rows                   ? function->lines.items[rows - 1].line
                                        : 0;
    return line < INTERPRETED_LINES && !function->is_builtin ? line : 0;
}

void namer_name_stack(struct namer *namer, const struct interpreted_process *process,
                      const u8 *read_stack, script_frames *frames)
{
    struct read_items items = read_items_of(read_stack);
    if (namer->functions.count > MOST_FUNCTIONS)
        forget_functions(namer);
    frames->count = namer->by_item.count = 0;
    for (struct read_frame read; read_items_next_frame(&items, &read);) {
        vec_extend_to(&namer->by_item, (size_t)read.function + 1);
        u32 *number = &namer->by_item.items[read.function];
        if (!*number)
            *number = find_function(namer, process, &items, read.function) + 1;
        const struct named_function *function = &namer->functions.items[*number - 1];
        struct script_frame next = {function->frame, read.position, false, function->is_builtin};
        u32 line = line_at(process->code->interpreter, function, read.position);
        next.frame.address += line;
        next.frame.offset += line;
        if (function->frame.module)
            vec_push(frames, next);
        if (frames->count && (read.flags & READ_IS_ENTRY))
            vec_last(frames)->is_entry = true;
    }
    if (frames->count)
        vec_last(frames)->is_entry = true;
}
