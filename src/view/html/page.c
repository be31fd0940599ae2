#include "view/html/page.h"

#include "base/embed.h"
#include "base/text.h"
#include "view/export/export.h"
#include "view/names.h"

/* What the page can draw at once, and what leaves it under 5 MB in base 64. */
#define MOST_NODES 120000
#define MOST_CELLS 700000
#define MOST_PACKED 3200000
#define FEWEST_STEPS 32
#define LONGEST_NAME 400
#define MOST_PLAIN_TEXT 400000
#define MOST_CHANGES 500

EMBED(page_text, "web/page.html");
EMBED(page_style, "web/page.css");
EMBED(model_script, "web/model.js");
EMBED(format_script, "web/format.js");
EMBED(flame_script, "web/flame.js");
EMBED(timeline_script, "web/timeline.js");
EMBED(tables_script, "web/tables.js");
EMBED(main_script, "web/main.js");

/* The modules become one, in the order in which they need each other. */
static void put_script(buffer *page)
{
    const char *const modules[] = {model_script,    format_script, flame_script,
                                   timeline_script, tables_script, main_script};
    array_each (module, modules) {
        AUTO_FREE char *text = xstrdup(*module);
        for (char *rest = text, *line; (line = text_next_line(&rest));)
            if (!text_starts(line, "import "))
                buffer_printf(page, "%s\n",
                              line + (text_starts(line, "export ") ? strlen("export ") : 0));
    }
}

