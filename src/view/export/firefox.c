/* Version 47 of the Firefox Profiler's processed format, which later versions upgrade. It has
 * weights, but only in milliseconds, bytes or samples. So an event that is a count shows its
 * samples, and the profile's information says how many of the event one stands for. */
#include <math.h>

#include "base/clock.h"
#include "base/printable.h"
#include "event/roles.h"
#include "view/export/export.h"
#include "view/export/timed_samples.h"

#define FORMAT_OF_PROFILE 47
#define FORMAT_OF_GECKO 27
#define NOTABLE_POINTS 5 /* between a function's share of the samples and of the event */

struct numbered {
    u32 key;
};

typedef TABLE(struct numbered) numbering;

struct writing {
    struct json json;
    const struct selection *selection;
    const struct event *event;
    enum weight_unit unit;
    bool scales_counts; /* a sample weighs its period over the mean period */
    struct weight total;
    struct name_tree stacks;
    u32_vec leaves, pending;
    timed_samples samples;
    u64 start;
    numbering nodes, names; /* each thread has tables of its own */
};

/* A column of a table, whose value for row `i` is written by the statement. */
#define COLUMN(json, key, count, ...)                                                              \
    do {                                                                                           \
        json_open(json, key, '[');                                                                 \
        for (size_t i = 0; i < (count); i++)                                                       \
            __VA_ARGS__;                                                                           \
        json_close(json, ']');                                                                     \
    } while (0)

/* `keys` ends with NULL. */
static void put_constants(struct json *json, size_t count, const char *value,
                          const char *const *keys)
{
    for (; *keys; keys++)
        COLUMN(json, *keys, count, json_literal(json, NULL, value));
}

#define CONSTANTS(json, count, value, ...)                                                         \
    put_constants(json, count, value, (const char *const[]){__VA_ARGS__, NULL})

static void end_table(struct json *json, size_t count)
{
    json_integer(json, "length", count);
    json_close(json, '}');
}

static u32 number_in(const numbering *table, u32 key)
{
    return table_id(table, table_find(table, key));
}

static u32 stack_of(struct writing *writing, u32 leaf)
{
    for (u32 node = leaf; node && !table_find(&writing->nodes, node);
         node = writing->stacks.nodes.items[node].key.parent)
        vec_push(&writing->pending, node);
    while (writing->pending.count) {
        u32 node = writing->pending.items[--writing->pending.count];
        (void)table_get(&writing->nodes, node);
        (void)table_get(&writing->names, writing->stacks.nodes.items[node].key.name);
    }
    return number_in(&writing->nodes, leaf);
}

static double milliseconds(u64 ns)
{
    return (double)ns / (double)MILLISECOND;
}

static double mean_period(const struct writing *writing)
{
    return (double)writing->total.period / (double)MAX(writing->total.samples, 1);
}

static void put_weight(struct writing *writing, u64 period)
{
    if (writing->unit == UNIT_TIME)
        json_number(&writing->json, NULL, milliseconds(period), 6);
    else if (writing->scales_counts && writing->total.period)
        json_number(&writing->json, NULL, (double)period / mean_period(writing), 6);
    else
        json_integer(&writing->json, NULL, writing->unit == UNIT_BYTES ? period : 1);
}

static bool counts_cycles(const struct writing *writing)
{
    return event_role(writing->event) == ROLE_CYCLES;
}

static void put_samples(struct writing *writing, const struct timed_sample *samples, size_t count)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "samples", [UNIT_TIME] = "tracing-ms", [UNIT_BYTES] = "bytes"};
    struct json *json = &writing->json;
    json_open(json, "samples", '{');
    COLUMN(json, "stack", count,
           json_integer(json, NULL, stack_of(writing, writing->leaves.items[samples[i].entry])));
    COLUMN(json, "time", count,
           json_number(json, NULL, milliseconds(samples[i].time - writing->start), 4));
    COLUMN(json, "weight", count, put_weight(writing, samples[i].period));
    json_string(json, "weightType", units[writing->unit]);
    if (event_counts_time(&writing->event->attr) || counts_cycles(writing))
        COLUMN(json, "threadCPUDelta", count, json_integer(json, NULL, samples[i].period));
    end_table(json, count);
}

static const struct name_node *node_at(const struct writing *writing, size_t row)
{
    return &writing->stacks.nodes.items[writing->nodes.items[row].key];
}

static const struct stack_name *name_at(const struct writing *writing, size_t row)
{
    return &writing->stacks.names.items[writing->names.items[row].key];
}

static void put_stacks(struct writing *writing)
{
    struct json *json = &writing->json;
    size_t count = writing->nodes.count;
    json_open(json, "stackTable", '{');
    COLUMN(json, "frame", count,
           json_integer(json, NULL, number_in(&writing->names, node_at(writing, i)->key.name)));
    COLUMN(
        json, "prefix", count,
        node_at(writing, i)->key.parent
            ? json_integer(json, NULL, number_in(&writing->nodes, node_at(writing, i)->key.parent))
            : json_string(json, NULL, NULL));
    COLUMN(json, "category", count,
           json_integer(json, NULL,
                        writing->stacks.names.items[node_at(writing, i)->key.name].key.kind));
    CONSTANTS(json, count, "0", "subcategory");
    end_table(json, count);
}

