#include "base/clock.h"
#include "view/causes/cause_view.h"
#include "view/causes/words.h"

#define MOST_GROUPS 20

static void put_culprit_json(struct json *json, const struct summary_view *view,
                             const struct culprit *culprit)
{
    static const char *const kinds[] = {NULL, "work", "wait", "command", "not sampled"};
    json_string(json, "kind", kinds[culprit->kind]);
    frame_put_json(json, view->symbolizer, culprit->frame);
    json_open(json, "callers", '[');
    vec_each (caller, &culprit->callers)
        json_string(json, NULL, frame_name(view->symbolizer, *caller));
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
    frame_put_json(json, view->symbolizer, place->site);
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
        json_string(json, "symbol", frame_name(view->symbolizer, place->site));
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
