#include "view/tui/functions_view.h"

#include <inttypes.h>

#include "base/printable.h"
#include "view/cores.h"
#include "view/names.h"
#include "view/tui/flame_view.h"
#include "view/tui/outline.h"
#include "view/tui/scripts_view.h"

#define FIRST_ROW 2
#define ROWS_MEASURED 100
#define ROW_WORTH_OPENING 0.5
#define SIDE_STEP 8

enum modes {
    BOTH_MODES,
    USER_ONLY,
    KERNEL_ONLY,
};

struct functions_view {
    struct view base;
    VEC(struct report) reports; /* by event; each is built when first shown */
    struct report_style style;
    struct outline outline;
    struct scroller scroller;
    size_t shift;
    size_t widths[MAX_SORT_KEYS];

    const char *dso;
    struct thread_zoom thread;
    enum modes modes;
    char *filter;
    size_t order; /* 0 for the rank, else a sort key plus one */
    bool shows_callees, is_all_open;
    u64 selected; /* the row's identity, which outlasts an update; 0 to stay at the top */
    u64_vec opened;
};

static const struct sort_order *order_of(const struct functions_view *view)
{
    return &view->outline.report->options->order;
}

static u64 identity_of(const struct functions_view *view, const struct report_row *row)
{
    u64 hash = 1;
    for (size_t i = 0; i < order_of(view)->count; i++) {
        struct cell cell = sort_key_value(order_of(view)->keys[i], &row->subject);
        hash = hash_mix(hash_mix(hash, cell.identity[0]), cell.identity[1]);
    }
    return hash;
}

static u32 function_of(const struct outline_line *line)
{
    const struct subject *subject = &line->row->subject;
    return line->depth ? line->branch.function
                       : subject->symbolizer->frames.items[subject->frame].function;
}

static bool is_shown(const struct functions_view *view, const struct report_row *row)
{
    const struct function *function =
        symbolizer_function(row->subject.symbolizer, row->subject.frame);
    bool matches = !view->filter;
    for (size_t i = 0; i < order_of(view)->count && !matches; i++) {
        const struct sort_key *key = order_of(view)->keys[i];
        const char *text = sort_key_value(key, &row->subject).text;
        matches = text && (key->type == CELL_FUNCTION || i + 1 == order_of(view)->count) &&
                  strcasestr(text, view->filter);
    }
    return matches && (!view->dso || view->dso == function->key.dso) &&
           zoom_keeps(view->thread, row->subject.context) &&
           view->modes != (function_is_kernel(function) ? USER_ONLY : KERNEL_ONLY);
}

static int compare_by_field(const void *left, const void *right, void *key)
{
    const struct report_row *a = ((const struct outline_line *)left)->row,
                            *b = ((const struct outline_line *)right)->row;
    const struct sort_key *field = key;
    int order =
        cell_compare(sort_key_value(field, &a->subject), sort_key_value(field, &b->subject));
    return order ? order : COMPARE(b->self.period, a->self.period);
}

static void measure(struct functions_view *view)
{
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < order_of(view)->count; i++) {
        view->widths[i] = strlen(order_of(view)->keys[i]->heading);
        for (size_t line = 0; line < MIN(view->outline.lines.count, ROWS_MEASURED); line++) {
            text.count = 0;
            report_cell_put(&text, &view->style, order_of(view)->keys[i],
                            &view->outline.lines.items[line].row->subject);
            size_t width = printable_width(buffer_as_text(&text));
            view->widths[i] = MAX(view->widths[i], width);
        }
    }
}

static void list_rows(struct functions_view *view, struct report *report)
{
    struct outline *outline = &view->outline;
    outline_deinit(outline);
    outline_init(outline, report, view->shows_callees);
    vec_each (row, &outline->report->ranked)
        if (is_shown(view, *row))
            outline_add_row(outline, *row);
    if (view->order && outline->lines.count)
        qsort_r(outline->lines.items, outline->lines.count, sizeof(*outline->lines.items),
                compare_by_field, (void *)order_of(view)->keys[view->order - 1]);
    measure(view);
    view->scroller.cursor = 0;
    vec_each (line, &outline->lines) {
        u64 identity = view->selected || view->opened.count ? identity_of(view, line->row) : 0;
        line->opens_when_seen =
            view->is_all_open &&
            report_percent(outline->report, report_rank_of(outline->report, line->row)) >=
                ROW_WORTH_OPENING;
        vec_each (opened, &view->opened)
            line->opens_when_seen |= *opened == identity;
        if (view->selected && identity == view->selected)
            view->scroller.cursor = (size_t)(line - outline->lines.items);
    }
}

static void drop_reports(struct functions_view *view)
{
    vec_each (report, &view->reports)
        report_deinit(report);
    vec_deinit(&view->reports);
}

