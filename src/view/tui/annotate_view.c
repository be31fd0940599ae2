#include "view/tui/annotate_view.h"

#include "base/printable.h"
#include "base/text.h"
#include "view/text/annotation_view.h"
#include "view/tui/text_view.h"

#define FIRST_ROW 2
#define SIDE_STEP 8

struct annotate_view {
    struct view base;
    site_list sites;
    size_t site;
    struct annotation annotation;
    struct listing_style style;
    struct listing listing;
    struct scroller scroller;
    size_t shift;
    u32_vec returns; /* the instructions that jumps were followed from */
    char *search;
};

static size_t height_of(const struct browser *browser)
{
    return browser->screen.rows - FIRST_ROW - 1;
}

static u32 selected_instruction(const struct annotate_view *view)
{
    return view->listing.rows.count ? view->listing.rows.items[view->scroller.cursor].instruction
                                    : 0;
}

static void select_instruction(struct annotate_view *view, const struct browser *browser,
                               u32 instruction)
{
    for (size_t i = 0; i < view->listing.rows.count; i++)
        if (view->listing.rows.items[i].has_cost &&
            view->listing.rows.items[i].instruction == instruction)
            scroller_centre(&view->scroller, i, height_of(browser));
}

static void list(struct annotate_view *view, struct browser *browser)
{
    listing_deinit(&view->listing);
    listing_init(&view->listing, &view->annotation, &view->style,
                 &browser->input->annotator->sources);
    scroller_fit(&view->scroller, view->listing.rows.count, height_of(browser));
}

static bool is_hotter(const struct listing *listing, size_t a, size_t b)
{
    double x = listing_heat(listing, a), y = listing_heat(listing, b);
    return x != y ? x > y : a < b;
}

/* The next cooler row, or the next hotter; after the last comes the first. */
static void select_hot_spot(struct annotate_view *view, const struct browser *browser,
                            bool goes_back, bool restarts)
{
    const struct listing *listing = &view->listing;
    size_t next = SIZE_MAX, first = SIZE_MAX, from = view->scroller.cursor;
    for (size_t i = 0; i < listing->rows.count; i++) {
        if (listing_heat(listing, i) <= 0)
            continue;
        if (first == SIZE_MAX || is_hotter(listing, i, first) != goes_back)
            first = i;
        if (i != from && is_hotter(listing, from, i) != goes_back &&
            (next == SIZE_MAX || is_hotter(listing, i, next) != goes_back))
            next = i;
    }
    if (first != SIZE_MAX)
        scroller_centre(&view->scroller, next == SIZE_MAX || restarts ? first : next,
                        height_of(browser));
}

static struct error *show_site(struct annotate_view *view, struct browser *browser, size_t site)
{
    struct annotation annotation;
    struct error *error =
        annotation_init(&annotation, browser->input->annotator, &view->sites.items[site]);
    annotation_deinit(error ? &annotation : &view->annotation);
    if (error)
        return error;
    view->annotation = annotation;
    view->site = site;
    view->scroller = (struct scroller){0};
    view->returns.count = 0;
    list(view, browser);
    select_hot_spot(view, browser, false, true);
    return NULL;
}

static void reload(struct view *base, struct browser *browser)
{
    struct annotate_view *view = (struct annotate_view *)base;
    bool was_on_cost =
        view->listing.rows.count && view->listing.rows.items[view->scroller.cursor].has_cost;
    u32 instruction = selected_instruction(view);
    annotation_weigh(&view->annotation, browser->input->annotator);
    list(view, browser);
    if (was_on_cost && (!view->style.only_lines || view->annotation.is_script))
        select_instruction(view, browser, instruction);
}

static void draw_headings(struct annotate_view *view, struct browser *browser)
{
    const struct annotation *annotation = &view->annotation;
    const struct evlist *events = browser->input->annotator->events;
    AUTO_BUFFER text = {0};
    if (view->sites.count > 1)
        buffer_printf(&text, "[%zu of %zu] ", view->site + 1, view->sites.count);
    annotation_put_title(&text, annotation, events, browser->screen.columns / 3);
    browser_draw_title(browser, buffer_as_text(&text));
    text.count = 0;
    buffer_u8(&text, ' ');
    vec_each (column, &annotation->columns) {
        buffer_u8(&text, ' ');
        printable_put_window(&text,
                             annotation->is_script ? (column->is_total ? "  Total" : "   Self")
                             : annotation->columns.count > 1
                                 ? events->events.items[column->event].name
                                 : listing_cost_heading(&view->style),
                             0, (size_t)listing_cost_width(&view->style) - 1);
    }
    buffer_printf(&text, "  of %s", view->style.is_global ? "all" : "the function");
    screen_put(&browser->screen, 1, 0, SIZE_MAX, buffer_as_text(&text), LOOK_HEADING);
}

