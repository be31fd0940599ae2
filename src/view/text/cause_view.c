#include "view/text/cause_view.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "event/hybrid/parts.h"
#include "view/names.h"
#include "view/text/prose.h"

#define NAME_WIDTH 48
#define MOST_CALLERS 3
#define FEWEST_SAMPLES 50
#define MOST_GROUPS 20
#define WAIT_WORTH_SHOWING 0.05 /* of the wall time */
#define IDLE_PLACES 3
#define SMALL_CAUSE 0.25 /* of the whole */
#define NOTABLY_MORE 1.02
#define NEARLY_ALL 0.85

static struct short_text duration(double ns)
{
    return printable_duration((u64)MIN(ns + 0.5, (double)INT64_MAX));
}

static const char *name_of(const struct symbolizer *symbolizer, u32 frame)
{
    return frame == NO_FRAME ? NULL : symbolizer_function(symbolizer, frame)->name;
}

void frame_put(buffer *line, const struct symbolizer *symbolizer, u32 frame, size_t width)
{
    const struct named_frame *named = &symbolizer->frames.items[frame];
    brief_name_put(line, name_of(symbolizer, frame), width);
    if (!named->file)
        return;
    buffer_text(line, " (");
    printable_put_short(line, path_base(named->file), width);
    buffer_printf(line, ":%u)", named->line);
}

static const char *place_activity(const struct place *place)
{
    static const char *const words[] = {
        [ON_UNKNOWN] = "waiting",
        [ON_CPU] = "waiting for a CPU",
        [ON_LOCK] = "waiting for a lock",
        [ON_THREAD] = "waiting to be woken",
        [ON_CHILD] = "waiting for a child",
        [ON_TIMER] = "waiting for a timer",
        [ON_SOCKET] = "waiting on a socket",
        [ON_PIPE] = "waiting on a pipe",
        [ON_DISK] = "waiting for the disk",
        [ON_DEVICE] = "waiting on a device",
        [ON_EVENT] = "waiting for an event",
        [ON_MEMORY] = "waiting for pages",
    };
    return place->key.kind == WAIT_SLEEP                       ? "sleeping"
           : place->key.kind == WAIT_IO && !place->key.subject ? "waiting for I/O"
                                                               : words[place->key.subject];
}

const char *culprit_activity(const struct culprit *culprit)
{
    return culprit->place                     ? place_activity(culprit->place)
           : culprit->kind == SUSPECT_COMMAND ? "command"
                                              : "running";
}

static bool is_of_go_runtime(const struct summary_view *view, const struct culprit *culprit)
{
    return culprit->place && culprit->frame != NO_FRAME &&
           text_starts(name_of(view->symbolizer, culprit->frame), "runtime.");
}

static void put_command(buffer *line, const struct culprit *culprit)
{
    buffer_u8(line, '\'');
    printable_put_short(line, culprit->brief_command ? culprit->brief_command : "?",
                        2 * NAME_WIDTH);
    buffer_u8(line, '\'');
}

static void put_callers(buffer *line, const struct summary_view *view,
                        const struct culprit *culprit)
{
    for (size_t i = 0; i < MIN(culprit->callers.count, MOST_CALLERS); i++) {
        buffer_text(line, i ? " <- " : ", called from ");
        if (i)
            brief_name_put(line, name_of(view->symbolizer, culprit->callers.items[i]), NAME_WIDTH);
        else
            frame_put(line, view->symbolizer, culprit->callers.items[i], NAME_WIDTH);
    }
}

static void put_culprit(buffer *line, const struct summary_view *view,
                        const struct culprit *culprit)
{
    if (culprit->kind == SUSPECT_COMMAND) {
        put_command(line, culprit);
    } else if (culprit->frame != NO_FRAME) {
        frame_put(line, view->symbolizer, culprit->frame, NAME_WIDTH);
    } else if (culprit->place) {
        printable_put(line, culprit->place->label);
    } else {
        buffer_text(line, view->recording->events.events.items[0].attr.exclude_kernel
                              ? "time that no sample saw, as in the kernel"
                              : "time that no sample saw");
    }
}

