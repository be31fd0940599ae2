#include "event/trace_formats.h"

#include <event-parse.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "event/names.h"

/* libtraceevent follows offsets and lengths of 16 bits without a check, so it gets room for all. */
#define SAMPLE_ROOM (192 * KIB)

struct trace_formats {
    bool is_raw;
    struct tep_handle *handle;
    bool swap;
    struct trace_seq line;
    u8 sample[SAMPLE_ROOM];
};

static char *take_text(struct cursor *cursor, u64 size)
{
    const u8 *bytes = cursor_bytes(cursor, size);
    return bytes ? xstrndup((const char *)bytes, size) : xstrdup("");
}

/* Linux 6.19 prints a system call's buffer with a macro that libtraceevent does not know. */
static char *expand_dynamic_arrays(const char *text)
{
    static const char macro[] = "__print_dynamic_array(";
    buffer expanded = {0};
    for (const char *call; (call = strstr(text, macro));) {
        const char *field = call + strlen(macro);
        int length = (int)strcspn(field, ",");
        if (!text_starts(field + length, ", 1)"))
            break;
        buffer_printf(&expanded, "%.*s__print_hex(__get_dynamic_array(%.*s), ", (int)(call - text),
                      text, length, field);
        buffer_printf(&expanded, "__get_dynamic_array_len(%.*s))", length, field);
        text = field + length + strlen(", 1)");
    }
    buffer_text(&expanded, text);
    return buffer_as_text(&expanded);
}

static void read_formats(struct trace_formats *formats, struct cursor *cursor, const char *system)
{
    for (u32 left = cursor_u32(cursor); left && !cursor->failed; left--) {
        AUTO_FREE char *recorded = take_text(cursor, cursor_u64(cursor));
        AUTO_FREE char *text = expand_dynamic_arrays(recorded);
        tep_parse_event(formats->handle, text, strlen(text), system);
    }
}

