/* What the commands that read a recording share: their options, and the reading itself. */
#pragma once

#include "analysis/stacks/call_tree.h"
#include "analysis/stacks/sort_keys.h"
#include "analysis/verdict/name_caveats.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/options.h"
#include "pipeline/replay/replay.h"

struct reading_settings {
    struct replay_options input;
    struct sample_filter filter;
    bool inlines, demangles;
    bool insists_on_inlines;
    const char *event; /* NULL for all */
    bool splits_parts; /* see event/hybrid/parts.h */
    bool critical_path;
};

#define READING_DEFAULTS                                                                           \
    {                                                                                              \
        .input.path = DEFAULT_RECORDING, .inlines = true, .demangles = true                        \
    }

extern const struct option input_options[];   /* for a struct replay_options */
extern const struct option reading_options[]; /* for a struct reading_settings */
extern const struct option event_options[];   /* for the same */
extern const struct option native_options[];  /* for a bool that shows native frames */
extern const struct option hybrid_options[];  /* for a bool that splits parts */

option_setter set_sort_order; /* struct sort_order; not the keys that need a parallelism */
option_setter set_share;      /* double: a percentage above 0 */
option_setter add_functions;  /* string_vec: "f,g(int, int)" */

struct reading {
    struct console console;
    const struct sample_filter *filter; /* of its settings, which outlive it */
    struct replay replay;
    struct profile profile;
    struct parallelism parallelism; /* see reading_keep_parallelism() */
    struct symbolizer symbolizer;
    struct call_tree tree; /* see reading_build_tree() */
    string_vec caveats;
    struct name_caveats names; /* those of `caveats` that are about names */
    struct out out;
};

/* It must stay where it is. Close it also after a failure. */
struct error *reading_open(struct reading *reading,
                           const struct reading_settings *settings) MUST_CHECK;
/* Returns `error`, or else any failure to write the output. */
struct error *reading_close(struct reading *reading, struct error *error) MUST_CHECK;

/*
 * Before or after loading. `name` may be NULL for the first that has samples. Naming one part of a
 * hybrid CPU's event splits the parts.
 */
struct error *reading_choose_event(struct reading *reading, const char *name,
                                   u32 *found) MUST_CHECK;

/* Before loading: the profile's samples will have their levels. Waiting has none, and is left out.
 */
struct error *reading_keep_parallelism(struct reading *reading) MUST_CHECK;

/* Before the first name: as in perf, only --call-graph dwarf has inlined frames without --inline.
 */
void reading_inline_as_perf(struct reading *reading, const struct reading_settings *settings);

/* Before loading, once `keeps_stacks` is set: the profile will have what these keys need. */
void reading_keep_keys(struct reading *reading, const struct sort_order *order);

/* After the last sample: adds what the file and its stacks are missing. */
void reading_note_gaps(struct reading *reading);
/* The same for a command that prints as it reads: flushes the output, and says all the caveats. */
void reading_warn_of_gaps(struct reading *reading);
/* Reads all the samples into the profile, once, and notes all that is missing. */
void reading_load(struct reading *reading, const struct sample_filter *filter);

/* After loading: makes time on a CPU and time waiting one event, and returns its number. */
struct error *reading_join_wall_time(struct reading *reading, u32 *event) MUST_CHECK;
/* After loading. NULL if the profile has no stacks. */
const struct call_tree *reading_build_tree(struct reading *reading, bool by_line);

/* Loads the profile and prints its summary. */
void reading_print_summary(struct reading *reading, const struct reading_settings *settings,
                           bool as_json);
