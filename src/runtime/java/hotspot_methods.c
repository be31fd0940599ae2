#include "runtime/java/hotspot_methods.h"

#include "base/text.h"
#include "runtime/vm/vm_walk.h"

#define HAS_LINES 1 /* among a ConstMethod's flags */
#define LONGEST_LINE_TABLE (256 * KIB)
#define LONG_PAIR 0xff
#define MOST_METHODS (256 * KIB)
#define TRUSTED_TIME (2 * SECOND)

static bool is_name(const u8 *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] < ' ' || bytes[i] >= 0xf0) /* which Java's UTF-8 never has */
            return false;
    return size;
}

char *hotspot_read_symbol(const struct hotspot *java, u64 symbol, buffer *text)
{
    const struct hotspot_layout *layout = &java->layout;
    size_t size = symbol ? hotspot_number(java, symbol, layout->symbol_length, sizeof(u16)) : 0;
    vm_read_bytes(&java->vm, symbol + layout->symbol_body, MIN(size, HOTSPOT_LONGEST_NAME), text);
    return is_name(text->items, text->count) ? buffer_as_text(text) : NULL;
}

char *hotspot_read_constant(const struct hotspot *java, u64 pool, u64 index, buffer *text)
{
    u64 symbol = index ? hotspot_word(java, pool + index * WORD, java->layout.pool_size) : 0;
    return hotspot_read_symbol(java, symbol, text);
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const struct bytecode_line *)left)->index,
                   ((const struct bytecode_line *)right)->index);
}

/* The table follows the bytecodes. Each step is a byte, of 5 bits and 3, or else two numbers. */
static void read_lines(const struct hotspot *java, struct java_method *method, u64 end)
{
    AUTO_BUFFER table = {0};
    u64 start = method->bytecodes + method->size;
    vm_read_bytes(&java->vm, start, MIN(end - MIN(end, start), LONGEST_LINE_TABLE), &table);
    struct cursor cursor = cursor_over(table.items, table.count, false);
    struct bytecode_line row = {0};
    for (u8 pair; (pair = cursor_u8(&cursor));) {
        bool is_long = pair == LONG_PAIR;
        row.index += is_long ? (u32)zigzag_decode(hotspot_unpack(java, &cursor)) : pair >> 3U;
        row.line += is_long ? (u32)zigzag_decode(hotspot_unpack(java, &cursor)) : pair & 7U;
        vec_push(&method->lines, row);
    }
    if (cursor.failed)
        method->lines.count = 0;
    vec_sort(&method->lines, compare_lines);
}

static u32 first_line_of(const struct java_method *method)
{
    u32 first = UINT32_MAX;
    vec_each (row, &method->lines)
        first = MIN(first, row->line);
    return first < INTERPRETED_LINES ? first : 0;
}

/* A class that the runtime makes has an address or a count in its name, which differs by run. */
static void drop_serial_number(char *class_name)
{
    static const char *const marks[] = {"+0x", "/0x"};
    char *found = strstr(class_name, "$$Lambda");
    if (found)
        found[strlen("$$Lambda")] = '\0';
    array_each (mark, marks)
        if ((found = strstr(class_name, *mark)))
            *found = '\0';
}

static bool is_glue(const char *class_name)
{
    return text_ends(class_name, "$$Lambda") ||
           (text_starts(class_name, "java/lang/invoke/") &&
            (strstr(class_name, "/LambdaForm$") || text_ends(class_name, "$Holder")));
}

/* A class knows only its file's base name. The package gives the folders. */
static char *path_of(const struct hotspot *java, u64 pool, u64 klass, const char *class_name)
{
    const struct hotspot_layout *layout = &java->layout;
    AUTO_BUFFER text = {0};
    u64 index = hotspot_number(java, pool, layout->pool_file, sizeof(u16)) |
                hotspot_number(java, klass, layout->klass_file, sizeof(u16));
    const char *file = hotspot_read_constant(java, pool, index, &text);
    const char *slash = strrchr(class_name, '/');
    return file && !strchr(file, '/')
               ? xasprintf("%.*s%s", slash ? (int)(slash + 1 - class_name) : 0, class_name, file)
               : xasprintf("%s.class", class_name);
}

