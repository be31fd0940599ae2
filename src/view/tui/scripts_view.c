#include "view/tui/scripts_view.h"

#include "analysis/stacks/scripts.h"
#include "base/printable.h"
#include "view/names.h"
#include "view/tui/annotate_view.h"

#define FIRST_ROW 2
#define MOSTLY 0.5

struct scripts_view {
    struct view base;
    u32 function;
    script_shares shares;
    u64 all; /* the function's period, under scripts or not */
    struct scroller scroller;
};

static size_t height_of(const struct browser *browser)
{
    return browser->screen.rows - FIRST_ROW - 1;
}

static void reload(struct view *base, struct browser *browser)
{
    struct scripts_view *view = (struct scripts_view *)base;
    const struct annotator *annotator = browser->input->annotator;
    size_t cursor = view->scroller.cursor;
    u32 selected =
        cursor && cursor < view->shares.count ? view->shares.items[cursor].key : UINT32_MAX;
    table_deinit(&view->shares);
    view->all = script_shares_by_function(&(struct selection){.profile = annotator->profile,
                                                              .symbolizer = annotator->symbolizer,
                                                              .events = annotator->events,
                                                              .filter = annotator->filter,
                                                              .event = browser->event},
                                          view->function, &view->shares);
    vec_each (share, &view->shares)
        if (share->key == selected)
            view->scroller.cursor = (size_t)(share - view->shares.items);
}

static void draw_row(const struct scripts_view *view, struct browser *browser, size_t index)
{
    const struct script_share *share = &view->shares.items[index];
    const struct function *function =
        &browser->input->annotator->symbolizer->functions.items[share->key];
    double percent = percent_of(share->period, view->all);
    bool is_selected = index == view->scroller.cursor;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "%c %6.2f%%  ", is_selected ? '>' : ' ', percent);
    brief_name_put(&text, function->name, browser->screen.columns / 2);
    buffer_text(&text, "  in ");
    printable_put_short(&text, function->module->path, browser->screen.columns / 3);
    buffer_printf(&text, ":%u",
                  browser->input->annotator->symbolizer->frames.items[share->frame].line);
    screen_put(&browser->screen, FIRST_ROW + index - view->scroller.top, 0, SIZE_MAX,
               buffer_as_text(&text), is_selected ? LOOK_SELECTED : look_of_heat(percent));
}

static void draw(struct view *base, struct browser *browser)
{
    struct scripts_view *view = (struct scripts_view *)base;
    AUTO_FREE char *title =
        xasprintf("Script functions under %s",
                  browser->input->annotator->symbolizer->functions.items[view->function].name);
    scroller_fit(&view->scroller, view->shares.count, height_of(browser));
    browser_draw_title(browser, title);
    screen_put(&browser->screen, 1, 0, SIZE_MAX, "    Share  Function, with its hottest line",
               LOOK_HEADING);
    for (size_t i = view->scroller.top;
         i < MIN(view->shares.count, view->scroller.top + height_of(browser)); i++)
        draw_row(view, browser, i);
}

static bool act(struct view *base, struct browser *browser, enum action action)
{
    struct scripts_view *view = (struct scripts_view *)base;
    if (action == ACTION_OPEN && view->shares.count)
        browser_annotate(browser, view->shares.items[view->scroller.cursor].key);
    else if (action == ACTION_ANNOTATE)
        browser_annotate(browser, view->function);
    else
        return scroller_act(&view->scroller, action, view->shares.count, height_of(browser));
    return true;
}

static void destroy(struct view *base)
{
    table_deinit(&((struct scripts_view *)base)->shares);
    free(base);
}

/* Of code that the user has not written, the script that uses it says more than its instructions.
 */
static bool is_callee_of_scripts(const struct function *function)
{
    const struct module *module = function->module;
    return module && !module_is_script(module) &&
           (module->language || module->key.kind != MODULE_FILE || module_is_installed(module));
}

void browser_open_function(struct browser *browser, u32 function)
{
    static const struct view_ops ops = {
        IN_SCRIPTS, "h help  Enter source  a the native code  q back", draw, act, reload, destroy};
    const struct function *own = &browser->input->annotator->symbolizer->functions.items[function];
    struct scripts_view view = {.base.ops = &ops, .function = function};
    if (is_callee_of_scripts(own) && profile_has_scripts(browser->input->annotator->profile))
        reload(&view.base, browser);
    if (view.shares.count && (own->module->language || (double)script_shares_sum(&view.shares) >
                                                           MOSTLY * (double)view.all)) {
        vec_push(&browser->views, xclone(&view, sizeof(view)));
        return;
    }
    table_deinit(&view.shares);
    browser_annotate(browser, function);
}
