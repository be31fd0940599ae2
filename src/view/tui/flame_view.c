#include "view/tui/flame_view.h"

#include "analysis/stacks/tree_walk.h"
#include "base/printable.h"
#include "view/names.h"
#include "view/tui/scripts_view.h"

#define FIRST_ROW 2

struct box {
    u32 function; /* TREE_NONE for the box of all */
    size_t parent, depth;
    double left, right; /* in columns */
    struct weight weight;
};

struct flame_view {
    struct view base;
    struct thread_zoom thread;
    VEC(struct box) boxes; /* a row at a time, each from the left */
    size_t selected, columns;
    u32_vec zoom, selection; /* paths of functions from the top, which outlast the boxes */
    struct scroller rows;
    char *search;
    struct weight matched;
};

static const struct function *function_at(const struct browser *browser, u32 function)
{
    return &browser->tree.symbolizer->functions.items[function];
}

static bool matches(const struct flame_view *view, const struct browser *browser, u32 function)
{
    return view->search && function != TREE_NONE &&
           strcasestr(function_at(browser, function)->name, view->search);
}

static void gather_roots(const struct flame_view *view, const struct browser *browser,
                         const struct tree_walk *walk, struct tree_branch *all)
{
    const struct annotator *annotator = browser->input->annotator;
    tree_each_root (root, &browser->tree) {
        const struct context *context =
            &annotator->profile->contexts.items[browser->tree.nodes.items[root].frame];
        if (context->key.event == browser->event && zoom_keeps(view->thread, context) &&
            filter_accepts_context(annotator->filter, context))
            tree_branch_add(all, tree_walk_subtree(walk, root));
    }
}

static void weigh_matches(struct flame_view *view, const struct browser *browser,
                          const struct tree_branch *all)
{
    const struct call_tree *tree = &browser->tree;
    AUTO_FREE bool *is_match = xzalloc(tree->symbolizer->functions.count + 1, sizeof(bool));
    for (u32 function = 0; function < tree->symbolizer->functions.count; function++)
        is_match[function] = matches(view, browser, function);
    view->matched = (struct weight){0};
    vec_each (root, &all->cursors) {
        for (u32 node = root->node + 1; node < tree->nodes.items[root->node].end;) {
            bool counts = is_match[tree->nodes.items[node].function];
            if (counts)
                weight_add(&view->matched, tree_total(tree, node));
            node = counts ? tree->nodes.items[node].end : node + 1;
        }
    }
}

/* `branches` has one for each box. Those on the way to a zoom take the whole width. */
static void add_children(struct flame_view *view, struct tree_walk *walk, tree_branches *branches,
                         size_t index)
{
    struct box parent = view->boxes.items[index];
    tree_branches children = {0};
    double left = parent.left;
    tree_walk_divide(walk, &branches->items[index], &children);
    vec_deinit(&branches->items[index].cursors);
    vec_each (child, &children) {
        double share = parent.depth < view->zoom.count
                           ? child->function == view->zoom.items[parent.depth]
                           : percent_of(child->weight.period, parent.weight.period) / 100;
        struct box box = {child->function,
                          index,
                          parent.depth + 1,
                          left,
                          left + share * (parent.right - parent.left),
                          child->weight};
        if (box.right - box.left < 1)
            continue;
        if (box.depth <= view->selection.count && index == view->selected &&
            view->selection.items[parent.depth] == box.function)
            view->selected = view->boxes.count;
        vec_push(&view->boxes, box);
        vec_push(branches, *child);
        child->cursors.items = NULL;
        left = box.right;
    }
    tree_branches_deinit(&children);
}

static void reload(struct view *base, struct browser *browser)
{
    struct flame_view *view = (struct flame_view *)base;
    struct tree_walk walk;
    tree_walk_init(&walk, &browser->tree, WALK_DOWN);
    struct tree_branch all = {0};
    tree_branches branches = {0};
    gather_roots(view, browser, &walk, &all);
    if (view->search)
        weigh_matches(view, browser, &all);
    view->columns = browser->screen.columns;
    view->boxes.count = view->selected = 0;
    vec_push(&view->boxes, (struct box){TREE_NONE, 0, 0, 0, (double)view->columns, all.weight});
    vec_push(&branches, all);
    for (size_t i = 0; i < view->boxes.count; i++)
        add_children(view, &walk, &branches, i);
    tree_branches_deinit(&branches);
    tree_walk_deinit(&walk);
}

static void draw_box(const struct flame_view *view, struct browser *browser, const struct box *box)
{
    const struct function *function =
        box->function == TREE_NONE ? NULL : function_at(browser, box->function);
    size_t left = (size_t)(box->left + 0.5), width = (size_t)(box->right + 0.5) - left;
    bool is_selected = box == &view->boxes.items[view->selected];
    AUTO_BUFFER text = {0};
    buffer_u8(&text, is_selected ? '>' : '|');
    brief_name_put(&text, function ? function->name : "all", width - 1);
    screen_put(&browser->screen, FIRST_ROW + box->depth - view->rows.top, left, width,
               buffer_as_text(&text),
               is_selected                                ? LOOK_SELECTED
               : matches(view, browser, box->function)    ? LOOK_MATCH
               : function && function_is_kernel(function) ? LOOK_KERNEL_BOX
               : hash_mix(1, box->function) & 1           ? LOOK_USER_BOX
                                                          : LOOK_OTHER_USER_BOX);
}

