#include "view/script/stack_tally.h"

#include <inttypes.h>

#include "base/printable.h"

static u32 frame_under(struct stack_tally *tally, u32 caller, const char *name, bool is_kernel)
{
    struct counted_frame wanted = {.key = {name, caller, is_kernel}};
    const struct counted_frame *frame = table_get(&tally->frames, wanted.key);
    return table_id(&tally->frames, frame);
}

void stack_tally_init(struct stack_tally *tally, const struct stack_style *style,
                      struct locations *locations, struct symbolizer *symbolizer)
{
    *tally = (struct stack_tally){.style = style, .locations = locations, .symbolizer = symbolizer};
    frame_under(tally, 0, "all", false);
}

void stack_tally_deinit(struct stack_tally *tally)
{
    table_deinit(&tally->frames);
    vec_deinit(&tally->names);
    strpool_deinit(&tally->strings);
    vec_deinit(&tally->stack);
    buffer_deinit(&tally->text);
}

static void replace(buffer *text, u8 from, u8 to)
{
    vec_each (byte, text)
        *byte = *byte == from ? to : *byte;
}

/* "Lorg/x/Box;.<init>(I)V" becomes "org/x/Box;.init". */
static void tidy_java(buffer *text)
{
    const char *name = buffer_as_text(text);
    size_t kept = 0;
    for (name += *name == 'L' && strchr(name, '/'); *name && *name != '('; name++)
        if (*name != '<' && *name != '>')
            text->items[kept++] = (u8)*name;
    text->count = kept;
}

static const char *make_name(struct stack_tally *tally, const struct function *function)
{
    buffer *text = &tally->text;
    text->count = 0;
    printable_put(text, function->key.kind == FUNCTION_UNKNOWN ? "[unknown]" : function->name);
    if (tally->style->tidies_java)
        tidy_java(text);
    if (tally->style->root != ROOT_OF_PROCESS)
        replace(text, ';', ':');
    if (tally->style->marks_kernel && function_is_kernel(function))
        buffer_text(text, "_[k]");
    return strpool_add(&tally->strings, buffer_as_text(text));
}

static u32 add_location(struct stack_tally *tally, u32 caller, u32 location)
{
    struct location_names names = symbolizer_name(tally->symbolizer, location);
    for (u32 frame = names.first + names.count; frame-- > names.first;) {
        const struct function *function = symbolizer_function(tally->symbolizer, frame);
        u32 number = tally->symbolizer->frames.items[frame].function;
        vec_extend_to(&tally->names, (size_t)number + 1);
        if (!tally->names.items[number])
            tally->names.items[number] = make_name(tally, function);
        caller = frame_under(tally, caller, tally->names.items[number],
                             tally->style->root == ROOT_OF_PROCESS && function_is_kernel(function));
    }
    return caller;
}

static u32 add_root(struct stack_tally *tally, const char *comm, const struct record *record)
{
    const struct stack_style *style = tally->style;
    buffer *text = &tally->text;
    if (style->root == ROOT_OF_NOTHING)
        return 0;
    text->count = 0;
    printable_put(text, comm);
    if (style->root == ROOT_OF_COMM) {
        replace(text, ' ', '_');
        replace(text, ';', ':');
    } else if (record->pid) {
        buffer_printf(text, " (%d)", record->pid);
    }
    if (style->with_pid)
        buffer_printf(text, "-%d", record->pid);
    if (style->with_tid)
        buffer_printf(text, "%c%d", style->with_pid ? '/' : '-', record->tid);
    return frame_under(tally, 0, strpool_add(&tally->strings, buffer_as_text(text)),
                       style->root == ROOT_OF_PROCESS && !record->pid);
}

void stack_tally_add(struct stack_tally *tally, const struct thread *thread,
                     const struct perf_event_attr *attr, const struct record *record, u32 location)
{
    u32 frame = add_root(tally, thread->comm, record);
    locations_of_stack(tally->locations, thread, attr, record, &tally->stack);
    if (walk_is_cut(record->sample.walk_end))
        frame = add_location(tally, frame, LOCATION_CUT);
    if (!tally->stack.count)
        frame = add_location(tally, frame, location);
    for (size_t i = tally->stack.count; i--;)
        frame = add_location(tally, frame, tally->stack.items[i].location);
    tally->frames.items[frame].samples++;
}

struct stack_line {
    char *text;
    u64 samples;
};

static char *path_of(const struct stack_tally *tally, u32 frame)
{
    VEC(const char *) names = {0};
    buffer text = {0};
    for (; frame; frame = tally->frames.items[frame].key.caller)
        vec_push(&names, tally->frames.items[frame].key.name);
    while (names.count) {
        buffer_text(&text, names.items[--names.count]);
        buffer_text(&text, names.count ? ";" : "");
    }
    vec_deinit(&names);
    return buffer_as_text(&text);
}

void stack_tally_print_lines(struct out *out, const struct stack_tally *tally)
{
    VEC(struct stack_line) lines = {0};
    for (u32 i = 0; i < tally->frames.count; i++)
        if (tally->frames.items[i].samples)
            vec_push(&lines,
                     (struct stack_line){path_of(tally, i), tally->frames.items[i].samples});
    vec_sort(&lines, compare_strings);
    vec_each (line, &lines) {
        out_line(out, "%s %" PRIu64, line->text, line->samples);
        free(line->text);
    }
    vec_deinit(&lines);
}

static void open_node(struct json *json, const struct counted_frame *frame, bool is_root)
{
    json_open(json, NULL, '{');
    json_string(json, "n", frame->key.name);
    json_string(json, "l", is_root ? "root" : frame->key.is_kernel ? "kernel" : "");
    json_integer(json, "v", frame->samples);
    json_open(json, "c", '[');
}

void stack_tally_print_tree(struct out *out, struct stack_tally *tally)
{
    struct counted_frame *frames = tally->frames.items;
    struct json json;
    for (u32 i = (u32)tally->frames.count; --i;) {
        frames[i].next = frames[frames[i].key.caller].first_callee;
        frames[frames[i].key.caller].first_callee = i;
    }
    json_init(&json, out, JSON_ONE_LINE);
    open_node(&json, frames, true);
    /* Each frame's list of callees is used up as they are visited. */
    for (u32 at = 0; json.depth;) {
        u32 callee = frames[at].first_callee;
        if (callee) {
            frames[at].first_callee = frames[callee].next;
            open_node(&json, &frames[callee], false);
        } else {
            json_close(&json, ']');
            json_close(&json, '}');
        }
        at = callee ? callee : frames[at].key.caller;
    }
}