static void reload(struct view *base, struct browser *browser)
{
    struct functions_view *view = (struct functions_view *)base;
    const struct annotator *annotator = browser->input->annotator;
    if (browser->input->live)
        drop_reports(view);
    vec_extend_to(&view->reports, annotator->events->events.count);
    vec_reserve(&view->reports, 1);
    struct report *report = &view->reports.items[browser->event];
    if (!report->profile)
        report_init(report,
                    (struct report_setup){.profile = annotator->profile,
                                          .symbolizer = annotator->symbolizer,
                                          .tree = browser->tree.nodes.count ? &browser->tree : NULL,
                                          .options = browser->input->report,
                                          .event = browser->event});
    list_rows(view, report);
}

static bool shows_wall_time(const struct browser *browser)
{
    return browser->input->live && browser->input->live->is_wall_time;
}

static void draw_title(const struct functions_view *view, struct browser *browser)
{
    static const char *const modes[] = {"", " [user]", " [kernel]"};
    const struct report *report = view->outline.report;
    AUTO_BUFFER title = {0};
    if (shows_wall_time(browser)) /* one wait may be a sample of any length */
        buffer_text(&title, printable_duration(report->total.period).text);
    else
        buffer_printf(&title, "%s samples", printable_count(report->total.samples).text);
    buffer_printf(&title, " of %s%s",
                  browser->input->annotator->events->events.items[report->event].name,
                  modes[view->modes]);
    if (report->cores.count) {
        buffer_text(&title, " (");
        core_shares_put(&title, &report->cores, false);
        buffer_u8(&title, ')');
    }
    if (view->dso)
        buffer_printf(&title, " [module %s]", view->dso);
    if (view->thread.comm)
        buffer_printf(&title, " [thread %s]", view->thread.comm);
    if (view->filter)
        buffer_printf(&title, " [filter %s]", view->filter);
    if (view->order)
        buffer_printf(&title, " [sorted by %s]", order_of(view)->keys[view->order - 1]->heading);
    buffer_printf(&title, "%s: %s", view->outline.shows_callees ? " [callees]" : "",
                  browser->input->title);
    browser_draw_title(browser, buffer_as_text(&title));
}

/* With no row, the headings. */
static void put_row(buffer *text, const struct functions_view *view, const struct browser *browser,
                    const struct report_row *row)
{
    const struct report *report = view->outline.report;
    struct report_columns columns = report_columns_of(&view->style, report->options);
    AUTO_BUFFER cell = {0};
    for (size_t i = 0; i < columns.count; i++) {
        const struct figure_column *column = columns.items[i].figure;
        if (!column)
            continue;
        if (!row)
            buffer_printf(text, "%*s ", column->width, column->heading);
        else if (column->is_percent)
            buffer_printf(text, "%*.2f%% ", column->width - 1, figure_percent(column, report, row));
        else
            buffer_printf(text, "%*" PRIu64 " ", column->width, row_figure(row, column->figure));
    }
    for (size_t i = 0; i < order_of(view)->count; i++) {
        const struct sort_key *key = order_of(view)->keys[i];
        bool is_last = i + 1 == order_of(view)->count;
        size_t used = text->count + 1,
               width = MIN(view->widths[i], MAX(browser->screen.columns / 5, strlen(key->heading)));
        if (is_last)
            width = view->shift ? SIZE_MAX : MAX(browser->screen.columns, used + 20) - used - 2;
        cell.count = 0;
        if (row)
            report_cell_put(&cell, &view->style, key, &row->subject);
        buffer_u8(text, ' ');
        used = brief_name_put(text, row ? buffer_as_text(&cell) : key->heading, width);
        buffer_fill(text, ' ', is_last ? 0 : width + 1 - MIN(used, width));
    }
}

static void put_branch(buffer *text, const struct functions_view *view,
                       const struct browser *browser, const struct outline_line *line)
{
    const struct function *function =
        &view->outline.report->symbolizer->functions.items[line->branch.function];
    buffer_printf(text, "%*s%c %6.2f%% %s ",
                  (int)MIN(2 + 2 * line->indent, browser->screen.columns / 2), "",
                  line->is_end    ? ' '
                  : line->is_open ? '-'
                                  : '+',
                  percent_of(line->branch.weight.period, line->parent_period),
                  view->outline.shows_callees ? "->" : "<-");
    brief_name_put(text, function->name,
                   view->shift ? SIZE_MAX
                               : MAX(browser->screen.columns, text->count + 32) - text->count - 12);
    buffer_text(text, function->key.kind == FUNCTION_INLINED ? " (inlined)" : "");
}

