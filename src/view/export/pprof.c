/* pprof's profile.proto, in gzip. It carries all the names, so pprof needs no binary. */
#include "base/printable.h"
#include "view/export/export.h"

/* The fields of each message, as profile.proto numbers them. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    TIME = 9,
    DURATION,
    PERIOD_TYPE,
    PERIOD
};
enum {
    PAIR_FIRST = 1,
    PAIR_SECOND
}; /* a type and its unit, or a label and its text */
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL
};

enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_INLINES = 10
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE
};

struct known_function {
    struct {
        const char *file;
        u64 function;
    } key;
};

struct known_number {
    u32 key;
};

struct encoder {
    const struct selection *selection;
    buffer profile;
    struct strpool strings;
    TABLE(struct known_function) functions;
    TABLE(struct known_number) locations, modules;
};

static void put_number(buffer *message, unsigned field, u64 number)
{
    buffer_uleb(message, field << 3);
    buffer_uleb(message, number);
}

/* Frees `inner`. */
static void put_inner(buffer *message, unsigned field, buffer *inner)
{
    buffer_uleb(message, field << 3 | 2);
    buffer_uleb(message, inner->count);
    buffer_put(message, inner->items, inner->count);
    buffer_deinit(inner);
}

static void put_text(struct encoder *encoder, buffer *message, unsigned field, const char *text)
{
    put_number(message, field,
               strpool_id(&encoder->strings, text ? text : "", text ? strlen(text) : 0));
}

static void put_pair(struct encoder *encoder, buffer *message, unsigned field, const char *first,
                     const char *second)
{
    buffer pair = {0};
    put_text(encoder, &pair, PAIR_FIRST, first);
    put_text(encoder, &pair, PAIR_SECOND, second);
    put_inner(message, field, &pair);
}

static u32 function_id(struct encoder *encoder, const struct named_frame *frame)
{
    const struct function *function =
        &encoder->selection->symbolizer->functions.items[frame->function];
    bool is_new;
    const struct known_function *known =
        table_add(&encoder->functions,
                  ((struct known_function){{frame->file, frame->function}}).key, &is_new);
    u32 id = table_id(&encoder->functions, known) + 1;
    buffer message = {0};
    if (!is_new)
        return id;
    put_number(&message, FUNCTION_ID, id);
    put_text(encoder, &message, FUNCTION_NAME, function->name);
    put_text(encoder, &message, FUNCTION_SYSTEM_NAME, function->key.name);
    put_text(encoder, &message, FUNCTION_FILE, frame->file);
    put_inner(&encoder->profile, FUNCTION, &message);
    return id;
}

static u32 mapping_id(struct encoder *encoder, const struct module *module)
{
    bool is_new;
    const struct known_number *known = table_add(&encoder->modules, module->id, &is_new);
    u32 id = table_id(&encoder->modules, known) + 1;
    buffer message = {0};
    if (!is_new)
        return id;
    put_number(&message, MAPPING_ID, id);
    put_number(&message, MAPPING_LIMIT, UINT64_MAX);
    put_text(encoder, &message, MAPPING_FILE, module->path);
    put_text(encoder, &message, MAPPING_BUILD_ID, build_id_format(&module->identity.build_id).text);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        put_number(&message, field, true);
    put_inner(&encoder->profile, MAPPING, &message);
    return id;
}

static u32 location_id(struct encoder *encoder, u32 location)
{
    struct symbolizer *symbolizer = encoder->selection->symbolizer;
    bool is_new;
    const struct known_number *known = table_add(&encoder->locations, location, &is_new);
    u32 id = table_id(&encoder->locations, known) + 1;
    if (!is_new)
        return id;
    const struct location *place =
        location == LOCATION_CUT ? NULL : &symbolizer->locations->all.items[location];
    struct location_names names = symbolizer_name(symbolizer, location);
    buffer message = {0}, line = {0};
    put_number(&message, LOCATION_ID, id);
    if (place && place->module) {
        put_number(&message, LOCATION_MAPPING, mapping_id(encoder, place->module));
        put_number(&message, LOCATION_ADDRESS, place->key.offset);
    }
    for (u32 i = 0; i < names.count; i++) {
        const struct named_frame *frame = &symbolizer->frames.items[names.first + i];
        put_number(&line, LINE_FUNCTION, function_id(encoder, frame));
        put_number(&line, LINE_NUMBER, frame->line);
        put_inner(&message, LOCATION_LINE, &line);
    }
    put_inner(&encoder->profile, LOCATION, &message);
    return id;
}

static void put_sample(struct encoder *encoder, const struct profile_entry *entry)
{
    const struct selection *selection = encoder->selection;
    const struct profile *profile = selection->profile;
    buffer message = {0}, list = {0};
    u32 stack = profile_callers(profile, selection->symbolizer, entry);
    buffer_uleb(&list, location_id(encoder, entry->key.location));
    for (; stack != STACK_ROOT; stack = stack_parent(profile, stack))
        buffer_uleb(&list, location_id(encoder, stack_location(profile, stack)));
    put_inner(&message, SAMPLE_LOCATIONS, &list);
    buffer_uleb(&list, entry->weight.samples);
    if (!selection->by_samples)
        buffer_uleb(&list, entry->weight.period);
    put_inner(&message, SAMPLE_VALUES, &list);
    put_pair(encoder, &message, SAMPLE_LABEL, "comm",
             profile->contexts.items[entry->key.context].key.comm);
    put_inner(&encoder->profile, SAMPLE, &message);
}

/* pprof takes the first mapping for the program. */
static void put_program_first(struct encoder *encoder)
{
    vec_each (location, &encoder->selection->profile->locations.all) {
        if (!location->module || location->module->key.kind != MODULE_FILE ||
            strstr(location->module->label, ".so"))
            continue;
        mapping_id(encoder, location->module);
        return;
    }
}

static void put_header(struct encoder *encoder, const struct recording *recording,
                       struct weight total)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes"};
    const struct event *event = &recording->events.events.items[encoder->selection->event];
    const char *name = event_counts_time(&event->attr) ? "cpu" : event->name,
               *unit = units[event_unit(event)];
    buffer *profile = &encoder->profile;
    put_pair(encoder, profile, SAMPLE_TYPE, "samples", "count");
    if (!encoder->selection->by_samples)
        put_pair(encoder, profile, SAMPLE_TYPE, name, unit);
    put_pair(encoder, profile, PERIOD_TYPE, name, unit);
    put_number(profile, PERIOD, total.period / MAX(total.samples, 1));
    put_number(profile, TIME, recording->facts[FACT_START_DATE]);
    put_number(profile, DURATION, recording->facts[FACT_WALL_TIME]);
}

void export_pprof(struct out *out, const struct export *export)
{
    struct encoder encoder = {.selection = &export->selection};
    struct weight total = {0};
    strpool_add(&encoder.strings, "");
    put_program_first(&encoder);
    vec_each (entry, &export->selection.profile->entries) {
        if (!selection_has(&export->selection, entry))
            continue;
        put_sample(&encoder, entry);
        weight_add(&total, entry->weight);
    }
    put_header(&encoder, export->recording, total);
    vec_each (string, &encoder.strings.entries) {
        buffer text = {0};
        printable_put(&text, string->text);
        put_inner(&encoder.profile, STRING, &text);
    }
    gzip_put(&out->text, &encoder.profile);
    buffer_deinit(&encoder.profile);
    strpool_deinit(&encoder.strings);
    table_deinit(&encoder.functions);
    table_deinit(&encoder.locations);
    table_deinit(&encoder.modules);
}