static void put_base64(buffer *page, const buffer *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes->count; at += 3) {
        size_t count = MIN(bytes->count - at, 3);
        u32 group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < count ? bytes->items[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            buffer_u8(page, i <= count ? (u8)digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

static int compare_cells(const void *left, const void *right)
{
    const u32 *a = left, *b = right;
    for (size_t i = 0; i < sizeof(((struct timeline_cell *)0)->key) / sizeof(u32); i++)
        if (a[i] != b[i])
            return COMPARE(a[i], b[i]);
    return 0;
}

/* Numbers in LEB128, a column at a time: see readNumbers() in web/model.js. */
static void pack_numbers(buffer *packed, const struct timeline *timeline)
{
    const struct name_tree *stacks = &timeline->stacks;
    size_t count = timeline->cells.count;
    AUTO_BUFFER bytes = {0};
    AUTO_FREE struct timeline_cell *cells = xzalloc(count + 1, sizeof(*cells));
    for (size_t i = 0; i < count; i++)
        cells[i + 1] = timeline->cells.items[i];
    qsort(cells + 1, count, sizeof(*cells), compare_cells);
    buffer_uleb(&bytes, stacks->nodes.count);
    for (size_t i = 1; i < stacks->nodes.count; i++)
        buffer_uleb(&bytes, i - stacks->nodes.items[i].key.parent);
    for (size_t i = 1; i < stacks->nodes.count; i++)
        buffer_uleb(&bytes, stacks->nodes.items[i].key.name);
    buffer_uleb(&bytes, count);
    for (size_t i = 1; i <= count; i++) {
        bool starts_run = i == 1 || memcmp(&cells[i].key, &cells[i - 1].key,
                                           offsetof(struct timeline_cell, key.node)) != 0;
        const u32 start[] = {0, cells[i].key.event, cells[i].key.lane, cells[i].key.step};
        for (size_t j = 0; starts_run && j < ARRAY_SIZE(start); j++)
            buffer_uleb(&bytes, start[j]);
        buffer_uleb(&bytes, cells[i].key.node - (starts_run ? 0 : cells[i - 1].key.node));
    }
    for (size_t i = 1; i <= count; i++)
        buffer_uleb(&bytes, cells[i].weight);
    gzip_put(packed, &bytes);
}

static void put_names(struct json *json, const struct name_tree *stacks)
{
    AUTO_BUFFER text = {0};
    json_open(json, "names", '[');
    vec_each (name, &stacks->names) {
        text.count = 0;
        brief_name_put(&text, name->key.text, LONGEST_NAME);
        json_open(json, NULL, '[');
        json_string(json, NULL, buffer_as_text(&text));
        json_string(json, NULL, name->key.dso);
        json_integer(json, NULL, name->key.kind);
        if (name->key.path)
            json_string(json, NULL, name->key.path);
        json_close(json, ']');
    }
    json_close(json, ']');
}

/* `json` is a copy, so that the facts can be ended again after more folding. */
static void end_facts(struct json json, const struct timeline *timeline)
{
    static const char *const units[] = {
        [UNIT_COUNT] = "count", [UNIT_TIME] = "time", [UNIT_BYTES] = "bytes"};
    json_integer(&json, "span", timeline->span);
    json_integer(&json, "steps", timeline->steps);
    json_number(&json, "foldedBelow", timeline->folded_below, 8);
    json_open(&json, "events", '[');
    vec_each (event, &timeline->events) {
        json_open(&json, NULL, '{');
        json_string(&json, "name", event->name);
        json_string(&json, "counted", event->counted);
        json_string(&json, "unit", units[event->unit]);
        json_integer(&json, "total", event->total.period);
        json_integer(&json, "samples", event->total.samples);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "lanes", '[');
    vec_each (lane, &timeline->lanes)
        json_string(&json, NULL, *lane);
    json_close(&json, ']');
    put_names(&json, &timeline->stacks);
    json_close(&json, '}');
}

/* Returns false if it can be no coarser. */
static bool coarsen(struct timeline *timeline)
{
    bool has_many_cells = timeline->cells.count > 2 * timeline->stacks.nodes.count;
    if (timeline->stacks.nodes.count <= MOST_NODES && has_many_cells &&
        timeline->steps > FEWEST_STEPS)
        timeline_halve_steps(timeline);
    else if (timeline->folded_below < 1)
        timeline_fold_stacks(timeline);
    else
        return false;
    return true;
}

static void pack(struct json *facts, struct timeline *timeline, buffer *text, buffer *numbers)
{
    size_t start = facts->out->text.count;
    do {
        while ((timeline->stacks.nodes.count > MOST_NODES || timeline->cells.count > MOST_CELLS) &&
               coarsen(timeline))
            continue;
        facts->out->text.count = start;
        text->count = numbers->count = 0;
        end_facts(*facts, timeline);
        gzip_put(text, &facts->out->text);
        pack_numbers(numbers, timeline);
    } while (text->count + numbers->count > MOST_PACKED && coarsen(timeline));
}

static void put_facts(buffer *page, const buffer *plain, const buffer *packed)
{
    if (plain->count > MOST_PLAIN_TEXT) {
        put_base64(page, packed);
        return;
    }
    vec_each (byte, plain) {
        if (*byte == '<')
            buffer_text(page, "\\u003c");
        else
            buffer_u8(page, *byte);
    }
}

void page_write(struct out *out, const char *title, struct json *facts, struct timeline *timeline)
{
    AUTO_BUFFER text = {0}, numbers = {0};
    buffer *page = &out->text;
    const char *at = page_text;
    json_string(facts, "title", title);
    pack(facts, timeline, &text, &numbers);
    for (const char *slot; (slot = strstr(at, "{{")); at = strstr(slot, "}}") + 2) {
        buffer_put(page, at, (size_t)(slot - at));
        if (text_starts(slot, "{{title}}"))
            markup_put(page, title);
        else if (text_starts(slot, "{{style}}"))
            buffer_text(page, page_style);
        else if (text_starts(slot, "{{facts}}"))
            put_facts(page, &facts->out->text, &text);
        else if (text_starts(slot, "{{numbers}}"))
            put_base64(page, &numbers);
        else
            put_script(page);
    }
    buffer_text(page, at);
    buffer_deinit(&facts->out->text);
}

void page_write_difference(struct out *out, const char *title, struct timeline *timeline,
                           const struct difference_view *view, const string_vec *caveats)
{
    struct out text = {.fd = OUT_IN_MEMORY};
    struct json facts;
    json_init(&facts, &text, JSON_ONE_LINE);
    AUTO_FREE char *sentence = difference_headline(view);
    json_open(&facts, NULL, '{');
    json_open(&facts, "summary", '{');
    json_string(&facts, "explanation", sentence);
    json_strings(&facts, "warnings", caveats);
    json_close(&facts, '}');
    json_open(&facts, "difference", '{');
    difference_print_json(&facts, view, MOST_CHANGES);
    json_close(&facts, '}');
    page_write(out, title, &facts, timeline);
}