/* The paths of scripts follow the names among the strings. */
static void put_files(struct writing *writing)
{
    struct json *json = &writing->json;
    size_t count = writing->names.count, next = count;
    COLUMN(json, "fileName", count,
           name_at(writing, i)->key.path ? json_integer(json, NULL, next++)
                                         : json_string(json, NULL, NULL));
    COLUMN(json, "lineNumber", count,
           name_at(writing, i)->first_line
               ? json_integer(json, NULL, name_at(writing, i)->first_line)
               : json_string(json, NULL, NULL));
}

static void put_strings(struct writing *writing)
{
    json_open(&writing->json, "stringArray", '[');
    for (size_t i = 0; i < writing->names.count; i++)
        json_string(&writing->json, NULL, name_at(writing, i)->key.text);
    for (size_t i = 0; i < writing->names.count; i++)
        if (name_at(writing, i)->key.path)
            json_string(&writing->json, NULL, name_at(writing, i)->key.path);
    json_close(&writing->json, ']');
}

/* Frames and functions have one row for each name. */
static void put_names(struct writing *writing)
{
    struct json *json = &writing->json;
    size_t count = writing->names.count;
    json_open(json, "frameTable", '{');
    COLUMN(json, "func", count, json_integer(json, NULL, i));
    COLUMN(json, "category", count, json_integer(json, NULL, name_at(writing, i)->key.kind));
    CONSTANTS(json, count, "-1", "address");
    CONSTANTS(json, count, "0", "inlineDepth", "subcategory", "innerWindowID");
    CONSTANTS(json, count, "null", "nativeSymbol", "implementation", "line", "column");
    end_table(json, count);
    json_open(json, "funcTable", '{');
    COLUMN(json, "name", count, json_integer(json, NULL, i));
    CONSTANTS(json, count, "false", "isJS", "relevantForJS");
    CONSTANTS(json, count, "-1", "resource");
    put_files(writing);
    CONSTANTS(json, count, "null", "columnNumber");
    end_table(json, count);
    put_strings(writing);
}

static void put_empty_tables(struct json *json)
{
    json_open(json, "markers", '{');
    CONSTANTS(json, 0, "", "data", "name", "startTime", "endTime", "phase", "category");
    end_table(json, 0);
    json_open(json, "resourceTable", '{');
    CONSTANTS(json, 0, "", "lib", "name", "host", "type");
    end_table(json, 0);
    json_open(json, "nativeSymbols", '{');
    CONSTANTS(json, 0, "", "libIndex", "address", "name", "functionSize");
    end_table(json, 0);
    CONSTANTS(json, 0, "", "pausedRanges");
}

static void put_thread(struct writing *writing, size_t first, size_t end)
{
    const struct context *who =
        selection_context(writing->selection, writing->samples.items[end - 1].entry);
    AUTO_FREE char *pid = xasprintf("%d", who->key.pid);
    struct json *json = &writing->json;
    json_open(json, NULL, '{');
    json_string(json, "name", who->key.comm);
    json_string(json, "processName", who->key.comm);
    json_string(json, "processType", "default");
    json_string(json, "pid", pid);
    json_signed(json, "tid", who->key.tid);
    json_bool(json, "isMainThread", who->key.pid == who->key.tid);
    json_integer(json, "processStartupTime", 0);
    json_integer(json, "registerTime", 0);
    json_string(json, "processShutdownTime", NULL);
    json_string(json, "unregisterTime", NULL);
    put_samples(writing, writing->samples.items + first, end - first);
    put_stacks(writing);
    put_names(writing);
    put_empty_tables(json);
    json_close(json, '}');
    table_deinit(&writing->nodes);
    table_deinit(&writing->names);
}

static void put_fact(struct json *json, const char *label, const char *value)
{
    json_open(json, NULL, '{');
    json_string(json, "label", label);
    json_string(json, "format", "string");
    json_string(json, "value", value);
    json_close(json, '}');
}

static void put_event(struct writing *writing)
{
    struct json *json = &writing->json;
    const char *name = writing->event->name;
    AUTO_FREE char *each =
        xasprintf("%s %s%s", printable_count((u64)llround(MIN(mean_period(writing), 1e18))).text,
                  name, writing->scales_counts ? "" : " on average");
    json_open(json, "extra", '[');
    json_open(json, NULL, '{');
    json_string(json, "label", "Sampling");
    json_open(json, "entries", '[');
    put_fact(json, "Event", name);
    if (event_unit(writing->event) == UNIT_COUNT)
        put_fact(json, "One sample", each);
    json_close(json, ']');
    json_close(json, '}');
    json_close(json, ']');
}

