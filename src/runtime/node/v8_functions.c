#include "runtime/node/v8_functions.h"

#include <ctype.h>

#include "base/text.h"
#include "binary/script_text.h"
#include "runtime/vm/vm_walk.h"

/* What no constant gives, and no version has moved. */
#define SHARED_DATA 8
#define INTERPRETER_DATA_BYTECODE 8
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_ID 64
#define DEBUG_INFO_SCRIPT 24
#define MOST_INLINE_NAMES 75 /* a scope with more has a table of them */

#define LONGEST_SOURCE (256 * MIB)
#define MOST_LINES (16 * MIB) /* in all scripts */
#define MOST_SCRIPTS (64 * KIB)
#define MOST_FUNCTIONS (256 * KIB)

struct line_search {
    u32_vec *starts;
    u32 position;
};

static void find_lines(void *context, const u8 *characters, size_t count, u8 width)
{
    struct line_search *search = context;
    const u8 *end = characters + count * width;
    for (const u8 *at = characters; (at = memchr(at, '\n', (size_t)(end - at))); at++) {
        size_t offset = (size_t)(at - characters);
        if (search->starts->count < INTERPRETED_LINES &&
            (width == 1 || (offset % 2 == 0 && !at[1])))
            vec_push(search->starts, search->position + (u32)(offset / width) + 1);
    }
    search->position += (u32)count;
}