static void put_share(buffer *text, const struct summary_view *view, const struct culprit *chief)
{
    const struct cause *cause = &view->summary->cause;
    double percent = MIN(100 * chief->time / cause->whole, 100);
    const char *subject = cause->is_in_callees ? "With all that it calls, it" : "It";
    if (cause->saving < 0) {
        buffer_printf(text, ": %s.", culprit_activity(chief));
        return;
    }
    if (view->summary->inquiry.kind != INQUIRY_OF_PATH)
        buffer_printf(text, ". %s has %.0f%% of the busy threads' wall time",
                      cause->victims.count ? "With those that wait for it, it" : subject, percent);
    else
        buffer_printf(text, ". %s takes %s, %.0f%% of the wall time", subject,
                      duration(chief->time).text, percent);
    if (chief->place)
        buffer_printf(text, ", and spends that %s%s", culprit_activity(chief),
                      chief->place->key.kind == WAIT_IO &&
                              chief->time > NOTABLY_MORE * (double)chief->place->time &&
                              view->summary->inquiry.kind == INQUIRY_OF_PATH
                          ? ", or in the kernel for that"
                          : "");
    buffer_u8(text, '.');
}

static void put_saving(buffer *text, const struct summary_view *view)
{
    const struct cause *cause = &view->summary->cause;
    double percent = 100 * ns_to_seconds((u64)cause->saving) / view->summary->evidence.wall;
    double time = cause->rows.items[0].time;
    if (view->summary->inquiry.kind != INQUIRY_OF_PATH)
        buffer_printf(text, " Without it the same work could take up to %.0f%% less time.",
                      percent);
    else if (cause->saving > NEARLY_ALL * time)
        buffer_printf(text, " Removing it would save at most %s.", duration(cause->saving).text);
    else
        buffer_printf(text,
                      " Removing it would save about %s, as the work that ran beside it would "
                      "then be waited for; and at most %s.",
                      duration(cause->saving).text, duration(time).text);
}

static void put_many_runs(buffer *text, const struct cause *cause)
{
    const struct culprit *longest = cause->rows.items;
    AUTO_FREE char *program =
        xstrndup(longest->brief_command, strcspn(longest->brief_command, " "));
    buffer_printf(text, " The cause is %u runs of ", cause->runs);
    printable_put_short(text, program, NAME_WIDTH);
    buffer_printf(text,
                  ": they take %s, %.0f%% of the wall time, and removing them would save at most "
                  "that. The longest, at %s, is ",
                  duration(cause->runs_time).text, MIN(100 * cause->runs_time / cause->whole, 100),
                  duration(longest->time).text);
    put_command(text, longest);
    buffer_u8(text, '.');
}

static void put_cause(buffer *text, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    const struct cause *cause = &summary->cause;
    const struct culprit *chief = cause->rows.items;
    const char *leaf = name_of(view->symbolizer, chief->leaf);
    bool is_held = cause->lock && chief->place != cause->lock;
    buffer_text(text, cause->saving < 0                  ? " The longest wait is in "
                      : summary->bound >= BOUND_RUNQUEUE ? " The work that needs it is mainly in "
                      : chief->time < SMALL_CAUSE * cause->whole
                          ? " The largest part of the time goes to "
                      : cause->lock && !is_held ? " Who held it is unknown. The wait is in "
                                                : " The cause is ");
    put_culprit(text, view, chief);
    put_callers(text, view, chief);
    buffer_text(text, cause->has_other_callers ? " and from elsewhere" : "");
    if (chief->kind == SUSPECT_WORK && leaf && leaf != name_of(view->symbolizer, chief->frame) &&
        (chief->has_helper ||
         function_is_library(symbolizer_function(view->symbolizer, chief->leaf)))) {
        buffer_text(text, chief->has_helper ? ", working in " : ", often in ");
        brief_name_put(text, leaf, NAME_WIDTH);
    }
    if (chief->kind != SUSPECT_COMMAND && cause->is_in_child) {
        buffer_text(text, ", in ");
        put_command(text, chief);
    }
    put_share(text, view, chief);
    if (cause->saving >= 0 && summary->bound < BOUND_RUNQUEUE && !is_of_go_runtime(view, chief))
        put_saving(text, view);
}

static void put_lock(buffer *text, const struct summary_view *view)
{
    const struct cause *cause = &view->summary->cause;
    const struct place *lock = cause->lock;
    if (lock->key.kind == WAIT_OWN_LOCK) {
        buffer_text(text, " They wait in ");
        frame_put(text, view->symbolizer, lock->site, NAME_WIDTH);
        buffer_text(text, text_equal(name_of(view->symbolizer, lock->site), "ProcSleep")
                              ? ", for locks on rows or tables."
                              : ".");
    } else if (cause->lock_name) {
        buffer_printf(text, " The %s is ", wait_kind_name(lock->key.kind));
        printable_put_short(text, cause->lock_name, 2 * NAME_WIDTH);
        buffer_u8(text, '.');
    }
}