static void draw_line(const struct functions_view *view, struct browser *browser, size_t row,
                      size_t index)
{
    const struct report *report = view->outline.report;
    const struct outline_line *line = index == SIZE_MAX ? NULL : &view->outline.lines.items[index];
    bool is_selected = index == view->scroller.cursor;
    AUTO_BUFFER text = {0}, shown = {0};
    if (line && line->depth) {
        put_branch(&text, view, browser, line);
    } else {
        buffer_u8(&text, !line || !report->tree || line->is_end ? ' ' : line->is_open ? '-' : '+');
        put_row(&text, view, browser, line ? line->row : NULL);
    }
    buffer_u8(&shown, is_selected ? '>' : ' ');
    printable_put_window(&shown, buffer_as_text(&text), view->shift, browser->screen.columns - 1);
    screen_put(&browser->screen, row, 0, SIZE_MAX, buffer_as_text(&shown),
               !line         ? LOOK_HEADING
               : is_selected ? LOOK_SELECTED
               : line->depth
                   ? LOOK_PLAIN
                   : look_of_heat(report_percent(report, report_rank_of(report, line->row))));
}

static size_t height_of(const struct browser *browser)
{
    return browser->screen.rows - FIRST_ROW - 1;
}

/* Opening moves the lines below, and with them the selection. */
static void open_what_is_seen(struct functions_view *view, size_t height)
{
    struct outline *outline = &view->outline;
    struct scroller *scroller = &view->scroller;
    scroller_fit(scroller, outline->lines.count, height);
    for (size_t i = scroller->top; i < MIN(outline->lines.count, scroller->top + height); i++) {
        size_t before = outline->lines.count;
        if (outline->lines.items[i].opens_when_seen)
            outline_open(outline, i, view->is_all_open);
        scroller->cursor += i < scroller->cursor ? outline->lines.count - before : 0;
    }
    scroller_fit(scroller, outline->lines.count, height);
}

static void draw(struct view *base, struct browser *browser)
{
    struct functions_view *view = (struct functions_view *)base;
    size_t height = height_of(browser);
    open_what_is_seen(view, height);
    draw_title(view, browser);
    draw_line(view, browser, 1, SIZE_MAX);
    for (size_t i = 0; i < height && view->scroller.top + i < view->outline.lines.count; i++)
        draw_line(view, browser, FIRST_ROW + i, view->scroller.top + i);
    if (!view->outline.lines.count)
        screen_put(&browser->screen, FIRST_ROW + 1, 2, SIZE_MAX,
                   view->outline.report->rows.count
                       ? "No row passes the zoom or the filter. Esc undoes them."
                   : shows_wall_time(browser) ? "No samples yet."
                   : browser->input->live     ? "No samples yet. If it is blocked, W shows where."
                                              : "No samples.",
                   LOOK_PLAIN);
}

static void toggle(struct functions_view *view)
{
    const struct outline_line *line = &view->outline.lines.items[view->scroller.cursor];
    u64 identity = identity_of(view, line->row);
    if (!line->depth && !line->is_open)
        vec_push(&view->opened, identity);
    for (size_t i = view->opened.count; !line->depth && line->is_open && i--;)
        if (view->opened.items[i] == identity)
            view->opened.items[i] = view->opened.items[--view->opened.count];
    if (line->is_open)
        outline_close(&view->outline, view->scroller.cursor);
    else
        outline_open(&view->outline, view->scroller.cursor, false);
}

static bool act_on_graph(struct functions_view *view, struct browser *browser, enum action action)
{
    if (action != ACTION_OPEN && action != ACTION_EXPAND_ALL && action != ACTION_COLLAPSE_ALL &&
        action != ACTION_TURN_GRAPH && action != ACTION_FLAME)
        return false;
    if (!view->outline.report->tree || view->outline.report->options->of_branches) {
        browser_say(browser, "There are no stacks here. Record them with -g.");
    } else if (action == ACTION_FLAME) {
        vec_push(&browser->views, flame_view_create(view->thread));
    } else if (action != ACTION_OPEN) {
        view->shows_callees ^= action == ACTION_TURN_GRAPH;
        view->is_all_open =
            action == ACTION_TURN_GRAPH ? view->is_all_open : action == ACTION_EXPAND_ALL;
        view->opened.count = action == ACTION_COLLAPSE_ALL ? 0 : view->opened.count;
        list_rows(view, view->outline.report);
    } else if (view->outline.lines.count) {
        toggle(view);
    }
    return true;
}

static bool zoom_out(struct functions_view *view)
{
    if (view->filter)
        free(TAKE(view->filter));
    else if (view->dso)
        view->dso = NULL;
    else if (view->modes)
        view->modes = BOTH_MODES;
    else if (view->thread.comm)
        view->thread = (struct thread_zoom){0};
    else
        return false;
    return true;
}

