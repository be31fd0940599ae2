/* The layouts of a recording's tracepoints, and their samples' fields as numbers or as text. */
#pragma once

#include "event/record.h"

#define TRACING_DATA_MAGIC "\x17\x08\x44tracing"

struct trace_formats;

/* What is damaged or missing is left out. */
struct trace_formats *trace_formats_create(const buffer *tracing_data);
void trace_formats_destroy(struct trace_formats *formats);

/* Gives "system:name" to each tracepoint that the recording's header has left without a name. */
void trace_formats_name_events(const buffer *tracing_data, struct evlist *events);

/* Appends the fields as the kernel would print them, or returns false. Not yet made printable. */
bool trace_formats_print(struct trace_formats *formats, const struct perf_event_attr *attr,
                         const struct sample *sample, buffer *text);
/* Appends one field's value: as in `line`, which is that text, if it is there as "name=value". */
bool trace_formats_print_field(const struct trace_formats *formats,
                               const struct perf_event_attr *attr, const struct sample *sample,
                               const char *name, const char *line, buffer *text);
/* All of them as "name: value, name: value". */
bool trace_formats_list_fields(struct trace_formats *formats, const struct perf_event_attr *attr,
                               const struct sample *sample, buffer *text);

/* Appends the names of its own fields, which are none if it is no known tracepoint. */
void trace_formats_name_fields(const struct trace_formats *formats,
                               const struct perf_event_attr *attr, string_vec *names);

/* From now on trace_formats_print() gives "name=value" for each field. */
void trace_formats_make_raw(struct trace_formats *formats);

struct trace_field {
    u32 offset, size; /* the size is 0 if there is no such field */
    bool swap, is_signed;
    bool is_indirect; /* it says where in the sample the text lies */
};

struct trace_field trace_formats_field(const struct trace_formats *formats,
                                       const struct perf_event_attr *attr, const char *name);
/* 0 and "" where the sample lacks it. */
u64 trace_field_number(struct trace_field field, const struct sample *sample);
void trace_field_text(struct trace_field field, const struct sample *sample, char *text,
                      size_t size);
