/* What tells a tracepoint's samples apart: all of its fields as one text, or some of them. */
#pragma once

#include "base/strpool.h"
#include "base/table.h"
#include "event/trace_formats.h"

#define MAX_TRACE_FIELDS 8

/* Equal texts are equal pointers. A text is NULL if it is not wanted, or the event lacks it. */
struct trace_text {
    const char *whole;
    const char *fields[MAX_TRACE_FIELDS];
};

struct trace_texts_setup {
    bool wants_whole, is_raw;
    const char *fields[MAX_TRACE_FIELDS]; /* their names, and then NULL */
};

struct trace_texts;

/* The names must outlive it. */
struct trace_texts *trace_texts_create(const buffer *tracing_data,
                                       const struct trace_texts_setup *wish);
void trace_texts_destroy(struct trace_texts *texts);

/* Samples that are alike get the same pointer, which lasts as long as `texts`. */
const struct trace_text *trace_texts_of(struct trace_texts *texts,
                                        const struct perf_event_attr *attr,
                                        const struct sample *sample);
