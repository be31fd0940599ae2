#include "view/tui/text_view.h"

#include "base/text.h"
#include "view/text/prose.h"

struct text_view {
    struct view base;
    const char *title;
    string_vec lines;
    struct scroller first; /* its cursor is the line at the top */
};

static void draw(struct view *base, struct browser *browser)
{
    const struct text_view *view = (struct text_view *)base;
    browser_draw_title(browser, view->title);
    for (size_t row = 1, i = view->first.cursor;
         row + 1 < browser->screen.rows && i < view->lines.count; row++, i++)
        screen_put(&browser->screen, row, 0, SIZE_MAX, view->lines.items[i], LOOK_PLAIN);
}

static bool act(struct view *base, struct browser *browser, enum action action)
{
    struct text_view *view = (struct text_view *)base;
    size_t height = browser->screen.rows - 2;
    return scroller_act(&view->first, action,
                        view->lines.count - MIN(view->lines.count, height) + 1, height);
}

static void destroy(struct view *base)
{
    string_vec_deinit(&((struct text_view *)base)->lines);
    free(base);
}

struct view *text_view_create(const char *title, string_vec lines)
{
    static const struct view_ops ops = {IN_TEXT, "q back  Up Down scroll", draw, act, NULL,
                                        destroy};
    struct text_view view = {.base.ops = &ops, .title = title, .lines = lines};
    return xclone(&view, sizeof(view));
}

static void add_wrapped(struct browser *browser, string_vec *lines, const char *text)
{
    struct out wrapped = {.fd = -1};
    prose_print(&wrapped, text, 0, 2, browser->screen.columns - MIN(browser->screen.columns, 2));
    text_split(lines, buffer_as_text(&wrapped.text), "\n");
    buffer_deinit(&wrapped.text);
}

void browser_say_error(struct browser *browser, struct error *error)
{
    string_vec lines = {0};
    if (!error)
        return;
    add_wrapped(browser, &lines, error->message);
    add_wrapped(browser, &lines, error->remedy ? error->remedy : "");
    vec_push(&browser->views, text_view_create("That cannot be shown", lines));
    error_destroy(error);
}

void browser_show_notes(struct browser *browser, const string_vec *notes)
{
    string_vec lines = {0};
    vec_each (note, notes)
        add_wrapped(browser, &lines, *note);
    vec_each (warning, browser->input->warnings)
        add_wrapped(browser, &lines, *warning);
    if (!lines.count)
        vec_push(&lines, xstrdup("There are none."));
    vec_push(&browser->views, text_view_create("Notes and warnings", lines));
}