static bool has_column(const struct functions_view *view, struct browser *browser, const char *key,
                       const char *finer_key)
{
    bool has = sort_order_has(order_of(view), key) || sort_order_has(order_of(view), finer_key);
    if (!has)
        browser_say(browser, "That needs a column for %s or %s: add one with --sort.", key,
                    finer_key);
    return has;
}

static void zoom_to_line(struct functions_view *view, struct browser *browser, enum action action)
{
    const struct outline_line *line = &view->outline.lines.items[view->scroller.cursor];
    const struct context *context = line->row->subject.context;
    if (action == ACTION_ZOOM_MODULE && has_column(view, browser, "dso", "symbol"))
        view->dso = view->outline.report->symbolizer->functions.items[function_of(line)].key.dso;
    else if (action == ACTION_ZOOM_THREAD && has_column(view, browser, "comm", "tid"))
        view->thread = (struct thread_zoom){
            context->key.comm, sort_order_has(order_of(view), "tid") ? context->key.tid : 0};
}

/* Returns whether the action is one that chooses rows. */
static bool choose_rows(struct functions_view *view, struct browser *browser, enum action action)
{
    if (action == ACTION_ZOOM_MODULE && view->dso) {
        view->dso = NULL;
    } else if (action == ACTION_ZOOM_THREAD && view->thread.comm) {
        view->thread = (struct thread_zoom){0};
    } else if ((action == ACTION_ZOOM_MODULE || action == ACTION_ZOOM_THREAD) &&
               view->outline.lines.count) {
        zoom_to_line(view, browser, action);
    } else if (action == ACTION_ZOOM_KERNEL && has_column(view, browser, "dso", "symbol")) {
        view->modes = view->modes == KERNEL_ONLY ? BOTH_MODES : KERNEL_ONLY;
    } else if (action == ACTION_CYCLE_MODES && has_column(view, browser, "dso", "symbol")) {
        view->modes = (view->modes + 1) % (KERNEL_ONLY + 1);
    } else if (action == ACTION_CYCLE_ORDER) {
        view->order = (view->order + 1) % (order_of(view)->count + 1);
    } else if (action == ACTION_SEARCH) {
        AUTO_FREE char *answer = browser_ask(browser, "Filter: ");
        free(view->filter);
        view->filter = answer && *answer ? TAKE(answer) : NULL;
    } else {
        return action == ACTION_BACK && zoom_out(view);
    }
    return true;
}

static bool is_on_wait(const struct functions_view *view)
{
    const struct outline *outline = &view->outline;
    if (!outline->lines.count || !outline->report->tree)
        return false;
    u32 function = function_of(&outline->lines.items[view->scroller.cursor]);
    const struct module *module = outline->report->symbolizer->functions.items[function].module;
    return module && module->wait_code;
}

static bool act(struct view *base, struct browser *browser, enum action action)
{
    struct functions_view *view = (struct functions_view *)base;
    const struct outline *outline = &view->outline;
    if (scroller_act(&view->scroller, action, outline->lines.count, height_of(browser)))
        view->selected = view->scroller.cursor
                             ? identity_of(view, outline->lines.items[view->scroller.cursor].row)
                             : 0;
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        view->shift = action == ACTION_RIGHT ? view->shift + SIDE_STEP
                                             : view->shift - MIN(view->shift, SIDE_STEP);
    else if (action == ACTION_ANNOTATE && shows_wall_time(browser) && is_on_wait(view))
        toggle(view); /* it has no code, but callers */
    else if (action == ACTION_ANNOTATE && outline->lines.count)
        browser_open_function(browser, function_of(&outline->lines.items[view->scroller.cursor]));
    else if (choose_rows(view, browser, action))
        list_rows(view, view->outline.report);
    else
        return act_on_graph(view, browser, action);
    return true;
}

static void destroy(struct view *base)
{
    struct functions_view *view = (struct functions_view *)base;
    outline_deinit(&view->outline);
    drop_reports(view);
    free(view->filter);
    vec_deinit(&view->opened);
    free(view);
}

struct view *functions_view_create(struct browser *browser)
{
    static const struct view_ops recorded = {
        IN_FUNCTIONS, "h help  Enter callers  a annotate  F flame graph  / filter  q quit",
        draw,         act,
        reload,       destroy};
    static const struct view_ops live = {
        IN_FUNCTIONS, "h help  Enter annotate  W waiting  Space freeze  z zero  / filter  q quit",
        draw,         act,
        reload,       destroy};
    struct functions_view view = {.base = {browser->input->live ? &live : &recorded, false},
                                  .style = *browser->input->style,
                                  .shows_callees = browser->input->shows_callees};
    view.style.name_width = SIZE_MAX;
    struct functions_view *made = xclone(&view, sizeof(view));
    reload(&made->base, browser);
    if (browser->input->starts_open && made->outline.lines.count)
        toggle(made);
    return &made->base;
}