static void read_header(struct trace_formats *formats, struct cursor *cursor)
{
    cursor_string(cursor); /* the magic and the version */
    bool is_big_endian = cursor_u8(cursor), host = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    cursor->swap = formats->swap = is_big_endian != host;
    tep_set_file_bigendian(formats->handle, is_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(formats->handle, host ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(formats->handle, cursor_u8(cursor) == 4 ? 4 : 8);
    cursor_u32(cursor);
    for (int header = 0; header < 2; header++) {
        cursor_string(cursor);
        cursor_bytes(cursor, cursor_u64(cursor));
    }
}

/*
 * Each line is `ADDRESS : "TEXT"`. libtraceevent reads outside a line that is cut short, and before
 * a text that is shorter than the `\n` that it takes off the end, so each gets that end.
 */
static void read_strings(struct trace_formats *formats, char *rest)
{
    static const char middle[] = " : \"";
    for (char *line, *text; (line = text_next_line(&rest));) {
        u64 address = strtoull(line, &text, 16);
        if (!text_starts(text, middle) || !text_ends(text += strlen(middle), "\""))
            continue;
        AUTO_FREE char *ended = xasprintf("\"%.*s%s\"", (int)strlen(text) - 1, text,
                                          text_ends(text, "\\n\"") ? "" : "\\n");
        tep_register_print_string(formats->handle, ended, address);
    }
}

struct trace_formats *trace_formats_create(const buffer *tracing_data)
{
    struct trace_formats *formats = xzalloc(1, sizeof(*formats));
    struct cursor cursor = cursor_over(tracing_data->items, tracing_data->count, false);
    tep_set_loglevel(TEP_LOG_NONE);
    formats->handle = tep_alloc();
    trace_seq_init(&formats->line);
    read_header(formats, &cursor);
    read_formats(formats, &cursor, "ftrace");
    for (u32 left = cursor_u32(&cursor); left && !cursor.failed; left--)
        read_formats(formats, &cursor, cursor_string(&cursor));
    cursor_bytes(&cursor, cursor_u32(&cursor));
    AUTO_FREE char *strings = take_text(&cursor, cursor_u32(&cursor));
    read_strings(formats, strings);
    return formats;
}

void trace_formats_destroy(struct trace_formats *formats)
{
    if (!formats)
        return;
    trace_seq_destroy(&formats->line);
    tep_free(formats->handle);
    free(formats);
}

static bool fields_fit(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if ((u32)field->offset > RECORD_MAX_SIZE || (u32)field->size > RECORD_MAX_SIZE)
            return false;
    return true;
}

static struct tep_event *find(const struct trace_formats *formats,
                              const struct perf_event_attr *attr)
{
    struct tep_event *event = attr->type == PERF_TYPE_TRACEPOINT && attr->config <= UINT16_MAX
                                  ? tep_find_event(formats->handle, (int)attr->config)
                                  : NULL;
    return event && fields_fit(event->format.fields) && fields_fit(event->format.common_fields)
               ? event
               : NULL;
}

void trace_formats_name_events(const buffer *tracing_data, struct evlist *events)
{
    struct trace_formats *formats = NULL;
    vec_each (event, &events->events) {
        AUTO_FREE char *by_number = event_name_of(&event->attr);
        if (event->attr.type != PERF_TYPE_TRACEPOINT || !text_equal(event->name, by_number))
            continue;
        formats = formats ? formats : trace_formats_create(tracing_data);
        const struct tep_event *format = find(formats, &event->attr);
        if (format)
            event_rename(event, xasprintf("%s:%s", format->system, format->name));
    }
    trace_formats_destroy(formats);
}

void trace_formats_make_raw(struct trace_formats *formats)
{
    formats->is_raw = true;
}

bool trace_formats_print(struct trace_formats *formats, const struct perf_event_attr *attr,
                         const struct sample *sample, buffer *text)
{
    struct tep_record record = {.data = formats->sample, .size = (int)sample->raw_size};
    if (!find(formats, attr) || sample->raw_size < sizeof(u64) ||
        load_u16(sample->raw, formats->swap) != attr->config)
        return false;
    memcpy(formats->sample, sample->raw, sample->raw_size);
    trace_seq_reset(&formats->line);
    if (formats->is_raw)
        tep_record_print_fields(&formats->line, &record, find(formats, attr));
    else
        tep_print_event(formats->handle, &formats->line, &record, "%s", TEP_PRINT_INFO);
    buffer_put(text, formats->line.buffer, formats->line.len);
    memset(formats->sample, 0, sample->raw_size);
    return true;
}

static struct trace_field field_of(const struct trace_formats *formats,
                                   const struct tep_format_field *field)
{
    return (struct trace_field){(u32)field->offset, (u32)field->size, formats->swap,
                                field->flags & TEP_FIELD_IS_SIGNED,
                                field->flags & TEP_FIELD_IS_DYNAMIC};
}

struct trace_field trace_formats_field(const struct trace_formats *formats,
                                       const struct perf_event_attr *attr, const char *name)
{
    struct tep_event *event = find(formats, attr);
    const struct tep_format_field *field = event ? tep_find_any_field(event, name) : NULL;
    return field ? field_of(formats, field) : (struct trace_field){0};
}

u64 trace_field_number(struct trace_field field, const struct sample *sample)
{
    struct cursor at =
        cursor_from(cursor_over(sample->raw, sample->raw_size, field.swap), field.offset);
    switch (field.size) {
    case sizeof(u8):
        return cursor_u8(&at);
    case sizeof(u16):
        return cursor_u16(&at);
    case sizeof(u32):
        return field.is_signed ? (u64)(i64)(i32)cursor_u32(&at) : cursor_u32(&at);
    default:
        return field.size ? cursor_u64(&at) : 0;
    }
}

void trace_field_text(struct trace_field field, const struct sample *sample, char *text,
                      size_t size)
{
    u32 place = field.is_indirect ? (u32)trace_field_number(field, sample) : 0;
    struct cursor at = cursor_from(cursor_over(sample->raw, sample->raw_size, false),
                                   field.is_indirect ? place & 0xffff : field.offset);
    size_t length = MIN(field.is_indirect ? place >> 16 : field.size, cursor_left(&at));
    snprintf(text, size, "%.*s", (int)length, (const char *)at.at);
}

static void put_field(const struct trace_formats *formats, const struct tep_format_field *format,
                      const struct sample *sample, buffer *text)
{
    struct trace_field field = field_of(formats, format);
    if (format->flags & TEP_FIELD_IS_STRING) {
        char string[PATH_MAX];
        trace_field_text(field, sample, string, sizeof(string));
        buffer_printf(text, "\"%s\"", string);
    } else if (format->flags & TEP_FIELD_IS_ARRAY) {
        buffer_text(text, "ARRAY");
    } else if ((format->flags & TEP_FIELD_IS_POINTER) || text_starts(format->name, "__probe_")) {
        buffer_printf(text, "%#" PRIx64, trace_field_number(field, sample));
    } else {
        u64 number = trace_field_number(field, sample);
        unsigned unused = field.size && field.size < sizeof(u64) ? 64 - 8 * field.size : 0;
        if (field.is_signed)
            buffer_printf(text, "%" PRId64, (i64)(number << unused) >> unused);
        else
            buffer_printf(text, "%" PRIu64, number);
    }
}

static const char *value_in(const char *line, const char *name)
{
    for (const char *at = line; (at = strstr(at, name)); at++)
        if ((at == line || at[-1] == ' ') && at[strlen(name)] == '=')
            return at + strlen(name) + 1;
    return NULL;
}

bool trace_formats_print_field(const struct trace_formats *formats,
                               const struct perf_event_attr *attr, const struct sample *sample,
                               const char *name, const char *line, buffer *text)
{
    struct tep_event *event = find(formats, attr);
    const struct tep_format_field *field = event ? tep_find_any_field(event, name) : NULL;
    if (!field)
        return false;
    const char *value = value_in(line, name);
    if (field->flags & TEP_FIELD_IS_STRING) { /* which may hold blanks */
        char string[PATH_MAX];
        trace_field_text(field_of(formats, field), sample, string, sizeof(string));
        buffer_text(text, string);
    } else if (value) {
        buffer_put(text, value, strcspn(value, " ,"));
    } else {
        put_field(formats, field, sample, text);
    }
    return true;
}

void trace_formats_name_fields(const struct trace_formats *formats,
                               const struct perf_event_attr *attr, string_vec *names)
{
    const struct tep_event *event = find(formats, attr);
    for (const struct tep_format_field *field = event ? event->format.fields : NULL; field;
         field = field->next)
        vec_push(names, xstrdup(field->name));
}

bool trace_formats_list_fields(struct trace_formats *formats, const struct perf_event_attr *attr,
                               const struct sample *sample, buffer *text)
{
    const struct tep_event *event = find(formats, attr);
    const struct tep_format_field *first = event ? event->format.fields : NULL;
    if (first && text_equal(first->name, "__syscall_nr")) /* the event's name says as much */
        first = first->next;
    for (const struct tep_format_field *field = first; field; field = field->next) {
        buffer_printf(text, "%s%s: ", field == first ? "" : ", ", field->name);
        put_field(formats, field, sample, text);
    }
    return event;
}
