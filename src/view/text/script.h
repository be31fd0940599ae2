/* One sample at a time, in the layout of `perf script`. */
#pragma once

#include "base/out.h"
#include "formats/recording.h"
#include "profile/filter.h"
#include "view/script/instructions.h"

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
    FIELD_MISC = 1 << 18,
    FIELD_DATE = 1 << 19,
    FIELD_FLAGS = 1 << 20,
    FIELD_INSTRUCTION_LATENCY = 1 << 21,
    FIELD_DSO_OFFSET = 1 << 22,
    FIELD_REGISTERS = 1 << 23,
    FIELD_USER_REGISTERS = 1 << 24,
    FIELD_BRANCH_OFFSETS = 1 << 25,
    FIELD_INSTRUCTION_SIZE = 1 << 26,
    FIELD_INSTRUCTION = 1 << 27,
    FIELD_PHYSICAL_ADDRESS = 1 << 28,
    FIELD_DATA_PAGE = 1 << 29,
    FIELD_CODE_PAGE = 1 << 30,
};

/* What -F said: either the fields, or changes to each event's usual ones. */
struct field_wish {
    bool is_exact;
    unsigned added, removed;
};

/* The attr's fixed types, perf's for what it decodes from hardware traces, and all others. */
#define FIELD_TYPES (PERF_TYPE_BREAKPOINT + 3)

struct field_choice {
    struct field_wish of_type[FIELD_TYPES];
    bool as_perf;
    bool omits_cpu; /* from the usual fields, of an event that has no raw data */
};

struct error *field_choice_parse(struct field_choice *choice, const char *text) MUST_CHECK;
/* Fails if a field that was asked for is in none of the events. */
struct error *field_choice_check(const struct field_choice *choice,
                                 const struct evlist *events) MUST_CHECK;
unsigned field_choice_apply(const struct field_choice *choice, const struct perf_event_attr *attr);
/* As "-F trace:" does. */
bool field_choice_hides(const struct field_choice *choice, const struct perf_event_attr *attr);

struct script_style {
    struct field_choice fields;
    bool hides_stacks, shows_nanoseconds;
    u64 max_stack;                            /* 0 for all */
    bool counts_from_start, counts_from_last; /* of times */
    bool shows_source_folders, is_narrow;
    struct sample_filter last_frames; /* of stacks, if it has symbols */
    const char *kernel_path;          /* NULL for the recorded one */
};

/* What a frame prints is worked out once, and is then `size` bytes from `start` in `texts`. */
struct frame_text {
    struct {
        u32 location, fields;
        u32 is_return, in_stack;
    } key;
    size_t start, size;
    u32 lines;
    bool is_last;
};

/* All that it points to must outlive the printer. */
struct script_setup {
    struct out *out;
    const struct script_style *style;
    const struct recording *recording;
    const struct arch *arch; /* may be NULL */
    struct locations *locations;
    struct symbolizer *symbolizer;
};

struct script_printer {
    struct out *out;
    const struct script_style *style;
    const struct recording *recording;
    const struct arch *arch; /* may be NULL */
    struct locations *locations;
    struct symbolizer *symbolizer;

    const struct evlist *events;
    u32_vec fields; /* by event */
    u64 base_time;  /* from which times count; 0 before the first */
    located_instructions instructions;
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
/* Of another type, after the machine has taken it. */
void script_print_record(struct script_printer *printer, struct machine *machine,
                         const struct record *record);
