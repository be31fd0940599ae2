#include "analysis/stacks/sort_keys.h"

#include <strings.h>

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

static struct cell slice(const struct subject *subject)
{
    return number_cell((i64)(subject->context->key.slice - 1), NULL);
}

static struct cell parent(const struct subject *subject)
{
    const char *name = subject->context->key.parent;
    return text_cell(name ? name : "[other]");
}

static struct cell trace(const struct subject *subject)
{
    const struct trace_text *text = subject->context->key.trace;
    return text_cell(text && text->whole ? text->whole : "N/A");
}

struct cell sort_key_value(const struct sort_key *key, const struct subject *subject)
{
    if (key->value)
        return key->value(subject);
    const struct trace_text *text = subject->context->key.trace;
    return text_cell(text ? text->fields[((const struct field_key *)key)->place] : NULL);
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
    {"time", NULL, "Time", KEY_OF_CONTEXT, CELL_TIME, slice},
    {"parent", NULL, "Parent symbol", KEY_OF_CONTEXT, CELL_TEXT, parent},
    {"trace", NULL, "Trace output", KEY_OF_CONTEXT, CELL_TEXT, trace},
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

static const struct sort_key perfs_pid = {"pid",          NULL,        "Pid:Command",
                                          KEY_OF_CONTEXT, CELL_THREAD, tid};

static const char *const figure_names[] = {
    [FIGURE_SELF] = "overhead",
    [FIGURE_CHILDREN] = "overhead_children",
    [FIGURE_KERNEL] = "overhead_sys",
    [FIGURE_USER] = "overhead_us",
    [FIGURE_GUEST_KERNEL] = "overhead_guest_sys",
    [FIGURE_GUEST_USER] = "overhead_guest_us",
    [FIGURE_SAMPLES] = "sample",
    [FIGURE_PERIOD] = "period",
    [FIGURE_LATENCY] = "latency",
    [FIGURE_LATENCY_CHILDREN] = "latency_children",
};

bool field_list_has(const struct field_list *list, struct field field)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].key == field.key && list->items[i].figure == field.figure)
            return true;
    return false;
}

void field_list_add(struct field_list *list, struct field field)
{
    if (!field_list_has(list, field))
        list->items[list->count++] = field;
}

void field_list_add_all(struct field_list *list, const struct field_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        field_list_add(list, more->items[i]);
}

struct error *sort_order_add_field(struct sort_order *order, struct field field)
{
    if (field_list_has(&order->named, field))
        return NULL;
    if (field.key && order->count == MAX_SORT_KEYS)
        return error_usage("--sort takes at most %d keys", MAX_SORT_KEYS);
    if (field.key)
        order->keys[order->count++] = field.key;
    field_list_add(&order->named, field);
    order->has_latency_children |= field.figure == FIGURE_LATENCY_CHILDREN;
    order->has_latency |= field.figure == FIGURE_LATENCY || order->has_latency_children;
    return NULL;
}

struct error *sort_key_unknown(const char *name)
{
    struct nearest nearest;
    AUTO_BUFFER names = {0};
    AUTO_FREE char *word = xasprintf(" %s ", name);
    if (strstr(" mem snoop tlb locked weight local_weight symbol_daddr dso_daddr ", word))
        return error_remedy(error_usage("the sort key '%s' is of memory accesses", name),
                            "Use 'ferv mem report'.");
    if (strstr(" socket cgroup cgroup_id symbol_size dso_size symoff addr type typeoff typecln "
               "simd abort in_tx transaction ",
               word))
        return error_remedy(
            error_usage("ferv lacks perf's sort key '%s'", name),
            "--help lists the keys, and 'ferv script -F' prints more of each sample.");
    nearest_init(&nearest, name);
    array_each (key, sort_keys) {
        nearest_offer(&nearest, key->name);
        buffer_printf(&names, "%s%s", names.count ? ", " : "", key->name);
    }
    for (size_t i = FIGURE_SELF; i < ARRAY_SIZE(figure_names); i++) {
        nearest_offer(&nearest, figure_names[i]);
        buffer_printf(&names, ", %s", figure_names[i]);
    }
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return error_remedy(error_usage("unknown sort key '%s'", name),
                        "%sThe keys are %s, and in report a tracepoint's fields.", suggestion,
                        buffer_as_text(&names));
}

static struct field field_called(const char *word, bool (*fits)(const char *name, const char *word))
{
    array_each (key, sort_keys)
        if (fits(key->name, word) || (key->alias && fits(key->alias, word)))
            return (struct field){key, FIGURE_NONE};
    for (size_t i = FIGURE_SELF; i < ARRAY_SIZE(figure_names); i++)
        if (fits(figure_names[i], word))
            return (struct field){NULL, (enum figure)i};
    return (struct field){0};
}

/* As in perf, in either case. Fewer letters could be the start of one of its other keys. */
static bool is_short_for(const char *name, const char *word)
{
    return strlen(word) >= 3 && strncasecmp(name, word, strlen(word)) == 0;
}

/* NULL if there is no room. */
static const struct sort_key *field_key_called(struct field_keys *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++)
        if (text_equal(keys->items[i].key.name, name))
            return &keys->items[i].key;
    if (keys->count == MAX_TRACE_FIELDS)
        return NULL;
    char *own = xstrdup(name);
    keys->items[keys->count] =
        (struct field_key){{own, NULL, own, KEY_OF_CONTEXT, CELL_TEXT, NULL}, keys->count};
    return &keys->items[keys->count++].key;
}

void field_keys_deinit(struct field_keys *keys)
{
    while (keys->count)
        free((char *)keys->items[--keys->count].key.name);
}

static struct error *add_named(struct sort_order *order, const char *name,
                               struct field_keys *fields)
{
    struct field field = field_called(name, text_equal);
    if (!field.key && !field.figure)
        field = field_called(name, is_short_for);
    if (!field.key && !field.figure && fields)
        field.key = field_key_called(fields, name);
    return field.key || field.figure ? sort_order_add_field(order, field) : sort_key_unknown(name);
}

struct error *sort_order_add(struct sort_order *order, const char *name)
{
    return add_named(order, name, NULL);
}

struct error *sort_order_parse(struct sort_order *order, const char *text)
{
    return sort_order_parse_with(order, text, NULL);
}

struct error *sort_order_parse_with(struct sort_order *order, const char *text,
                                    struct field_keys *fields)
{
    string_vec names = {0};
    *order = (struct sort_order){.adds_to_defaults = *text == '+'};
    text_split(&names, text + order->adds_to_defaults, ", ");
    struct error *error = names.count ? NULL : sort_key_unknown(text);
    for (size_t i = 0; i < names.count && !error; i++)
        error = add_named(order, names.items[i], fields);
    string_vec_deinit(&names);
    return error;
}

void sort_order_take_perfs_pid(struct sort_order *order)
{
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i]->value == pid)
            order->keys[i] = &perfs_pid;
    for (size_t i = 0; i < order->named.count; i++)
        if (order->named.items[i].key && order->named.items[i].key->value == pid)
            order->named.items[i].key = &perfs_pid;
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
