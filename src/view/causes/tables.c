#include "base/clock.h"
#include "view/causes/cause_view.h"
#include "view/causes/words.h"
#include "view/names.h"
#include "view/text/prose.h"

#define WAIT_WORTH_SHOWING 0.05 /* of the wall time */
#define IDLE_PLACES 3

static void print_victims(struct out *out, const struct summary_view *view)
{
    const struct cause *cause = &view->summary->cause;
    if (cause->victims.count)
        prose_print_heading(out, view->has_colour, "Waiting for it, summed over threads");
    vec_each (victim, &cause->victims) {
        const struct place *place = victim->place;
        buffer_printf(&out->text, " %8s  ", time_text(victim->time).text);
        if (place->site == NO_FRAME)
            printable_put(&out->text, place->label);
        else
            frame_put(&out->text, view->symbolizer, place->site, view->width / 3);
        const char *what = place->key.kind == WAIT_IO ? wait_subject_name(place->key.subject)
                           : place->key.kind == WAIT_INTERPRETER_LOCK
                               ? language_facts(place->language)->lock
                               : NULL;
        out_line(out, ": %s, %u thread%s", what ? what : wait_kind_name(place->key.kind),
                 place->threads, place->threads == 1 ? "" : "s");
    }
}

/* Where no cause is known, the waits are still worth a look. */
static bool shows_bare_waits(const struct summary *summary)
{
    return !summary->cause.rows.count && (!summary->bound || summary->bound >= BOUND_IO) &&
           !(summary->has_verdict && evidence_is_brief(&summary->evidence)) &&
           summary->waits.count &&
           ns_to_seconds(summary->waits.items[0].time) >
               WAIT_WORTH_SHOWING * summary->evidence.wall;
}

bool cause_shows_waits(const struct summary_view *view)
{
    return shows_bare_waits(view->summary) ||
           (view->summary->cause.rows.count && bound_is_waiting(view->summary->bound));
}

/* For one busy thread, the table of functions says it all. */
static bool has_rows_to_show(const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    vec_each (row, &summary->cause.rows)
        if (row->kind == SUSPECT_WAIT || row->kind == SUSPECT_COMMAND)
            return true;
    return summary->cause.rows.count && summary->inquiry.kind == INQUIRY_OF_PATH &&
           summary->evidence.is_partly_off_path;
}

static void print_rows(struct out *out, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    prose_print_heading(out, view->has_colour,
                        summary->inquiry.kind == INQUIRY_OF_PATH ? "What the end waited for"
                        : summary->cause.saving < 0
                            ? "Longest waits, of all threads' time"
                            : "The busy threads' time, each wait charged to its cause");
    vec_each (row, &summary->cause.rows) {
        buffer_printf(&out->text, " %5.1f%%  ", 100 * row->time / summary->cause.whole);
        culprit_put(&out->text, view, row);
        if (row->place && row->place->key.subject == ON_LOCK && summary->cause.saving >= 0)
            buffer_text(&out->text, ": a lock is handed over, or its holder is unknown");
        else if (row->kind != SUSPECT_COMMAND && row->kind != SUSPECT_UNSAMPLED)
            buffer_printf(&out->text, ": %s", culprit_activity(row));
        out_newline(out);
    }
}

static void print_idle(struct out *out, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    u32 count = summary->inquiry.places.idle_threads, shown = 0;
    AUTO_BUFFER text = {0};
    if (!count || summary->inquiry.kind != INQUIRY_OF_SERVER ||
        evidence_is_idle(&summary->evidence))
        return;
    buffer_printf(&text, "%u idle thread%s set aside", count, count == 1 ? " is" : "s are");
    vec_each (place, &summary->waits) {
        if (!place->idle_threads || place->site == NO_FRAME || shown == IDLE_PLACES ||
            function_is_of_interpreter(symbolizer_function(view->symbolizer, place->site)))
            continue;
        buffer_text(&text, shown++ ? ", " : ", in ");
        brief_name_put(&text, frame_name(view->symbolizer, place->site), NAME_WIDTH);
    }
    buffer_u8(&text, '.');
    prose_print(out, buffer_as_text(&text), 2, 4, view->width);
}

static void print_bare_waits(struct out *out, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    for (size_t i = 0; i < MIN(summary->waits.count, SUMMARY_WAITS); i++) {
        const struct place *place = &summary->waits.items[i];
        if (ns_to_seconds(place->time) <= WAIT_WORTH_SHOWING * summary->evidence.wall)
            break;
        if (!i)
            prose_print_heading(out, view->has_colour, "Longest waits, summed over threads");
        buffer_printf(&out->text, " %8s  %-9s ", time_text((double)place->time).text,
                      wait_kind_name(place->key.kind));
        printable_put(&out->text, place->label);
        if (place->site != NO_FRAME) {
            buffer_text(&out->text, " <- ");
            frame_put(&out->text, view->symbolizer, place->site, view->width / 4);
        }
        out_newline(out);
    }
}

void cause_print_tables(struct out *out, const struct summary_view *view)
{
    print_idle(out, view);
    print_victims(out, view);
    if (has_rows_to_show(view))
        print_rows(out, view);
    else if (shows_bare_waits(view->summary))
        print_bare_waits(out, view);
}
