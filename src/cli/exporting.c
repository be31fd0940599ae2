#include "cli/exporting.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/browsing.h"
#include "cli/text_file.h"
#include "event/hybrid/parts.h"

const struct export_format *export_format_named(const char *name)
{
    const struct export_format *format = export_formats;
    while (format->name && !text_equal(format->name, name))
        format++;
    return format->name ? format : NULL;
}

/* The other formats hold one event, and wall time is of all cores. */
static struct error *check_split(const struct reading *reading,
                                 const struct export_settings *settings, bool takes_all_events)
{
    bool is_part = false;
    if (settings->event)
        evlist_find_name(&reading->replay.recording.events, settings->event, &is_part);
    if (settings->as_wall_time && (is_part || settings->reading.splits_parts))
        return error_remedy(error_usage("--wall is of all kinds of core"),
                            "'ferv report --wall --sort pmu,symbol' divides it.");
    if (settings->reading.splits_parts && (settings->event || !takes_all_events))
        return error_remedy(error_usage("--no-hybrid-merge is for a page or a push of all events"),
                            "Name one kind of core, as in -e cpu_atom/cycles/.");
    return NULL;
}

static void write_page(struct reading *reading, const struct export_settings *settings,
                       struct export export)
{
    struct annotator annotator;
    reading_init_annotator(reading, &settings->reading, &settings->annotating, &annotator);
    struct summary summary;
    summary_build(&summary, export.recording, &reading->profile, &reading->symbolizer,
                  &settings->reading.filter, &reading->caveats);
    export.summary = &(struct summary_view){.summary = &summary,
                                            .symbolizer = &reading->symbolizer,
                                            .recording = export.recording,
                                            .tally = &reading->replay.tally,
                                            .caveats = &reading->caveats};
    export.annotator = &annotator;
    export.shows_source = settings->annotating.style.shows_source;
    summary.has_verdict &= !settings->as_wall_time && !settings->reading.critical_path &&
                           event_unit(export.recording->events.events.items) != UNIT_BYTES;
    export_page(&reading->out, &export);
    summary_deinit(&summary);
    annotator_deinit(&annotator);
}

static struct error *select_samples(struct reading *reading, const struct export_settings *settings,
                                    bool needs_order, bool takes_all_events,
                                    struct selection *selection)
{
    TRY(check_split(reading, settings, takes_all_events));
    reading->profile.keeps_stacks = reading->symbolizer.lines = true;
    reading->profile.keeps_order = needs_order;
    reading->profile.merges_threads = !needs_order;
    if (settings->format && settings->format->is_page)
        replay_keep_history(&reading->replay, &reading->profile);
    reading_load(reading, &settings->reading.filter);
    *selection = (struct selection){
        &reading->profile,         &reading->symbolizer, &reading->replay.recording.events,
        &settings->reading.filter, ALL_EVENTS,           settings->by_samples};
    if (settings->as_wall_time)
        TRY(reading_join_wall_time(reading, &selection->event));
    else if (settings->event || !takes_all_events)
        TRY(reading_choose_event(reading, settings->event, &selection->event));
    vec_each (entry, &reading->profile.entries)
        if (selection_has(selection, entry))
            return NULL;
    vec_push(&reading->caveats, xstrdup("there are no samples to export."));
    return NULL;
}

struct error *reading_export(struct reading *reading, const struct export_settings *settings,
                             const char *path)
{
    const struct recording *recording = &reading->replay.recording;
    struct export export = {.recording = recording,
                            .insists_on_periods = settings->insists_on_periods,
                            .caveats = &reading->caveats,
                            .title =
                                recording->target ? recording->target : reading->replay.file.name};
    AUTO_CLOSE int file = -1;
    TRY(select_samples(reading, settings, settings->format->needs_order, settings->format->is_page,
                       &export.selection));
    if (path)
        TRY(text_file_open(path, &file));
    reading->out.fd = path ? file : reading->out.fd;
    if (settings->format->is_page)
        write_page(reading, settings, export);
    else
        settings->format->write(&reading->out, &export);
    out_flush(&reading->out);
    return NULL;
}

struct error *reading_pack(struct reading *reading, const struct export_settings *settings,
                           struct packer *packer, struct parcel *parcel)
{
    struct selection selection;
    TRY(select_samples(reading, settings, false, true, &selection));
    TRY(replay_error(&reading->replay));
    packer_pack(packer, &selection, &reading->replay.recording, parcel);
    return NULL;
}
