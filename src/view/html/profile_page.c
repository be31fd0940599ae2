/* The page of one recording: its summary, and the code of its hottest functions. */
#include "view/causes/words.h"
#include "view/export/export.h"
#include "view/html/page.h"
#include "view/listing/listing.h"
#include "view/names.h"
#include "view/text/header_view.h"

#define HOT_FUNCTIONS 12
#define HOT_IN_OTHER_EVENTS 4
/* Of a longer listing, only the rows near a cost are kept. */
#define WHOLE_ROWS 400
#define ROWS_AROUND 6
#define MOST_ROWS 1500
#define MOST_MARKS 2000 /* of one kind */

static bool is_near_cost(const struct listing *listing, size_t row)
{
    for (size_t i = row - MIN(row, ROWS_AROUND);
         i < MIN(row + ROWS_AROUND + 1, listing->rows.count); i++)
        if (listing_heat(listing, i) >= 0.2)
            return true;
    return listing->rows.count <= WHOLE_ROWS;
}

/* Each row is its kind, its text, and its share for each event; or null, for rows left out. */
static void put_listing(struct json *json, const char *key, const struct export *export,
                        const struct annotation *annotation, bool only_lines)
{
    struct listing_style style = {.shows_source = export->shows_source, .only_lines = only_lines};
    struct listing listing;
    bool was_shown = true;
    listing_init(&listing, annotation, &style, &export->annotator->sources);
    json_open(json, key, '[');
    for (size_t i = 0, shown = 0; i < listing.rows.count; i++) {
        bool is_shown = is_near_cost(&listing, i) && shown++ < MOST_ROWS;
        if (was_shown && !is_shown)
            json_string(json, NULL, NULL);
        if (!(was_shown = is_shown))
            continue;
        json_open(json, NULL, '[');
        json_integer(json, NULL, listing.rows.items[i].kind);
        json_string(json, NULL, listing.rows.items[i].text);
        for (size_t column = 0;
             listing.rows.items[i].has_cost && column < annotation->columns.count; column++)
            if (annotation_local(annotation, column).samples)
                json_number(json, NULL, listing_percent(&listing, i, column), 2);
        json_close(json, ']');
    }
    json_close(json, ']');
    if (!only_lines || annotation->is_script)
        json_strings(json, "problems", &listing.problems);
    listing_deinit(&listing);
}

static void put_columns(struct json *json, const struct export *export,
                        const struct annotation *annotation)
{
    json_open(json, "events", '[');
    for (size_t i = 0; i < annotation->columns.count; i++) {
        const struct event_column *column = &annotation->columns.items[i];
        const char *event = export->selection.events->events.items[column->event].name;
        AUTO_FREE char *heading = xasprintf("%s%s", event, column->is_total ? ", with calls" : "");
        if (annotation_local(annotation, i).samples)
            json_string(json, NULL, heading);
    }
    json_close(json, ']');
}

static void put_code(struct json *json, const struct export *export, const struct site *site)
{
    const struct function *function =
        &export->selection.symbolizer->functions.items[site->function];
    struct annotation annotation;
    json_open(json, NULL, '{');
    json_string(json, "name", function->name);
    json_string(json, "dso", function->key.dso);
    struct error *error = annotation_init(&annotation, export->annotator, site);
    json_string(json, "note", error ? error->message : annotation.skid_note);
    if (!error)
        put_columns(json, export, &annotation);
    if (annotation.is_script)
        json_string(json, "path", site->module->path);
    else if (!error)
        put_listing(json, "assembly", export, &annotation, false);
    if (annotation.is_script || (!error && export->shows_source && annotation.frames.count))
        put_listing(json, "source", export, &annotation, true);
    json_close(json, '}');
    error_destroy(error);
    annotation_deinit(&annotation);
}

static void put_hot_code(struct json *json, const struct export *export)
{
    const struct selection *selection = &export->selection;
    i32_vec done = {0};
    json_open(json, "code", '[');
    for (u32 event = 0; event < selection->events->events.count; event++) {
        site_list sites = {0};
        if (selection->event == ALL_EVENTS || selection->event == event)
            sites_hottest(&(struct site_search){selection->profile, selection->symbolizer,
                                                selection->filter, event},
                          done.count ? HOT_IN_OTHER_EVENTS : HOT_FUNCTIONS, &sites);
        vec_each (site, &sites) {
            if (i32_vec_contains(&done, (i32)site->function) ||
                site->module->key.kind == MODULE_KERNEL_PROGRAM || done.count >= 2 * HOT_FUNCTIONS)
                continue;
            vec_push(&done, (i32)site->function);
            put_code(json, export, site);
        }
        vec_deinit(&sites);
    }
    json_close(json, ']');
    vec_deinit(&done);
}

static int compare_lengths(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return COMPARE(b->end - b->start, a->end - a->start);
}

/* Each is a lane, a start and a length. Of too many, the longest. */
static void put_marks_of(struct json *json, const char *name, const span_list *spans,
                         const struct history *history, const struct timeline *timeline)
{
    if (!spans->count)
        return;
    AUTO_FREE struct span *longest = xclone(spans->items, spans->count * sizeof(*longest));
    qsort(longest, spans->count, sizeof(*longest), compare_lengths);
    json_open(json, NULL, '{');
    json_string(json, "name", name);
    json_integer(json, "count", spans->count);
    json_open(json, "spans", '[');
    for (const struct span *span = longest; span < longest + MIN(spans->count, MOST_MARKS);
         span++) {
        const struct thread_lane *lane =
            span->life == NO_LIFE
                ? NULL
                : table_find(&timeline->thread_lanes, history->lives.items[span->life].key);
        if (!lane || span->end < timeline->start || span->start > timeline->start + timeline->span)
            continue;
        json_open(json, NULL, '[');
        json_integer(json, NULL, lane->lane);
        json_signed(json, NULL, (i64)(span->start - timeline->start));
        json_integer(json, NULL, span->end - span->start);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void put_marks(struct json *json, const struct summary *summary,
                      const struct timeline *timeline)
{
    json_open(json, "marks", '[');
    put_marks_of(json, "slow turns", &summary->bursts.slow, summary->inquiry.history, timeline);
    vec_each (function, &summary->calls.functions) {
        AUTO_BUFFER name = {0};
        buffer_text(&name, "slow calls of ");
        brief_name_put(&name, function->name, NAME_WIDTH);
        put_marks_of(json, buffer_as_text(&name), &function->slow, summary->inquiry.history,
                     timeline);
    }
    json_close(json, ']');
}

void export_page(struct out *out, const struct export *export)
{
    struct out text = {.fd = OUT_IN_MEMORY};
    struct json facts;
    json_init(&facts, &text, JSON_ONE_LINE);
    struct timeline timeline;
    timeline_init(&timeline, NAMING_BY_TEXT_AND_FILE);
    timeline_add(&timeline, &export->selection, NULL);
    json_open(&facts, NULL, '{');
    json_open(&facts, "summary", '{');
    summary_put_verdict(&facts, export->summary);
    stack_shares_print_json(&facts, export->summary->tally);
    json_strings(&facts, "warnings", export->summary->caveats);
    json_close(&facts, '}');
    put_hot_code(&facts, export);
    put_marks(&facts, export->summary->summary, &timeline);
    page_write(out, export->title, &facts, &timeline);
    timeline_deinit(&timeline);
}