/* In milliseconds. */
static double interval_of(const struct perf_event_attr *attr)
{
    if (attr->freq)
        return attr->sample_freq ? 1000 / (double)attr->sample_freq : 1;
    return event_counts_time(attr) && attr->sample_period ? milliseconds(attr->sample_period) : 1;
}

static void put_meta(struct writing *writing, const struct export *export)
{
    static const char *const categories[][2] = {
        [NAME_OF_USER] = {"User", "yellow"},       [NAME_OF_KERNEL] = {"Kernel", "orange"},
        [NAME_OF_INLINED] = {"Inlined", "yellow"}, [NAME_OF_WAIT] = {"Waiting", "blue"},
        [NAME_OF_THREAD] = {"Other", "grey"},      [NAME_OF_GAP] = {"Missing", "grey"}};
    struct json *json = &writing->json;
    json_open(json, "meta", '{');
    json_integer(json, "version", FORMAT_OF_GECKO);
    json_integer(json, "preprocessedProfileVersion", FORMAT_OF_PROFILE);
    json_string(json, "product", export->title);
    json_number(json, "interval", interval_of(&writing->event->attr), 6);
    json_number(json, "startTime", milliseconds(export->recording->facts[FACT_START_DATE]), 0);
    json_integer(json, "processType", 0);
    json_integer(json, "stackwalk", 1);
    json_bool(json, "symbolicated", true);
    json_open(json, "sampleUnits", '{');
    json_string(json, "time", "ms");
    json_string(json, "eventDelay", "ms");
    json_string(json, "threadCPUDelta", counts_cycles(writing) ? "variable CPU cycles" : "ns");
    json_close(json, '}');
    put_event(writing);
    json_bool(json, "usesOnlyOneStackType", true);
    CONSTANTS(json, 0, "", "markerSchema");
    json_open(json, "categories", '[');
    array_each (category, categories) {
        json_open(json, NULL, '{');
        json_string(json, "name", (*category)[0]);
        json_string(json, "color", (*category)[1]);
        CONSTANTS(json, 1, "\"Other\"", "subcategories");
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

/* The most by which a function's share of the samples is not its share of the event, in points. */
static double largest_bias(const struct writing *writing)
{
    size_t count = writing->stacks.names.count;
    AUTO_FREE struct weight *own = xzalloc(count + 1, sizeof(*own));
    double largest = 0;
    vec_each (sample, &writing->samples) {
        u32 leaf = writing->leaves.items[sample->entry];
        weight_add(&own[writing->stacks.nodes.items[leaf].key.name],
                   (struct weight){sample->period, 1});
    }
    for (size_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(percent_of(own[i].period, writing->total.period) -
                                     percent_of(own[i].samples, writing->total.samples)));
    return largest;
}

static void note_bias(const struct writing *writing, string_vec *caveats)
{
    double bias = largest_bias(writing);
    if (bias > NOTABLE_POINTS && writing->total.period)
        vec_push(caveats,
                 xasprintf("the Firefox Profiler has no unit for %s, and shows samples. Their "
                           "periods differ, so a function's share there is up to %.0f points from "
                           "its share of the event. '--weight period' scales them.",
                           writing->event->name, bias));
}

void export_firefox(struct out *out, const struct export *export)
{
    const struct selection *selection = &export->selection;
    struct writing writing = {.selection = selection,
                              .event = &selection->events->events.items[selection->event],
                              .unit = selection_unit(selection, selection->event),
                              .start = UINT64_MAX};
    struct json *json = &writing.json;
    json_init(json, out, JSON_ROW_A_LINE);
    name_tree_init(&writing.stacks, NAMING_BY_TEXT_AND_FILE);
    name_tree_add(&writing.stacks, writing.selection, false, &writing.leaves);
    timed_samples_list(writing.selection, &writing.leaves, &writing.samples);
    vec_each (sample, &writing.samples) {
        writing.start = MIN(writing.start, sample->time);
        weight_add(&writing.total, (struct weight){sample->period, 1});
    }
    writing.scales_counts = writing.unit == UNIT_COUNT && export->insists_on_periods;
    if (writing.unit == UNIT_COUNT && !export->insists_on_periods && !selection->by_samples)
        note_bias(&writing, export->caveats);
    json_open(json, NULL, '{');
    put_meta(&writing, export);
    CONSTANTS(json, 0, "", "libs");
    json_open(json, "threads", '[');
    for (size_t first = 0, end; first < writing.samples.count; first = end)
        put_thread(&writing, first,
                   end = timed_samples_thread_end(writing.selection, &writing.samples, first));
    json_close(json, ']');
    json_close(json, '}');
    name_tree_deinit(&writing.stacks);
    vec_deinit(&writing.leaves);
    vec_deinit(&writing.pending);
    vec_deinit(&writing.samples);
}
