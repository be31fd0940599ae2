#include "analysis/stacks/sort_keys.h"

#include "base/text.h"

static struct cell text_cell(const char *text)
{
    return (struct cell){.identity = {(uintptr_t)text}, .text = text};
}

static struct cell number_cell(i64 number, const char *text)
{
    return (struct cell){.identity = {(u64)number}, .number = number, .text = text};
}

static struct cell function_cell(const struct subject *subject, u32 frame)
{
    const struct function *function = symbolizer_function(subject->symbolizer, frame);
    return (struct cell){.identity = {subject->symbolizer->frames.items[frame].function},
                         .text = function->name,
                         .function = function};
}

static struct cell line_cell(const struct subject *subject, u32 frame)
{
    const struct named_frame *named = &subject->symbolizer->frames.items[frame];
    if (!named->file) /* code with no lines stays apart by function */
        return function_cell(subject, frame);
    return (struct cell){{named->line, (uintptr_t)named->file}, named->file, named->line, NULL};
}

static struct cell comm(const struct subject *subject)
{
    return text_cell(subject->context->key.comm);
}

static struct cell cmdline(const struct subject *subject)
{
    const char *line = subject->context->key.cmdline;
    return line ? text_cell(line) : comm(subject);
}

static struct cell pid(const struct subject *subject)
{
    return number_cell(subject->context->key.pid, subject->context->key.comm);
}

static struct cell tid(const struct subject *subject)
{
    return number_cell(subject->context->key.tid, subject->context->key.comm);
}

static struct cell cpu(const struct subject *subject)
{
    return number_cell(subject->context->key.cpu, NULL);
}

static struct cell parallelism(const struct subject *subject)
{
    return number_cell((i64)subject->context->key.parallelism, NULL);
}

static struct cell pmu(const struct subject *subject)
{
    const struct event_part *part = subject->context->key.part;
    return text_cell(part ? part->pmu : NULL);
}

static struct cell dso(const struct subject *subject)
{
    return text_cell(symbolizer_function(subject->symbolizer, subject->frame)->key.dso);
}

static struct cell symbol(const struct subject *subject)
{
    return function_cell(subject, subject->frame);
}

static struct cell source_line(const struct subject *subject)
{
    return line_cell(subject, subject->frame);
}

static struct cell source_file(const struct subject *subject)
{
    return text_cell(subject->symbolizer->frames.items[subject->frame].file);
}

static struct cell target_dso(const struct subject *subject)
{
    return text_cell(symbolizer_function(subject->symbolizer, subject->target_frame)->key.dso);
}

static struct cell target_symbol(const struct subject *subject)
{
    return function_cell(subject, subject->target_frame);
}

static struct cell target_line(const struct subject *subject)
{
    return line_cell(subject, subject->target_frame);
}

static struct cell mispredicted(const struct subject *subject)
{
    static const char *const answers[] = {"N/A", "N", "Y"};
    return text_cell(
        answers[subject->branch->key.mispredicted ? 2 : subject->branch->key.predicted]);
}

static struct cell cycles(const struct subject *subject)
{
    return number_cell(subject->branch->key.cycles ? subject->branch->key.cycles : -1, NULL);
}

static const struct sort_key sort_keys[] = {
    {"comm", NULL, "Command", KEY_OF_CONTEXT, CELL_TEXT, comm},
    {"cmdline", NULL, "Command Line", KEY_OF_CONTEXT, CELL_TEXT, cmdline},
    {"pid", "tgid", "Pid:Command", KEY_OF_CONTEXT, CELL_THREAD, pid},
    {"tid", NULL, "Tid:Command", KEY_OF_CONTEXT, CELL_THREAD, tid},
    {"cpu", NULL, "CPU", KEY_OF_CONTEXT, CELL_NUMBER, cpu},
    {"pmu", NULL, "Kind of Core", KEY_OF_CONTEXT, CELL_TEXT, pmu},
    {"parallelism", NULL, "Parallelism", KEY_OF_CONTEXT, CELL_COUNT, parallelism},
    {"dso", NULL, "Shared Object", KEY_OF_FRAME, CELL_TEXT, dso},
    {"symbol", "sym", "Symbol", KEY_OF_FRAME, CELL_FUNCTION, symbol},
    {"srcline", NULL, "Source:Line", KEY_OF_FRAME, CELL_LINE, source_line},
    {"srcfile", NULL, "Source File", KEY_OF_FRAME, CELL_LINE, source_file},
    {"dso_from", NULL, "Source Shared Object", KEY_OF_BRANCH, CELL_TEXT, dso},
    {"dso_to", NULL, "Target Shared Object", KEY_OF_BRANCH, CELL_TEXT, target_dso},
    {"symbol_from", "sym_from", "Source Symbol", KEY_OF_BRANCH, CELL_FUNCTION, symbol},
    {"symbol_to", "sym_to", "Target Symbol", KEY_OF_BRANCH, CELL_FUNCTION, target_symbol},
    {"srcline_from", NULL, "From Source:Line", KEY_OF_BRANCH, CELL_LINE, source_line},
    {"srcline_to", NULL, "To Source:Line", KEY_OF_BRANCH, CELL_LINE, target_line},
    {"mispredict", NULL, "Branch Mispredicted", KEY_OF_BRANCH, CELL_TEXT, mispredicted},
    {"cycles", NULL, "Basic Block Cycles", KEY_OF_BRANCH, CELL_NUMBER, cycles},
};

static struct error *add_key(struct sort_order *order, const char *name)
{
    struct nearest nearest;
    bool of_children = text_equal(name, "latency_children");
    if (of_children || text_equal(name, "latency")) {
        order->has_latency = true;
        order->has_latency_children |= of_children;
        return NULL;
    }
    nearest_init(&nearest, name);
    array_each (key, sort_keys) {
        if (!text_equal(name, key->name) && !(key->alias && text_equal(name, key->alias)))
            continue;
        if (order->count == MAX_SORT_KEYS)
            return error_usage("--sort takes at most %d keys", MAX_SORT_KEYS);
        if (!sort_order_has(order, key->name))
            order->keys[order->count++] = key;
        return NULL;
    }
    AUTO_BUFFER names = {0};
    array_each (key, sort_keys) {
        nearest_offer(&nearest, key->name);
        buffer_printf(&names, "%s%s", names.count ? ", " : "", key->name);
    }
    nearest_offer(&nearest, "latency");
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return error_remedy(error_usage("unknown sort key '%s'", name), "%sThe keys are %s, latency.",
                        suggestion, buffer_as_text(&names));
}

struct error *sort_order_parse(struct sort_order *order, const char *text)
{
    string_vec names = {0};
    text_split(&names, text, ", ");
    struct error *error = names.count ? NULL : add_key(order, text);
    *order = (struct sort_order){0};
    for (size_t i = 0; i < names.count && !error; i++)
        error = add_key(order, names.items[i]);
    string_vec_deinit(&names);
    return error;
}

bool sort_order_has(const struct sort_order *order, const char *name)
{
    for (size_t i = 0; i < order->count; i++)
        if (text_equal(order->keys[i]->name, name))
            return true;
    return false;
}

bool sort_order_has_scope(const struct sort_order *order, enum key_scope scope)
{
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i]->scope == scope)
            return true;
    return false;
}

bool sort_order_has_lines(const struct sort_order *order)
{
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i]->type == CELL_LINE)
            return true;
    return false;
}

int cell_compare(struct cell a, struct cell b)
{
    int by_text = a.text == b.text ? 0 : strcmp(a.text ? a.text : "", b.text ? b.text : "");
    return by_text ? by_text : COMPARE(a.number, b.number);
}
