/* Lines to read: the help, the warnings, an error. */
#include "view/tui/view.h"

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
