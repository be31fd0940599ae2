#include "cli/table/field_keys.h"

struct error *set_report_order(void *field, const char *value)
{
    struct table_settings *table = field;
    return sort_order_parse_with(&table->report.order, value, &table->field_keys);
}

struct error *set_report_fields(void *field, const char *value)
{
    struct table_settings *table = field;
    return sort_order_parse_with(&table->fields, value, &table->field_keys);
}

/* A bit for each of the keys that the event has. */
static u32 keys_of(const struct field_keys *keys, const struct trace_formats *formats,
                   const struct event *event)
{
    u32 found = 0;
    for (size_t i = 0; i < keys->count; i++)
        if (trace_formats_field(formats, &event->attr, keys->items[i].key.name).size)
            found |= 1U << i;
    return found;
}

struct error *field_keys_check(const struct field_keys *keys, const struct recording *recording)
{
    u32 found = 0;
    if (keys->count && recording) {
        struct trace_formats *formats = trace_formats_create(&recording->tracing_data);
        vec_each (event, &recording->events.events)
            found |= keys_of(keys, formats, event);
        trace_formats_destroy(formats);
    }
    for (size_t i = 0; i < keys->count; i++)
        if (!(found >> i & 1))
            return sort_key_unknown(keys->items[i].key.name);
    return NULL;
}

struct trace_texts *table_create_traces(const struct table_settings *table,
                                        const struct recording *recording, bool is_raw)
{
    struct trace_texts_setup wish = {.wants_whole = sort_order_has(&table->report.order, "trace"),
                                     .is_raw = is_raw};
    for (size_t i = 0; i < table->field_keys.count; i++)
        wish.fields[i] = table->field_keys.items[i].key.name;
    return wish.wants_whole || *wish.fields ? trace_texts_create(&recording->tracing_data, &wish)
                                            : NULL;
}

struct report_style table_style_for(const struct table_settings *table,
                                    const struct recording *recording, u32 event)
{
    const struct field_keys *keys = &table->field_keys;
    struct report_style style = table->style;
    if (!keys->count || style.is_nested || table->joins_groups == YES)
        return style;
    struct trace_formats *formats = trace_formats_create(&recording->tracing_data);
    u32 found = keys_of(keys, formats, &recording->events.events.items[event]);
    trace_formats_destroy(formats);
    for (size_t i = 0; i < keys->count; i++)
        if (!(found >> i & 1) && sort_order_has(&table->report.order, keys->items[i].key.name))
            field_list_add(&style.hidden, (struct field){&keys->items[i].key, FIGURE_NONE});
    return style;
}
