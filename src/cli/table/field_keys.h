/* A tracepoint's fields as the keys of a report. Only the recording can say which there are. */
#pragma once

#include "cli/table/table_options.h"
#include "formats/recording.h"

option_setter set_report_order, set_report_fields; /* struct table_settings */

/* Fails as for an unknown key if no event has one of them. `recording` may be NULL. */
struct error *field_keys_check(const struct field_keys *keys,
                               const struct recording *recording) MUST_CHECK;

/* NULL unless a key needs a tracepoint's text. */
struct trace_texts *table_create_traces(const struct table_settings *table,
                                        const struct recording *recording, bool is_raw);

/* The table's style, without the columns of the fields that this event lacks. */
struct report_style table_style_for(const struct table_settings *table,
                                    const struct recording *recording, u32 event);