static void draw_row(const struct annotate_view *view, struct browser *browser, size_t index)
{
    const struct listing_row *row = &view->listing.rows.items[index];
    bool is_selected = index == view->scroller.cursor;
    AUTO_BUFFER text = {0};
    buffer_u8(&text, is_selected ? '>' : ' ');
    for (size_t column = 0; column < view->annotation.columns.count; column++) {
        if (listing_weight(&view->listing, index, column).samples)
            listing_put_cost(&text, &view->listing, index, column);
        else
            buffer_fill(&text, ' ', (size_t)listing_cost_width(&view->style));
    }
    buffer_text(&text, "  ");
    printable_put_window(&text, row->text, view->shift, browser->screen.columns);
    screen_put(&browser->screen, FIRST_ROW + index - view->scroller.top, 0, SIZE_MAX,
               buffer_as_text(&text),
               is_selected     ? LOOK_SELECTED
               : row->has_cost ? look_of_heat(listing_heat(&view->listing, index))
                               : LOOK_ASIDE);
}

static void draw(struct view *base, struct browser *browser)
{
    struct annotate_view *view = (struct annotate_view *)base;
    scroller_fit(&view->scroller, view->listing.rows.count, height_of(browser));
    draw_headings(view, browser);
    for (size_t i = view->scroller.top;
         i < MIN(view->listing.rows.count, view->scroller.top + height_of(browser)); i++)
        draw_row(view, browser, i);
    if (!browser->status.count && (view->listing.problems.count || view->annotation.skid_note))
        browser_say(browser, "w notes: %s",
                    view->listing.problems.count ? view->listing.problems.items[0]
                                                 : view->annotation.skid_note);
}

/* Through a stub, the function itself is the one of that name that has samples. */
static void open_callee(struct annotate_view *view, struct browser *browser,
                        const struct annotated *line)
{
    const struct annotator *annotator = browser->input->annotator;
    site_list sites = {0};
    if (text_ends(line->target_name, "@plt") || line->instruction.slot) {
        AUTO_FREE char *name = xstrndup(line->target_name, strcspn(line->target_name, "@"));
        error_destroy(sites_named(&(struct site_search){annotator->profile, annotator->symbolizer,
                                                        annotator->filter, browser->event},
                                  name, &sites));
    }
    if (!sites.count && !line->instruction.slot)
        vec_push(&sites, (struct site){view->annotation.site.module, line->target_offset,
                                       view->annotation.site.time, TREE_NONE, NOT_INLINED});
    if (sites.count)
        browser_say_error(browser, annotation_view_open(browser, &sites));
    else
        browser_say(browser, "%s has no samples.", line->target_name);
    vec_deinit(&sites);
}

static void follow_script(const struct annotate_view *view, struct browser *browser)
{
    u32 callee = NO_CALLEE;
    vec_each (line, &view->annotation.script_lines)
        callee = line->number == selected_instruction(view) ? line->callee : callee;
    if (callee == NO_CALLEE)
        browser_say(browser, "No sample is in a script's function that this line calls.");
    else
        browser_annotate(browser, callee);
}

static void follow(struct annotate_view *view, struct browser *browser)
{
    u32 from = selected_instruction(view);
    const struct annotated *line = &view->annotation.instructions.items[from];
    bool is_instruction =
        view->listing.rows.count &&
        view->listing.rows.items[view->scroller.cursor].kind == LISTING_INSTRUCTION;
    if (is_instruction && line->jump != NO_INSTRUCTION &&
        view->annotation.instructions.items[line->jump].is_shown) {
        vec_push(&view->returns, from);
        select_instruction(view, browser, line->jump);
    } else if (is_instruction && line->target_name) {
        open_callee(view, browser, line);
    } else {
        browser_say(browser, "This is no jump or call to a known place.");
    }
}

