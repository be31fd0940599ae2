/* A profile in the formats of other tools. Each is one file, and one row of `export_formats`. */
#pragma once

#include "analysis/code/annotation.h"
#include "analysis/stacks/name_tree.h"
#include "base/out.h"
#include "formats/recording.h"
#include "view/text/summary_view.h"

struct export
{
    struct selection selection;
    const struct recording *recording;
    const char *title;
    bool insists_on_periods; /* also where the format has no unit for them */
    string_vec *caveats;
    /* For the page alone. */
    const struct summary_view *summary;
    struct annotator *annotator;
    bool shows_source;
};

struct export_format {
    const char *name;
    const char *endings[3];
    void (*write)(struct out *out, const struct export *export);
    bool needs_order; /* of the samples, and their threads */
    bool is_binary, is_page;
};

/* The first is the default. Ends with one that has no name. */
extern const struct export_format export_formats[];

void export_folded(struct out *out, const struct export *export);
void export_svg(struct out *out, const struct export *export);
void export_pprof(struct out *out, const struct export *export);
void export_speedscope(struct out *out, const struct export *export);
void export_firefox(struct out *out, const struct export *export);
void export_page(struct out *out, const struct export *export);

/* As text for HTML and XML. */
void markup_put(buffer *line, const char *text);
void gzip_put(buffer *packed, const buffer *bytes);