/* A recording that lacks its threads' lives shows only where most of the time was. */
static void put_without_causes(buffer *text, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    const struct place *wait = summary->waits.count ? summary->waits.items : NULL;
    if (wait && bound_is_about(summary->bound, wait->key.kind) && wait->site != NO_FRAME) {
        buffer_text(text, " The longest wait is in ");
        frame_put(text, view->symbolizer, wait->site, NAME_WIDTH);
        buffer_u8(text, '.');
    } else if (summary->bound && summary->bound <= BOUND_PAGE_FAULTS && summary->functions.count &&
               !summary->functions.items[0].is_gap && summary->total.samples >= FEWEST_SAMPLES &&
               !event_is_of_one_kind(&view->recording->events.events.items[summary->event])) {
        buffer_text(text, " The hottest function is ");
        brief_name_put(text,
                       view->symbolizer->functions.items[summary->functions.items[0].function].name,
                       NAME_WIDTH);
        buffer_u8(text, '.');
    }
}

char *cause_paragraph(const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    const struct cause *cause = &summary->cause;
    AUTO_FREE char *sentence = bound_sentence(summary->bound, &summary->evidence);
    buffer text = {0};
    buffer_text(&text, sentence);
    if (bound_is_waiting(summary->bound) && evidence_is_idle(&summary->evidence))
        buffer_text(&text, " If it is a server, it is idle: put load on it.");
    if (summary->inquiry.kind == INQUIRY_NONE) {
        put_without_causes(&text, view);
        return buffer_as_text(&text);
    }
    if (cause->lock)
        put_lock(&text, view);
    if (cause->is_found && is_of_go_runtime(view, cause->rows.items) &&
        summary->bound == BOUND_SLEEP)
        buffer_text(&text,
                    " Go's runtime waits for a timer, as every goroutine sleeps or waits for "
                    "one that does. Go's mutex and block profiles say which.");
    else if (cause->runs)
        put_many_runs(&text, cause);
    else if (cause->is_found)
        put_cause(&text, view);
    if (cause->is_found && cause->is_inferred)
        buffer_text(&text, " Who woke whom was inferred.");
    if (!cause->is_found && cause->rows.count && cause->rows.items[0].kind == SUSPECT_UNSAMPLED)
        buffer_text(&text, " No sample saw most of that time, so the code cannot be named.");
    const struct place *timer = summary->inquiry.timer == NO_PLACE
                                    ? NULL
                                    : inquiry_place(&summary->inquiry, summary->inquiry.timer);
    if (timer && timer->site != NO_FRAME) {
        buffer_text(&text, " The run itself lasts as long as a sleep in ");
        frame_put(&text, view->symbolizer, timer->site, NAME_WIDTH);
        buffer_u8(&text, '.');
    }
    return buffer_as_text(&text);
}