static void select_match(struct annotate_view *view, struct browser *browser)
{
    for (size_t step = 1; view->search && step <= view->listing.rows.count; step++) {
        size_t index = (view->scroller.cursor + step) % view->listing.rows.count;
        if (strcasestr(view->listing.rows.items[index].text, view->search)) {
            scroller_centre(&view->scroller, index, height_of(browser));
            return;
        }
    }
    browser_say(browser, "Not found.");
}

static bool change_style(struct annotate_view *view, struct browser *browser, enum action action)
{
    struct listing_style *style = &view->style;
    bool *flag = action == ACTION_SOURCE    ? &style->shows_source
                 : action == ACTION_LINES   ? &style->only_lines
                 : action == ACTION_BYTES   ? &style->shows_bytes
                 : action == ACTION_PERCENT ? &style->is_global
                                            : NULL;
    if (!flag)
        return false;
    u32 instruction = selected_instruction(view);
    *flag = !*flag;
    list(view, browser);
    if (action == ACTION_LINES)
        select_hot_spot(view, browser, false, true);
    else if (!style->only_lines)
        select_instruction(view, browser, instruction);
    return true;
}

static void show_notes(const struct annotate_view *view, struct browser *browser)
{
    string_vec notes = {0};
    if (view->annotation.skid_note)
        vec_push(&notes, xstrdup(view->annotation.skid_note));
    vec_each (problem, &view->listing.problems)
        vec_push(&notes, xstrdup(*problem));
    browser_show_notes(browser, &notes);
    string_vec_deinit(&notes);
}

static bool act(struct view *base, struct browser *browser, enum action action)
{
    struct annotate_view *view = (struct annotate_view *)base;
    if (action == ACTION_SEARCH) {
        free(view->search);
        view->search = browser_ask(browser, "Search: ");
    }
    if (action == ACTION_SEARCH || action == ACTION_NEXT_MATCH)
        select_match(view, browser);
    else if (action == ACTION_NEXT || action == ACTION_PREVIOUS)
        select_hot_spot(view, browser, action == ACTION_PREVIOUS, false);
    else if (action == ACTION_OPEN && view->annotation.is_script)
        follow_script(view, browser);
    else if (action == ACTION_OPEN)
        follow(view, browser);
    else if (action == ACTION_RETURN && view->returns.count)
        select_instruction(view, browser, view->returns.items[--view->returns.count]);
    else if (action == ACTION_NEXT_SITE)
        browser_say_error(browser, show_site(view, browser, (view->site + 1) % view->sites.count));
    else if (action == ACTION_WARNINGS)
        show_notes(view, browser);
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        view->shift = action == ACTION_RIGHT ? view->shift + SIDE_STEP
                                             : view->shift - MIN(view->shift, SIDE_STEP);
    else
        return change_style(view, browser, action) ||
               scroller_act(&view->scroller, action, view->listing.rows.count, height_of(browser));
    return true;
}

static void destroy(struct view *base)
{
    struct annotate_view *view = (struct annotate_view *)base;
    listing_deinit(&view->listing);
    annotation_deinit(&view->annotation);
    vec_deinit(&view->sites);
    vec_deinit(&view->returns);
    free(view->search);
    free(view);
}

struct error *annotation_view_open(struct browser *browser, const site_list *sites)
{
    static const struct view_ops ops = {
        IN_ANNOTATION, "h help  Tab next hot spot  Enter follow  s source  / search  q back",
        draw,          act,
        reload,        destroy};
    struct annotate_view *view = xzalloc(1, sizeof(*view));
    view->base.ops = &ops;
    view->style = browser->input->listing_style;
    vec_each (site, sites)
        vec_push(&view->sites, *site);
    struct error *error = show_site(view, browser, 0);
    if (error)
        destroy(&view->base);
    else
        vec_push(&browser->views, &view->base);
    return error;
}

void browser_annotate(struct browser *browser, u32 function)
{
    const struct annotator *annotator = browser->input->annotator;
    site_list sites = {0};
    sites_of_function(&(struct site_search){annotator->profile, annotator->symbolizer,
                                            annotator->filter, browser->event},
                      function, &sites);
    if (sites.count)
        browser_say_error(browser, annotation_view_open(browser, &sites));
    else
        browser_say(browser, "This is not a known function, so it cannot be annotated.");
    vec_deinit(&sites);
}
