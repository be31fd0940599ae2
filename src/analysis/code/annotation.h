/* One function's instructions, with their source, their jumps and loops, and their samples. */
#pragma once

#include "analysis/code/sites.h"
#include "analysis/code/source_text.h"
#include "arch/listing.h"

#define NO_INSTRUCTION UINT32_MAX
#define NO_CALLEE UINT32_MAX

struct annotator_options {
    struct source_search sources;
    bool intel_syntax;
    const char *objdump; /* a command to use for the text, or NULL */
};

/* All that it points to must outlive the annotator. */
struct annotator_setup {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct evlist *events;
    const struct sample_filter *filter;
    const struct arch *arch;
    const struct annotator_options *options;
};

/* What annotations share. */
struct annotator {
    const struct profile *profile;
    struct symbolizer *symbolizer;
    const struct evlist *events;
    const struct sample_filter *filter;
    const struct arch *arch;
    const struct annotator_options *options;

    struct source_files sources;
    struct disassembler *disassembler;
};

struct annotated {
    u64 address;
    struct instruction instruction;
    const char *text;
    const char *target_name;      /* of a call, or of a jump out of the function; else NULL */
    u64 target_offset;            /* in the module, where that has a name */
    u32 jump;                     /* the instruction that it jumps to, or NO_INSTRUCTION */
    u32 first_frame, frame_count; /* innermost first; the last is the subject's own */
    bool loads, divides;
    bool is_shown; /* false for the code around an inlined subject */
};

struct loop {
    u32 first, last;
};

struct event_column {
    u32 event;
    struct weight own, whole; /* of the subject, and of the profile */
    bool is_total;            /* it has what a script's lines call; the one before it has not */
};

struct script_line {
    u32 number;
    u32 callee; /* the script's function that it spends most in, or NO_CALLEE */
};

struct annotation {
    struct site site;
    struct symbol symbol;
    const char *name, *host; /* `host` is NULL unless the subject is inlined into it */
    u8 *code;
    VEC(struct annotated) instructions;
    source_frames frames;
    VEC(struct loop) loops; /* by their first instruction */
    bool is_script;         /* it has these in place of all the above, in order */
    u32 first_line;
    VEC(struct script_line) script_lines;

    VEC(struct event_column) columns;
    VEC(struct weight) weights; /* for each instruction or line, one for each column */
    char *skid_note;            /* may be NULL */
    struct strpool strings;
};

/* Deinit it also after a failure. */
struct error *annotation_init(struct annotation *annotation, struct annotator *annotator,
                              const struct site *site) MUST_CHECK;
void annotation_deinit(struct annotation *annotation);
/* Counts the samples again, after the profile has changed. */
void annotation_weigh(struct annotation *annotation, const struct annotator *annotator);

void annotator_init(struct annotator *annotator, struct annotator_setup setup);
void annotator_deinit(struct annotator *annotator);

static inline struct weight *annotation_weights(const struct annotation *annotation, size_t index)
{
    return &annotation->weights.items[index * annotation->columns.count];
}

/* What a share of the subject is of. Both of a script's columns are of its total. */
static inline struct weight annotation_local(const struct annotation *annotation, size_t column)
{
    const struct event_column *own = &annotation->columns.items[column];
    return own[annotation->is_script && !own->is_total].own;
}

/* Of the instructions from `first` to `last`. */
struct weight annotation_sum(const struct annotation *annotation, size_t column, u32 first,
                             u32 last);