static void print_victims(struct out *out, const struct summary_view *view)
{
    const struct cause *cause = &view->summary->cause;
    if (cause->victims.count)
        prose_print_heading(out, view->has_colour, "Waiting for it, summed over threads");
    vec_each (victim, &cause->victims) {
        const struct place *place = victim->place;
        buffer_printf(&out->text, " %8s  ", duration(victim->time).text);
        if (place->site == NO_FRAME)
            printable_put(&out->text, place->label);
        else
            frame_put(&out->text, view->symbolizer, place->site, view->width / 3);
        const char *what =
            place->key.kind == WAIT_IO ? wait_subject_name(place->key.subject) : NULL;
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
        put_culprit(&out->text, view, row);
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
        if (!place->idle_threads || place->site == NO_FRAME || shown == IDLE_PLACES)
            continue;
        buffer_text(&text, shown++ ? ", " : ", in ");
        brief_name_put(&text, name_of(view->symbolizer, place->site), NAME_WIDTH);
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
        buffer_printf(&out->text, " %8s  %-9s ", duration((double)place->time).text,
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

static void put_frame_json(struct json *json, const struct symbolizer *symbolizer, u32 frame)
{
    const struct named_frame *named = frame == NO_FRAME ? NULL : &symbolizer->frames.items[frame];
    json_string(json, "symbol", name_of(symbolizer, frame));
    json_string(json, "file", named ? named->file : NULL);
    if (named && named->file)
        json_integer(json, "line", named->line);
    else
        json_string(json, "line", NULL);
}

static void put_culprit_json(struct json *json, const struct summary_view *view,
                             const struct culprit *culprit)
{
    static const char *const kinds[] = {NULL, "work", "wait", "command", "not sampled"};
    json_string(json, "kind", kinds[culprit->kind]);
    put_frame_json(json, view->symbolizer, culprit->frame);
    json_open(json, "callers", '[');
    vec_each (caller, &culprit->callers)
        json_string(json, NULL, name_of(view->symbolizer, *caller));
    json_close(json, ']');
    json_string(json, "cmdline", culprit->command);
    json_string(json, "on", culprit->place ? wait_subject_name(culprit->place->key.subject) : NULL);
    json_number(json, "seconds", culprit->time / SECOND, 6);
    json_number(json, "percent", 100 * culprit->time / view->summary->cause.whole, 4);
}

static void put_place_json(struct json *json, const struct summary_view *view,
                           const struct place *place, double time)
{
    json_open(json, NULL, '{');
    json_number(json, "seconds", time / SECOND, 6);
    json_string(json, "kind", wait_kind_name(place->key.kind));
    json_string(json, "state", place->label);
    put_frame_json(json, view->symbolizer, place->site);
    json_string(json, "on", wait_subject_name(place->key.subject));
    json_integer(json, "threads", place->threads);
    json_bool(json, "idle", place->is_idle && view->summary->inquiry.kind == INQUIRY_OF_SERVER);
    json_close(json, '}');
}

static void put_waits_json(struct json *json, const struct summary_view *view)
{
    json_open(json, "waits", '[');
    for (size_t i = 0; i < MIN(view->summary->waits.count, SUMMARY_FUNCTIONS); i++) {
        const struct place *place = &view->summary->waits.items[i];
        json_open(json, NULL, '{');
        json_number(json, "seconds", ns_to_seconds(place->time), 6);
        json_string(json, "kind", wait_kind_name(place->key.kind));
        json_string(json, "state", place->label);
        json_string(json, "symbol", name_of(view->symbolizer, place->site));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_quota_json(struct json *json, const struct evidence *evidence)
{
    json_string(json, "kind", "quota");
    json_number(json, "cpus", evidence->quota, 6);
    json_number(json, "seconds", evidence_held_back(evidence), 6);
    json_number(json, "percent", 100 * evidence_held_back(evidence) / evidence->wall, 4);
    json_number(json, "saving_seconds", evidence_held_back(evidence), 6);
}

static void put_cause_json(struct json *json, const struct summary_view *view)
{
    const struct cause *cause = &view->summary->cause;
    put_culprit_json(json, view, cause->rows.items);
    if (cause->saving >= 0)
        json_number(json, "saving_seconds", cause->saving / SECOND, 6);
    else
        json_string(json, "saving_seconds", NULL);
    json_string(json, "lock", cause->lock_name);
    json_integer(json, "runs", MAX(cause->runs, 1));
    json_bool(json, "inferred", cause->is_inferred);
    json_open(json, "victims", '[');
    vec_each (victim, &cause->victims)
        put_place_json(json, view, victim->place, victim->time);
    json_close(json, ']');
}

void cause_print_json(struct json *json, const struct summary_view *view)
{
    const struct summary *summary = view->summary;
    if (summary->bound != BOUND_QUOTA && !summary->cause.is_found) {
        json_string(json, "cause", NULL);
    } else {
        json_open(json, "cause", '{');
        if (summary->bound == BOUND_QUOTA)
            put_quota_json(json, &summary->evidence);
        else
            put_cause_json(json, view);
        json_close(json, '}');
    }
    json_bool(json, "has_critical_path", summary->inquiry.kind == INQUIRY_OF_PATH);
    json_open(json, "causes", '[');
    vec_each (row, &summary->cause.rows) {
        json_open(json, NULL, '{');
        put_culprit_json(json, view, row);
        json_close(json, '}');
    }
    json_close(json, ']');
    put_waits_json(json, view);
    json_open(json, "wait_groups", '[');
    for (size_t i = 0; i < MIN(summary->waits.count, MOST_GROUPS); i++)
        put_place_json(json, view, &summary->waits.items[i], (double)summary->waits.items[i].time);
    json_close(json, ']');
    json_integer(json, "idle_threads", summary->inquiry.places.idle_threads);
}
