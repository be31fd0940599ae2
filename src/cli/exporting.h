/* What `export`, `run --html` and the agent share. */
#pragma once

#include "cli/annotating.h"
#include "cli/reading.h"
#include "view/export/export.h"
#include "view/push/packer.h"

struct export_settings {
    struct reading_settings reading;
    struct annotating annotating;
    const struct export_format *format;
    const char *event; /* NULL for the first; for the page and Pyroscope, all */
    bool by_samples, insists_on_periods, as_wall_time;
};

#define EXPORT_DEFAULTS                                                                            \
    {                                                                                              \
        .reading = READING_DEFAULTS, .annotating = ANNOTATING_DEFAULTS                             \
    }

const struct export_format *export_format_named(const char *name);
/* Loads the recording, and writes it to `path`, or with NULL to the reading's own output. */
struct error *reading_export(struct reading *reading, const struct export_settings *settings,
                             const char *path) MUST_CHECK;
/* Loads the recording, and adds it to the parcel. `settings->format` is not used. */
struct error *reading_pack(struct reading *reading, const struct export_settings *settings,
                           struct packer *packer, struct parcel *parcel) MUST_CHECK;
