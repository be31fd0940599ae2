/* One sample at a time, in the layout of `perf script`. */
#pragma once

#include "base/out.h"
#include "profile/filter.h"

enum script_field {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_TIME = 1 << 4,
    FIELD_PERIOD = 1 << 5,
    FIELD_EVENT = 1 << 6,
    FIELD_IP = 1 << 7,
    FIELD_SYMBOL = 1 << 8,
    FIELD_SYMBOL_OFFSET = 1 << 9,
    FIELD_DSO = 1 << 10,
    FIELD_SOURCE_LINE = 1 << 11,
    FIELD_BRANCHES = 1 << 12,
    FIELD_BRANCH_SYMBOLS = 1 << 13,
    FIELD_TRACE = 1 << 14,
    FIELD_ADDRESS = 1 << 15,
    FIELD_DATA_SOURCE = 1 << 16,
    FIELD_WEIGHT = 1 << 17,
};

/* What -F said: either the fields, or changes to each event's usual ones. */
struct field_choice {
    bool is_exact;
    unsigned added, removed;
};

struct error *field_choice_parse(struct field_choice *choice, const char *text) MUST_CHECK;
/* Fails if a field that was asked for is in none of the events. */
struct error *field_choice_check(const struct field_choice *choice,
                                 const struct evlist *events) MUST_CHECK;
unsigned field_choice_apply(const struct field_choice *choice, const struct perf_event_attr *attr);

struct script_style {
    struct field_choice fields;
    bool hides_stacks, shows_nanoseconds;
    u64 max_stack; /* 0 for all */
};

/* What a frame prints is worked out once, and is then `size` bytes from `start` in `texts`. */
struct frame_text {
    struct {
        u32 location, fields;
        u32 is_return, in_stack;
    } key;
    size_t start, size;
    u32 lines;
};

/* All that it points to must outlive the printer. */
struct script_setup {
    struct out *out;
    const struct script_style *style;
    const struct evlist *events;
    struct locations *locations;
    struct symbolizer *symbolizer;
    const buffer *tracing_data;
};

struct script_printer {
    struct out *out;
    const struct script_style *style;
    const struct evlist *events;
    struct locations *locations;
    struct symbolizer *symbolizer;
    const buffer *tracing_data;

    int event_width;
    stack_frames frames;
    TABLE(struct frame_text) known;
    buffer texts, trace;
    struct trace_formats *formats;
};

void script_printer_init(struct script_printer *printer, struct script_setup setup);
void script_printer_deinit(struct script_printer *printer);

/* `location` is the sample's own. */
void script_print(struct script_printer *printer, const struct thread *thread,
                  const struct record *record, u32 location);