static void draw_headings(const struct flame_view *view, struct browser *browser)
{
    const struct box *box = &view->boxes.items[view->selected];
    u64 all = view->boxes.items[0].weight.period;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "Flame graph of %s",
                  browser->input->annotator->events->events.items[browser->event].name);
    if (view->search)
        buffer_printf(&text, " [%s: %.2f%%]", view->search, percent_of(view->matched.period, all));
    if (view->thread.comm)
        buffer_printf(&text, " [thread %s]", view->thread.comm);
    buffer_printf(&text, "%s: %s", view->zoom.count ? " [zoomed]" : "", browser->input->title);
    browser_draw_title(browser, buffer_as_text(&text));
    text.count = 0;
    buffer_printf(&text, "%.2f%%, %s samples: ", percent_of(box->weight.period, all),
                  printable_count(box->weight.samples).text);
    if (view->selected) {
        function_name_put(&text, function_at(browser, box->function), MAX(view->columns, 60) - 45);
        buffer_printf(&text, " in %s", function_at(browser, box->function)->key.dso);
    } else {
        buffer_text(&text, "all");
    }
    screen_put(&browser->screen, 1, 0, SIZE_MAX, buffer_as_text(&text), LOOK_HEADING);
}

static size_t height_of(const struct browser *browser)
{
    return browser->screen.rows - FIRST_ROW - 1;
}

static void draw(struct view *base, struct browser *browser)
{
    struct flame_view *view = (struct flame_view *)base;
    if (view->columns != browser->screen.columns)
        reload(base, browser);
    view->rows.cursor = view->boxes.items[view->selected].depth;
    scroller_fit(&view->rows, vec_last(&view->boxes)->depth + 1, height_of(browser));
    draw_headings(view, browser);
    vec_each (box, &view->boxes)
        if (box->depth - view->rows.top < height_of(browser))
            draw_box(view, browser, box);
}

static void path_to(const struct flame_view *view, size_t index, u32_vec *path)
{
    path->count = 0;
    vec_extend_to(path, view->boxes.items[index].depth);
    for (; index; index = view->boxes.items[index].parent)
        path->items[view->boxes.items[index].depth - 1] = view->boxes.items[index].function;
}

/* Up by parents, or down by the heaviest children, as far as there are any. */
static size_t box_at_depth(const struct flame_view *view, size_t depth)
{
    size_t index = view->selected;
    while (view->boxes.items[index].depth > depth)
        index = view->boxes.items[index].parent;
    for (size_t next = index + 1;
         next < view->boxes.count && view->boxes.items[index].depth < depth; next++)
        index = view->boxes.items[next].parent == index ? next : index;
    return index;
}

static void select_match(struct flame_view *view, struct browser *browser)
{
    for (size_t step = 1; step <= view->boxes.count; step++) {
        size_t index = (view->selected + step) % view->boxes.count;
        if (matches(view, browser, view->boxes.items[index].function)) {
            view->selected = index;
            return;
        }
    }
    browser_say(browser, "No box that is wide enough to draw matches.");
}

static bool move(struct flame_view *view, struct browser *browser, enum action action)
{
    size_t beside = action == ACTION_LEFT ? view->selected - 1 : view->selected + 1;
    if (scroller_act(&view->rows, action, vec_last(&view->boxes)->depth + 1, height_of(browser)))
        view->selected = box_at_depth(view, view->rows.cursor);
    else if (action == ACTION_NEXT_MATCH)
        select_match(view, browser);
    else if (action != ACTION_LEFT && action != ACTION_RIGHT)
        return false;
    else if (beside < view->boxes.count &&
             view->boxes.items[beside].depth == view->boxes.items[view->selected].depth)
        view->selected = beside;
    path_to(view, view->selected, &view->selection);
    return true;
}

static bool act(struct view *base, struct browser *browser, enum action action)
{
    struct flame_view *view = (struct flame_view *)base;
    if (action == ACTION_ANNOTATE && view->selected) {
        browser_open_function(browser, view->boxes.items[view->selected].function);
    } else if (action == ACTION_OPEN || (action == ACTION_BACK && view->zoom.count)) {
        path_to(view, action == ACTION_OPEN ? view->selected : 0, &view->zoom);
        reload(base, browser);
    } else if (action == ACTION_SEARCH) {
        AUTO_FREE char *answer = browser_ask(browser, "Search: ");
        free(view->search);
        view->search = answer && *answer ? TAKE(answer) : NULL;
        reload(base, browser);
        move(view, browser, view->search ? ACTION_NEXT_MATCH : ACTION_NONE);
    } else {
        return move(view, browser, action);
    }
    return true;
}

static void destroy(struct view *base)
{
    struct flame_view *view = (struct flame_view *)base;
    vec_deinit(&view->boxes);
    vec_deinit(&view->zoom);
    vec_deinit(&view->selection);
    free(view->search);
    free(view);
}

struct view *flame_view_create(struct thread_zoom zoom)
{
    static const struct view_ops ops = {
        IN_FLAME, "h help  Enter zoom  Esc zoom out  / search  a annotate  q back",
        draw,     act,
        reload,   destroy};
    struct flame_view view = {.base = {&ops, true}, .thread = zoom};
    return xclone(&view, sizeof(view));
}
