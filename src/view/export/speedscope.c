/* speedscope's own format: a profile for each thread, with its samples in order. */
#include "view/export/export.h"
#include "view/export/timed_samples.h"

struct writing {
    struct json json;
    const struct selection *selection;
    struct name_tree stacks;
    u32_vec leaves;
    timed_samples samples;
};

/* A run of samples with one stack becomes one. */
static void put_samples(struct writing *writing, size_t first, size_t end, u64_vec *weights)
{
    u32_vec path = {0};
    u32 last = NOT_SELECTED;
    json_open(&writing->json, "samples", '[');
    for (size_t i = first; i < end; i++) {
        const struct timed_sample *sample = &writing->samples.items[i];
        u32 node = writing->leaves.items[sample->entry];
        if (node != last || !weights->count) {
            name_tree_path(&writing->stacks, last = node, &path);
            json_open(&writing->json, NULL, '[');
            vec_each (name, &path)
                json_integer(&writing->json, NULL, *name);
            json_close(&writing->json, ']');
            vec_push(weights, 0);
        }
        *vec_last(weights) +=
            selection_weight(writing->selection, (struct weight){sample->period, 1});
    }
    json_close(&writing->json, ']');
    vec_deinit(&path);
}

static void put_thread(struct writing *writing, size_t first, size_t end)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "none", [UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes"};
    const struct context *who =
        selection_context(writing->selection, writing->samples.items[end - 1].entry);
    enum weight_unit unit = selection_unit(writing->selection, writing->selection->event);
    /* The format has no unit for a count, so the name says what is counted. */
    AUTO_FREE char *name =
        xasprintf(unit == UNIT_COUNT ? "%s %d (%s)" : "%s %d", who->key.comm, who->key.tid,
                  selection_counted(writing->selection, writing->selection->event));
    struct json *json = &writing->json;
    u64_vec weights = {0};
    u64 total = 0;
    json_open(json, NULL, '{');
    json_string(json, "type", "sampled");
    json_string(json, "name", name);
    json_string(json, "unit", units[unit]);
    put_samples(writing, first, end, &weights);
    json_open(json, "weights", '[');
    vec_each (weight, &weights) {
        json_integer(json, NULL, *weight);
        total += *weight;
    }
    json_close(json, ']');
    json_integer(json, "startValue", 0);
    json_integer(json, "endValue", total);
    json_close(json, '}');
    vec_deinit(&weights);
}

static void put_frames(struct json *json, const struct name_tree *stacks)
{
    json_open(json, "shared", '{');
    json_open(json, "frames", '[');
    vec_each (name, &stacks->names) {
        json_open(json, NULL, '{');
        json_string(json, "name", name->key.text);
        json_string(json, "file", name->key.path ? name->key.path : name->key.dso);
        if (name->key.path && name->first_line)
            json_integer(json, "line", name->first_line);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void export_speedscope(struct out *out, const struct export *export)
{
    struct writing writing = {.selection = &export->selection};
    struct json *json = &writing.json;
    size_t busiest = 0, most = 0;
    json_init(json, out, JSON_ROW_A_LINE);
    name_tree_init(&writing.stacks, NAMING_BY_TEXT_AND_FILE);
    name_tree_add(&writing.stacks, writing.selection, false, &writing.leaves);
    timed_samples_list(writing.selection, &writing.leaves, &writing.samples);
    json_open(json, NULL, '{');
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "name", export->title);
    json_string(json, "exporter", "ferv " FERV_VERSION);
    put_frames(json, &writing.stacks);
    json_open(json, "profiles", '[');
    for (size_t first = 0, end, number = 0; first < writing.samples.count; first = end, number++) {
        put_thread(&writing, first,
                   end = timed_samples_thread_end(writing.selection, &writing.samples, first));
        busiest = end - first > most ? number : busiest;
        most = MAX(most, end - first);
    }
    json_close(json, ']');
    json_integer(json, "activeProfileIndex", busiest);
    json_close(json, '}');
    name_tree_deinit(&writing.stacks);
    vec_deinit(&writing.leaves);
    vec_deinit(&writing.samples);
}
