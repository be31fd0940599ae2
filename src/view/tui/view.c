#include "view/tui/view.h"

#include <curses.h>

#include "base/clock.h"

void browser_say(struct browser *browser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    browser->status.count = 0;
    buffer_vprintf(&browser->status, format, arguments);
    va_end(arguments);
}

void browser_draw_title(struct browser *browser, const char *text)
{
    const struct live_feed *live = browser->input->live;
    screen_put(&browser->screen, 0, 0, SIZE_MAX, text, LOOK_BAR);
    if (!live)
        return;
    AUTO_FREE char *state = browser->is_frozen
                                ? xstrdup(" FROZEN")
                                : xasprintf(" every %g s", ns_to_seconds(live->delay));
    screen_put(&browser->screen, 0,
               browser->screen.columns - MIN(browser->screen.columns, strlen(state)), SIZE_MAX,
               state, LOOK_BAR);
}

static void draw_status(struct browser *browser, const struct view *view)
{
    size_t warnings = browser->input->warnings->count;
    AUTO_BUFFER line = {0};
    if (browser->status.count)
        buffer_text(&line, buffer_as_text(&browser->status));
    else if (warnings && view->ops->scope != IN_TEXT)
        buffer_printf(&line, "h help  w %zu warning%s: %s", warnings, warnings > 1 ? "s" : "",
                      *vec_last(browser->input->warnings));
    else
        buffer_text(&line, view->ops->hint);
    screen_put(&browser->screen, browser->screen.rows - 1, 0, SIZE_MAX, buffer_as_text(&line),
               LOOK_BAR);
}

void browser_draw(struct browser *browser)
{
    struct view *view = *vec_last(&browser->views);
    screen_begin(&browser->screen);
    if (view->is_stale && view->ops->reload)
        view->ops->reload(view, browser);
    view->is_stale = false;
    view->ops->draw(view, browser);
    draw_status(browser, view);
    screen_end();
}

int browser_wait_for_key(struct browser *browser, u64 until)
{
    const struct live_feed *live = browser->input->live;
    for (;;) {
        int key = screen_read_key(&browser->screen, !live);
        if (key == KEY_NONE && live && !live->wait(live->context, browser->screen.input, until))
            key = KEY_HANGUP;
        browser->is_over |= key == KEY_HANGUP;
        if (key != KEY_NONE || clock_now() >= until)
            return key;
    }
}

char *browser_ask(struct browser *browser, const char *question)
{
    AUTO_BUFFER answer = {0};
    for (;;) {
        browser_say(browser, "%s%s_", question, buffer_as_text(&answer));
        browser_draw(browser);
        browser->status.count = 0;
        int key = browser_wait_for_key(browser, UINT64_MAX);
        if (key == KEY_ESCAPE || browser->is_over)
            return NULL;
        if (key == '\r' || key == '\n' || key == KEY_ENTER)
            return xstrdup(buffer_as_text(&answer));
        if (key == KEY_BACKSPACE || key == 127 || key == '\b')
            while (answer.count && (answer.items[--answer.count] & 0xc0) == 0x80)
                continue;
        else if (key >= ' ' && key <= UINT8_MAX)
            buffer_u8(&answer, (u8)key);
    }
}
