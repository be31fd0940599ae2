#include "view/calls/contrast_view.h"

#include "base/clock.h"
#include "view/causes/words.h"
#include "view/names.h"
#include "view/text/prose.h"

#define LIKE_AN_INTERRUPT (200 * MICROSECOND)
#define ENOUGH_TOLD 60 /* percent of the extra time */

static const struct {
    const char *key, *activity, *rest;
} kinds[] = {
    [DEED_OWN_WORK] = {"work", "running", "; the others do not"},
    [DEED_COMMON_WORK] = {"work", "running", "; the others do too, but not for as long"},
    [DEED_WAIT] = {"wait", NULL, ""},
    [DEED_RUNNABLE] = {"runnable", "waiting for a CPU", ", as other threads had taken theirs"},
    [DEED_UNSAMPLED] = {"not sampled", "running where too few samples fell",
                        ": record for longer or raise -F, and use sudo if it may be in the kernel"},
    [DEED_UNCAUGHT] = {"not caught", "in waits too short to catch a stack",
                       ": record for longer, or use sudo"},
    [DEED_ELSEWHERE] = {"goroutine", "parked, on another thread, or in the same code as others",
                        ": ferv follows threads, and Go's own block profile says what goroutines "
                        "wait for"},
};

static void put_doing(buffer *text, const struct culprit *culprit,
                      const struct symbolizer *symbolizer, const char *lock)
{
    if (lock) {
        buffer_text(text, "waiting for the lock ");
        printable_put_short(text, lock, NAME_WIDTH);
    } else {
        buffer_text(text, culprit_activity(culprit));
    }
    if (culprit->frame == NO_FRAME)
        return;
    buffer_text(text, " in ");
    frame_put(text, symbolizer, culprit->frame, NAME_WIDTH);
}

static void put_deed(buffer *text, const struct deed *deed, const struct symbolizer *symbolizer)
{
    if (deed->kind <= DEED_WAIT)
        put_doing(text, &deed->culprit, symbolizer, deed->lock);
    else
        buffer_text(text, kinds[deed->kind].activity);
}

static void put_cause(buffer *text, const struct deed *deed, const struct symbolizer *symbolizer)
{
    buffer_text(text, deed->culprit.place->key.subject == ON_LOCK
                          ? "while its holder was "
                          : "while the thread that ended the wait was ");
    put_doing(text, &deed->cause, symbolizer, NULL);
}

static void put_caller(buffer *text, const struct culprit *culprit,
                       const struct symbolizer *symbolizer)
{
    if (!culprit->callers.count)
        return;
    buffer_text(text, ", called from ");
    frame_put(text, symbolizer, culprit->callers.items[0], NAME_WIDTH);
}

static const char *comment_on(const struct contrast *contrast, const struct deed *deed)
{
    if (deed->kind == DEED_OWN_WORK && deed->other > 0)
        return "; the others seldom do";
    if (deed->kind == DEED_UNSAMPLED && contrast->slow - contrast->other < LIKE_AN_INTERRUPT)
        return ": so little may be only an interrupt";
    return deed->kind <= DEED_COMMON_WORK && !contrast->other_count ? "" : kinds[deed->kind].rest;
}

void contrast_put_chief(buffer *text, const struct contrast *contrast,
                        const struct symbolizer *symbolizer)
{
    const struct deed *chief = contrast->deeds.items;
    buffer_printf(text, "%.0f%% of %s time ", contrast_percent(contrast, chief),
                  contrast->other_count ? "the extra" : "that");
    put_deed(text, chief, symbolizer);
    put_caller(text, &chief->culprit, symbolizer);
    if (chief->culprit.has_helper && chief->culprit.leaf != NO_FRAME) {
        buffer_text(text, ", working in ");
        brief_name_put(text, frame_name(symbolizer, chief->culprit.leaf), NAME_WIDTH);
    }
    buffer_text(text, comment_on(contrast, chief));
    if (chief->cause.kind) {
        buffer_text(text, ", ");
        put_cause(text, chief, symbolizer);
        put_caller(text, &chief->cause, symbolizer);
    }
    double told = contrast_percent(contrast, chief);
    for (const struct deed *deed = chief + 1;
         deed <= vec_last(&contrast->deeds) && told < ENOUGH_TOLD; deed++) {
        buffer_printf(text, deed == chief + 1 ? ". Another %.0f%% was spent " : ", and %.0f%% ",
                      contrast_percent(contrast, deed));
        put_deed(text, deed, symbolizer);
        told += contrast_percent(contrast, deed);
    }
    buffer_u8(text, '.');
}

void contrast_print_table(struct out *out, const struct contrast *contrast,
                          const struct symbolizer *symbolizer, const char *unit, bool has_colour)
{
    AUTO_FREE char *heading = xasprintf("What the slow %ss did that the others did not", unit);
    if (!contrast->deeds.count)
        return;
    prose_print_heading(out, has_colour, heading);
    out_line(out, "  Slow %s  Other %s", unit, unit);
    vec_each (deed, &contrast->deeds) {
        buffer_printf(&out->text, "  %9s  %10s  ", printable_time(deed->slow).text,
                      deed->other >= 1 ? printable_time(deed->other).text : "-");
        put_deed(&out->text, deed, symbolizer);
        out_newline(out);
        if (!deed->cause.kind)
            continue;
        buffer_printf(&out->text, "%27s", "");
        put_cause(&out->text, deed, symbolizer);
        out_newline(out);
    }
}

static void put_culprit_json(struct json *json, const struct culprit *culprit,
                             const struct symbolizer *symbolizer)
{
    frame_put_json(json, symbolizer, culprit->frame);
    json_open(json, "callers", '[');
    vec_each (caller, &culprit->callers)
        json_string(json, NULL, frame_name(symbolizer, *caller));
    json_close(json, ']');
    json_string(json, "on", culprit->place ? wait_subject_name(culprit->place->key.subject) : NULL);
}

static void put_deed_json(struct json *json, const struct contrast *contrast,
                          const struct deed *deed, const struct symbolizer *symbolizer)
{
    json_open(json, NULL, '{');
    json_string(json, "kind", kinds[deed->kind].key);
    put_culprit_json(json, &deed->culprit, symbolizer);
    json_string(json, "helper",
                deed->culprit.has_helper ? frame_name(symbolizer, deed->culprit.leaf) : NULL);
    json_string(json, "lock", deed->lock);
    json_number(json, "slow_ns", deed->slow, 0);
    json_number(json, "other_ns", deed->other, 0);
    json_number(json, "percent", contrast_percent(contrast, deed), 4);
    json_integer(json, "samples", deed->samples);
    if (deed->cause.kind) {
        json_open(json, "cause", '{');
        json_string(json, "kind", deed->cause.place ? "wait" : "work");
        put_culprit_json(json, &deed->cause, symbolizer);
        json_signed(json, "tid", deed->cause.tid);
        json_string(json, "comm", deed->cause.comm);
        json_close(json, '}');
    } else {
        json_string(json, "cause", NULL);
    }
    json_close(json, '}');
}

void contrast_print_json(struct json *json, const struct contrast *contrast,
                         const struct symbolizer *symbolizer)
{
    json_integer(json, "count", contrast->slow_count);
    json_number(json, "mean_ns", contrast->slow, 0);
    json_number(json, "other_mean_ns", contrast->other, 0);
    json_open(json, "causes", '[');
    vec_each (deed, &contrast->deeds)
        put_deed_json(json, contrast, deed, symbolizer);
    json_close(json, ']');
}