/* An ES module is named by its URL. */
static void turn_url_into_path(char *name)
{
    char *to = name;
    for (const char *at = name + strlen("file://"); *at && *at != '?'; at++) {
        bool is_escape = *at == '%' && isxdigit((u8)at[1]) && isxdigit((u8)at[2]);
        *to++ = (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
        at += is_escape ? 2 : 0;
    }
    *to = '\0';
}

/* Returns its number plus one, or 0. Each of a process's workers numbers its scripts from 1. */
static u32 find_script(struct v8 *v8, u64 script)
{
    const struct v8_layout *layout = v8->layout;
    AUTO_BUFFER text = {0};
    char *name = v8_read_string(v8, v8_field(v8, script, layout->script_name), &text);
    u64 source = v8_field(v8, script, layout->script_source);
    u64 key =
        hash_mix(hash_mix(name ? hash_bytes(name, text.count) : 0, v8_field(v8, script, SCRIPT_ID)),
                 v8_number(v8, source, layout->string_length, sizeof(u32)));
    if (name && text_starts(name, "file:///"))
        turn_url_into_path(name);
    const char *path = name && *name ? name : "<eval>";
    bool is_full = v8->scripts.count >= MOST_SCRIPTS || v8->script_lines >= MOST_LINES;
    struct js_script *known =
        table_get(&v8->scripts,
                  is_full && !table_find(&v8->scripts, key) ? hash_bytes(path, strlen(path)) : key);
    known->path = strpool_add(&v8->vm.setup.machine->modules.strings, path);
    if (!known->line_starts.count && !is_full) {
        struct line_search search = {&known->line_starts, 0};
        known->first_line = v8_smi(v8_field(v8, script, SCRIPT_LINE_OFFSET));
        vec_push(&known->line_starts, 0);
        if (!v8_visit_string(v8, source, LONGEST_SOURCE,
                             (struct string_sink){find_lines, &search}) ||
            v8_field(v8, script, layout->script_source) != source)
            known->line_starts.count = 0;
        v8->script_lines += known->line_starts.count;
    }
    return table_id(&v8->scripts, known) + 1;
}

static u32 line_of(const struct js_script *script, u32 offset)
{
    const u32_vec *starts = &script->line_starts;
    size_t low = 0, high = starts->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (starts->items[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    i64 line = low ? (i64)low + script->first_line : 0;
    return line > 0 && low < INTERPRETED_LINES && line < (i64)INTERPRETED_LINES ? (u32)line : 0;
}

static u64 scope_slot(const struct v8 *v8, u64 scope, i64 index)
{
    return v8_field(v8, scope, (index + 1) * WORD);
}

/*
 * A function's scope has two slots for each local, and then its name, one more, and the name that
 * V8 has inferred. Its start follows those, or from V8 12.8 comes before the locals.
 */
static const char *read_scope(const struct v8 *v8, u64 scope, buffer *text, i32 *start)
{
    const struct v8_layout *layout = v8->layout;
    i64 locals = v8_smi(scope_slot(v8, scope, layout->scope_locals));
    i64 at = layout->scope_variables + locals + (locals < MOST_INLINE_NAMES ? locals : 1);
    bool is_start_first = layout->scope_variables > layout->scope_locals + 1;
    u64 position = scope_slot(v8, scope, is_start_first ? layout->scope_locals + 1 : at + 3);
    *start = v8_is_smi(position) ? v8_smi(position) : -1;
    const char *name = v8_read_string(v8, scope_slot(v8, scope, at), text);
    if (!name || !*name)
        name = v8_read_string(v8, scope_slot(v8, scope, at + 2), text);
    return name ? name : "";
}

/* Under a debugger, older versions keep it behind the function's DebugInfo. */
static u64 script_of(const struct v8 *v8, u64 shared)
{
    u64 script = v8_field(v8, shared, v8->layout->shared_script);
    if (v8_type(v8, script) != v8->layout->script_type)
        script = v8_field(v8, script, DEBUG_INFO_SCRIPT);
    return v8_type(v8, script) == v8->layout->script_type ? script : 0;
}

struct js_function v8_read_function(struct v8 *v8, u64 shared)
{
    const struct v8_layout *layout = v8->layout;
    struct machine *machine = v8->vm.setup.machine;
    struct js_function function = {0};
    AUTO_BUFFER text = {0};
    i32 start = -1;
    u64 scope = v8_field(v8, shared, layout->shared_name), script = script_of(v8, shared);
    const char *name = v8_type(v8, scope) == layout->scope_type
                           ? read_scope(v8, scope, &text, &start)
                           : v8_read_string(v8, scope, &text);
    /* It is its script's first function, or node's wrapper around a CommonJS module. */
    bool is_top_level =
        !v8_number(v8, shared, layout->shared_flags + 4, sizeof(u32)) || (!start && name && !*name);
    function.script = script ? find_script(v8, script) : 0;
    /* An exported function has no name here. It is seen where its wrapper was inlined. */
    if (script && text_starts(v8->scripts.items[function.script - 1].path, "wasm://")) {
        name = "(WebAssembly)";
        script = function.script = 0;
    }
    if (!name || v8_type(v8, shared) != layout->shared_type)
        return (struct js_function){0};
    if (!script) {
        function.frame =
            *name ? machine_builtin_frame(machine, LANGUAGE_JAVASCRIPT, name) : function.frame;
        return function;
    }
    const struct js_script *known = &v8->scripts.items[function.script - 1];
    function.first_line = is_top_level ? 1 : start < 0 ? 0 : line_of(known, (u32)start);
    AUTO_FREE char *made_up = xasprintf("(anonymous:%u)", function.first_line);
    name = is_top_level ? JAVASCRIPT_TOP_LEVEL : *name ? name : made_up;
    function.frame =
        machine_function_frame(machine, LANGUAGE_JAVASCRIPT,
                               (struct interpreted_function){
                                   0, name, known->path, function.first_line, INTERPRETED_SCRIPT});
    return function;
}

u64 v8_shared_of(const struct v8 *v8, u64 closure)
{
    i32 type = v8_type(v8, closure);
    return type >= v8->layout->function_type && type <= v8->layout->last_function_type
               ? v8_field(v8, closure, v8->layout->function_shared)
               : 0;
}

/* Each row is two steps, in the code and in the source. The first also has flags. */
void v8_read_positions(const struct v8 *v8, u64 table, position_rows *rows)
{
    AUTO_BUFFER bytes = {0};
    v8_read_bytes(v8, table, &bytes);
    u32 offset = UINT32_MAX; /* which stands for the function's entry */
    u64 position = 0;
    for (struct cursor cursor = cursor_over(bytes.items, bytes.count, false);
         cursor_left(&cursor);) {
        offset += (u32)(cursor_uleb(&cursor) >> (v8->layout->major >= 14 ? 2 : 1));
        position += (u64)zigzag_decode(cursor_uleb(&cursor));
        if (!cursor.failed && !(position & 1)) /* else it is in V8's own source */
            vec_push(rows, (struct position_row){offset == UINT32_MAX ? 0 : offset, position});
    }
}

u64 position_at(const position_rows *rows, u32 offset)
{
    size_t count = vec_count_up_to(rows, offset, offset);
    return count ? rows->items[count - 1].position : 0;
}

struct walked_frame v8_frame_at(const struct v8 *v8, const struct js_function *function,
                                u64 position)
{
    u32 offset = (u32)(position >> 1) % BIT(30); /* plus one */
    return frame_at_line(function->frame,
                         function->script && offset
                             ? line_of(&v8->scripts.items[function->script - 1], offset - 1)
                             : 0);
}

/* Baseline code may have it, and a function's own copy of the interpreter, or the first the second.
 */
u64 v8_bytecode_in(const struct v8 *v8, u64 data)
{
    if (v8_type(v8, data) == v8->layout->code_type)
        data = v8_field(v8, data, v8->layout->code_deopt);
    if (v8_type(v8, data) != v8->layout->bytecode_type)
        data = v8_field(v8, data, INTERPRETER_DATA_BYTECODE);
    return v8_type(v8, data) == v8->layout->bytecode_type ? data : 0;
}

static bool has_bytecode(const struct v8 *v8, u64 shared, u64 bytecode)
{
    return v8_bytecode_in(v8, v8_field(v8, shared, SHARED_DATA)) == bytecode;
}

/* A dead object stays as it was until its page is swept, so both are looked at. 0 on failure. */
static u64 identity_of(const struct v8 *v8, const struct found_function *found)
{
    u64 own[5], shared[6];
    if (!vm_read(&v8->vm, found->key - 1, own, sizeof(own)) ||
        !vm_read(&v8->vm, found->shared - 1, shared, sizeof(shared)))
        return 0;
    u64 script = shared[(u32)v8->layout->shared_script / WORD % ARRAY_SIZE(shared)];
    return hash_mix(hash_mix(hash_bytes(own, sizeof(own)), hash_bytes(shared, 3 * WORD)),
                    script ^ v8_field(v8, script, SCRIPT_ID)) |
           1;
}

static void forget_found(struct v8 *v8)
{
    vec_each (found, &v8->functions)
        vec_deinit(&found->positions);
    table_deinit(&v8->functions);
}

void v8_forget_functions(struct v8 *v8)
{
    forget_found(v8);
    vec_each (script, &v8->scripts)
        vec_deinit(&script->line_starts);
    table_deinit(&v8->scripts);
}

/* Where a new function has all the places of a dead one, only its closure tells them apart. */
static bool has_other_owner(const struct v8 *v8, const struct found_function *found, u64 closure)
{
    u64 shared = v8_field(v8, closure, v8->layout->function_shared);
    return shared && shared != found->shared && has_bytecode(v8, shared, found->key);
}

/* NULL if it is not known, or is no longer what it was. `closure` may be 0. */
static struct found_function *find_known(struct v8 *v8, u64 key, u64 closure)
{
    struct found_function *found = table_find(&v8->functions, key);
    if (found && found->identity && vm_doubts(&v8->vm, &found->age)) {
        u64 identity = identity_of(v8, found);
        bool is_other = identity ? identity != found->identity : vm_is_churning(&v8->vm);
        if (is_other || has_other_owner(v8, found, closure))
            found->identity = 0;
        vm_note_check(&v8->vm, &found->age, !found->identity);
    }
    return found && found->identity ? found : NULL;
}

static struct found_function *add_found(struct v8 *v8, u64 key, u64 shared)
{
    if (v8->functions.count > MOST_FUNCTIONS)
        forget_found(v8);
    struct found_function *found = table_get(&v8->functions, key);
    found->shared = shared;
    found->identity = identity_of(v8, found);
    vm_note_new(&v8->vm, &found->age);
    found->function = v8_read_function(v8, shared);
    found->positions.count = 0;
    u64 bytecode = key == shared ? v8_bytecode_in(v8, v8_field(v8, shared, SHARED_DATA)) : key;
    found->bytecode_size = (u32)v8_smi(v8_field(v8, bytecode, V8_ARRAY_LENGTH));
    v8_read_positions(v8, v8_field(v8, bytecode, v8->layout->bytecode_positions),
                      &found->positions);
    return found;
}

const struct found_function *v8_find_by_bytecode(struct v8 *v8, u64 bytecode, u64 closure)
{
    if (!v8_is_object(bytecode))
        return NULL;
    struct found_function *found = find_known(v8, bytecode, closure);
    if (found && found->function.script)
        return found;
    /* A closure that has moved has lost only its first word. */
    u64 shared = v8_field(v8, closure, v8->layout->function_shared);
    if (!has_bytecode(v8, shared, bytecode))
        return NULL;
    found = add_found(v8, bytecode, shared);
    return found->function.script ? found : NULL;
}

const struct found_function *v8_find_by_shared(struct v8 *v8, u64 shared)
{
    if (!v8_is_object(shared))
        return NULL;
    const struct found_function *found = find_known(v8, shared, 0);
    return found ? found : add_found(v8, shared, shared);
}
