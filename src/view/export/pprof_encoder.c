#include "view/export/pprof_encoder.h"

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
    FUNCTION_FILE,
    FUNCTION_START_LINE
};

static void put_number(buffer *message, unsigned field, u64 number)
{
    if (!number) /* which is what a missing field means */
        return;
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

static void put_string(struct pprof_encoder *encoder, const char *text)
{
    buffer safe = {0};
    printable_put(&safe, text);
    if (safe.count > encoder->style.longest_string) {
        safe.count = encoder->style.longest_string;
        while ((safe.items[safe.count] & 0xc0) == 0x80) /* within a character */
            safe.count--;
    }
    put_inner(&encoder->profile, STRING, &safe);
}

static void put_text(struct pprof_encoder *encoder, buffer *message, unsigned field,
                     const char *text)
{
    size_t known = encoder->strings.entries.count;
    u32 id = strpool_id(&encoder->strings, text ? text : "", text ? strlen(text) : 0);
    put_number(message, field, id);
    if (id == known)
        put_string(encoder, text ? text : "");
}

static void put_pair(struct pprof_encoder *encoder, buffer *message, unsigned field,
                     const char *first, const char *second)
{
    buffer pair = {0};
    put_text(encoder, &pair, PAIR_FIRST, first);
    put_text(encoder, &pair, PAIR_SECOND, second);
    put_inner(message, field, &pair);
}

static u32 function_id(struct pprof_encoder *encoder, const struct named_frame *frame)
{
    const struct function *function = &encoder->symbolizer->functions.items[frame->function];
    bool is_new;
    const struct pprof_function *known =
        table_add(&encoder->functions,
                  ((struct pprof_function){{frame->file, frame->function}}).key, &is_new);
    u32 id = table_id(&encoder->functions, known) + 1;
    buffer message = {0};
    if (!is_new)
        return id;
    put_number(&message, FUNCTION_ID, id);
    put_text(encoder, &message, FUNCTION_NAME, function->label);
    /* pprof cuts what is in angle brackets out of a name that equals its system's name. */
    if (!encoder->style.is_brief && !function_is_interpreted(function))
        put_text(encoder, &message, FUNCTION_SYSTEM_NAME, function->key.name);
    put_text(encoder, &message, FUNCTION_FILE, frame->file);
    put_number(&message, FUNCTION_START_LINE, function->first_line);
    put_inner(&encoder->profile, FUNCTION, &message);
    return id;
}

u32 pprof_encoder_add_module(struct pprof_encoder *encoder, const struct module *module)
{
    bool is_new;
    const struct pprof_number *known = table_add(&encoder->modules, module->id, &is_new);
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

static u32 location_id(struct pprof_encoder *encoder, u32 location)
{
    struct symbolizer *symbolizer = encoder->symbolizer;
    bool is_new;
    const struct pprof_number *known = table_add(&encoder->locations, location, &is_new);
    u32 id = table_id(&encoder->locations, known) + 1;
    if (!is_new)
        return id;
    const struct location *place =
        location == LOCATION_CUT ? NULL : &symbolizer->locations->all.items[location];
    struct location_names names = symbolizer_name(symbolizer, location);
    buffer message = {0}, line = {0};
    put_number(&message, LOCATION_ID, id);
    if (place && place->module) {
        put_number(&message, LOCATION_MAPPING, pprof_encoder_add_module(encoder, place->module));
        put_number(&message, LOCATION_ADDRESS, encoder->style.is_brief ? 0 : place->key.offset);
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

void pprof_encoder_init(struct pprof_encoder *encoder, struct symbolizer *symbolizer,
                        struct pprof_style style)
{
    *encoder = (struct pprof_encoder){.symbolizer = symbolizer, .style = style};
    strpool_add(&encoder->strings, "");
    put_string(encoder, "");
}

void pprof_encoder_deinit(struct pprof_encoder *encoder)
{
    buffer_deinit(&encoder->profile);
    strpool_deinit(&encoder->strings);
    table_deinit(&encoder->functions);
    table_deinit(&encoder->locations);
    table_deinit(&encoder->modules);
}

void pprof_encoder_add_sample(struct pprof_encoder *encoder, const u32 *locations, size_t depth,
                              struct weight weight, const char *thread)
{
    buffer message = {0}, list = {0};
    for (size_t i = 0; i < depth; i++)
        buffer_uleb(&list, location_id(encoder, locations[i]));
    put_inner(&message, SAMPLE_LOCATIONS, &list);
    if (encoder->style.has_counts)
        buffer_uleb(&list, weight.samples);
    if (encoder->style.weight.name)
        buffer_uleb(&list, weight.period);
    put_inner(&message, SAMPLE_VALUES, &list);
    put_pair(encoder, &message, SAMPLE_LABEL, PPROF_THREAD_LABEL, thread);
    put_inner(&encoder->profile, SAMPLE, &message);
    weight_add(&encoder->total, weight);
}

void pprof_encoder_finish(struct pprof_encoder *encoder, u64 date, u64 duration, buffer *packed)
{
    const struct pprof_style *style = &encoder->style;
    buffer *profile = &encoder->profile;
    if (style->has_counts)
        put_pair(encoder, profile, SAMPLE_TYPE, PPROF_COUNTS, pprof_unit(UNIT_COUNT));
    if (style->weight.name)
        put_pair(encoder, profile, SAMPLE_TYPE, style->weight.name, style->weight.unit);
    put_pair(encoder, profile, PERIOD_TYPE, style->period.name, style->period.unit);
    put_number(profile, PERIOD, encoder->total.period / MAX(encoder->total.samples, 1));
    put_number(profile, TIME, date);
    put_number(profile, DURATION, duration);
    gzip_put(packed, profile);
}

const char *pprof_unit(enum weight_unit unit)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes"};
    return units[unit];
}

void pprof_stack_put(u32_vec *locations, const struct selection *selection,
                     const struct profile_entry *entry)
{
    const struct profile *profile = selection->profile;
    vec_push(locations, entry->key.location);
    for (u32 stack = profile_callers(profile, selection->symbolizer, entry); stack != STACK_ROOT;
         stack = stack_parent(profile, stack))
        vec_push(locations, stack_location(profile, stack));
}