static void name_method(struct hotspot *java, struct java_method *method, u64 pool, u64 name_index)
{
    const struct hotspot_layout *layout = &java->layout;
    AUTO_BUFFER class_text = {0};
    AUTO_BUFFER own_text = {0};
    u64 klass = hotspot_word(java, pool, layout->pool_holder);
    char *class_name =
        hotspot_read_symbol(java, hotspot_word(java, klass, layout->klass_name), &class_text);
    const char *own = hotspot_read_constant(java, pool, name_index, &own_text);
    if (!class_name || !own)
        return;
    drop_serial_number(class_name);
    method->is_hidden = is_glue(class_name);
    AUTO_FREE char *path = method->is_hidden ? xstrdup("") : path_of(java, pool, klass, class_name);
    AUTO_FREE char *name = xasprintf("%s.%s", class_name, own);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    method->frame = machine_function_frame(
        java->vm.setup.machine, LANGUAGE_JAVA,
        (struct interpreted_function){0, name, path, first_line_of(method),
                                      *path ? INTERPRETED_SCRIPT : INTERPRETED_BUILTIN});
}

/* It is left as it was if the process has gone. */
static void read_method(struct hotspot *java, struct java_method *method)
{
    const struct hotspot_layout *layout = &java->layout;
    AUTO_BUFFER head = {0};
    u64 constant;
    if (!vm_read(&java->vm, method->key + layout->method_const, &constant, WORD))
        return;
    method->frame.module = NULL;
    method->lines.count = 0;
    if (constant % WORD || !vm_read_bytes(&java->vm, constant, layout->const_size, &head))
        return;
    u64 end = constant + copied_number(&head, layout->const_words, sizeof(u32)) * WORD;
    method->bytecodes = constant + layout->const_size;
    method->size = copied_number(&head, layout->const_code_size, sizeof(u16));
    if (method->bytecodes + method->size > end)
        return;
    if (copied_number(&head, layout->const_flags, 1) & HAS_LINES)
        read_lines(java, method, end);
    name_method(java, method, copied_number(&head, layout->const_pool, WORD),
                copied_number(&head, layout->const_name, sizeof(u16)));
}

/* A class is unloaded only by a collection that begins after its methods have last run. */
static u32 count_collections(struct hotspot *java)
{
    const struct hotspot_layout *layout = &java->layout;
    if (java->collections_checked < java->vm.time) {
        u32 count = (u32)hotspot_number(java, vm_word(&java->vm, layout->heap),
                                        layout->heap_collections, sizeof(u32));
        java->collections_checked = clock_now();
        java->collections_since =
            count == java->collections ? java->collections_since : java->collections_checked;
        java->collections = count;
    }
    return java->collections;
}

void hotspot_forget_methods(struct hotspot *java)
{
    vec_each (method, &java->methods)
        vec_deinit(&method->lines);
    table_deinit(&java->methods);
}

const struct java_method *hotspot_find_method(struct hotspot *java, u64 address)
{
    if (!address || address % WORD)
        return NULL;
    if (java->methods.count > MOST_METHODS)
        hotspot_forget_methods(java);
    struct java_method *method = table_get(&java->methods, address);
    struct walked_frame before = method->frame;
    if (!before.module || (vm_doubts(&java->vm, &method->age) &&
                           (method->collections != count_collections(java) ||
                            method->age.checked + TRUSTED_TIME < java->vm.time))) {
        /* One that may have begun since the sample may yet unload what is read now. */
        method->collections = count_collections(java);
        method->collections -= java->collections_since > java->vm.time;
        read_method(java, method);
        vm_note_check(&java->vm, &method->age,
                      before.module && before.address != method->frame.address);
    }
    return method->frame.module ? method : NULL;
}

struct walked_frame java_method_frame(const struct java_method *method, u64 index)
{
    size_t rows = index < method->size ? vec_count_up_to(&method->lines, index, index)
                                       : method->lines.count == 1;
    return frame_at_line(method->frame,
                         rows && !method->is_hidden ? method->lines.items[rows - 1].line : 0);
}
