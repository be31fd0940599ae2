/* A still flame graph, with no script, so that it shows wherever an image can. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/printable.h"
#include "view/export/export.h"
#include "view/names.h"

#define WIDTH 1200
#define MARGIN 10
#define TOP 36
#define ROW 17
#define LETTER 7.25
#define NARROWEST 0.2

struct box {
    double x, width, filled; /* by the children that have been placed */
    u32 depth;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct name_tree *stacks = context;
    const struct name_node *a = &stacks->nodes.items[*(const u32 *)left],
                           *b = &stacks->nodes.items[*(const u32 *)right];
    return a->key.parent != b->key.parent ? COMPARE(a->key.parent, b->key.parent)
                                          : strcmp(stacks->names.items[a->key.name].key.text,
                                                   stacks->names.items[b->key.name].key.text);
}

/* Lists the nodes that are wide enough to see, and returns the greatest depth. */
static u32 lay_out(const struct name_tree *stacks, const u64 *totals, struct box *boxes,
                   u32_vec *shown)
{
    u32 deepest = 0;
    boxes[0] = (struct box){.x = MARGIN, .width = WIDTH - 2 * MARGIN};
    for (u32 node = 1; node < stacks->nodes.count; node++)
        if ((boxes[node].width = boxes[0].width * percent_of(totals[node], totals[0]) / 100) >=
            NARROWEST)
            vec_push(shown, node);
    if (shown->count)
        qsort_r(shown->items, shown->count, sizeof(u32), compare_nodes, (void *)stacks);
    vec_each (node, shown) {
        struct box *box = &boxes[*node], *parent = &boxes[stacks->nodes.items[*node].key.parent];
        box->x = parent->x + parent->filled;
        box->depth = parent->depth + 1;
        parent->filled += box->width;
        deepest = MAX(deepest, box->depth);
    }
    return deepest;
}

static u32 colour_of(const struct stack_name *name)
{
    static const u32 colours[] = {
        [NAME_OF_USER] = 0xf09a48, [NAME_OF_KERNEL] = 0x8fbf7a, [NAME_OF_INLINED] = 0xf4c070,
        [NAME_OF_WAIT] = 0x86aee0, [NAME_OF_THREAD] = 0xc8c8c8, [NAME_OF_GAP] = 0xc8c8c8};
    return colours[name->key.kind] +
           (name->key.kind > NAME_OF_WAIT
                ? 0
                : (u32)(hash_bytes(name->key.text, strlen(name->key.text)) % 32) * 0x101);
}

static void put_amount(buffer *text, const struct selection *selection, u64 weight)
{
    enum weight_unit unit = selection_unit(selection, selection->event);
    buffer_printf(text, "%s ", printable_count(weight).text);
    markup_put(text, unit == UNIT_TIME    ? "ns"
                     : unit == UNIT_BYTES ? "bytes"
                                          : selection_counted(selection, selection->event));
}

static void print_box(struct out *out, const struct stack_name *name, const struct box *box, u32 y,
                      const struct selection *selection, u64 weight, u64 all)
{
    AUTO_BUFFER label = {0};
    size_t room = (size_t)(MAX(box->width - 6, 0) / LETTER);
    buffer_text(&out->text, "<g><title>");
    markup_put(&out->text, name->key.text);
    buffer_text(&out->text, " (");
    put_amount(&out->text, selection, weight);
    buffer_printf(&out->text,
                  ", %.2f%%)</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" "
                  "rx=\"2\" fill=\"#%06x\"/>",
                  percent_of(weight, all), box->x, y, box->width - MIN(0.5, box->width / 4),
                  ROW - 1, colour_of(name));
    if (room >= 4) {
        if (brief_name_put(&label, name->key.text, room) > room) {
            label.count = 0;
            printable_put_window(&label, name->key.text, 0, room - 1);
            buffer_text(&label, "…");
        }
        buffer_printf(&out->text, "<text x=\"%.2f\" y=\"%u\">", box->x + 3, y + ROW - 5);
        markup_put(&out->text, buffer_as_text(&label));
        buffer_text(&out->text, "</text>");
    }
    out_line(out, "</g>");
}

void export_svg(struct out *out, const struct export *export)
{
    const struct selection *selection = &export->selection;
    struct name_tree stacks;
    u32_vec leaves = {0}, shown = {0};
    name_tree_init(&stacks, NAMING_BY_TEXT_AND_FILE);
    name_tree_add(&stacks, selection, true, &leaves);
    AUTO_FREE u64 *totals = name_tree_weigh(&stacks, selection, &leaves);
    AUTO_FREE struct box *boxes = xzalloc(stacks.nodes.count, sizeof(*boxes));
    for (size_t node = stacks.nodes.count; node-- > 1;)
        totals[stacks.nodes.items[node].key.parent] += totals[node];
    u32 deepest = lay_out(&stacks, totals, boxes, &shown), height = TOP + deepest * ROW + MARGIN;
    out_line(out,
             "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 "
             "%d %u\" font-family=\"monospace\" font-size=\"12\">",
             WIDTH, height, WIDTH, height);
    /* Without a first title, Chromium seeks one anew for each box, which can take a minute. */
    out_line(out, "<title>Flame graph</title>");
    buffer_printf(&out->text,
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/><text x=\"%d\" y=\"22\" "
                  "font-size=\"15\">",
                  MARGIN);
    markup_put(&out->text, selection->events->events.items[selection->event].name);
    buffer_text(&out->text, " of ");
    markup_put(&out->text, export->title);
    out_line(out, "</text>");
    vec_each (node, &shown)
        print_box(out, &stacks.names.items[stacks.nodes.items[*node].key.name], &boxes[*node],
                  TOP + (deepest - boxes[*node].depth) * ROW, selection, totals[*node], totals[0]);
    out_line(out, "</svg>");
    vec_deinit(&leaves);
    vec_deinit(&shown);
    name_tree_deinit(&stacks);
}
