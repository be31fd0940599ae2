#include "view/tui/browser.h"

#include <curses.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/text/prose.h"
#include "view/tui/view.h"

#define FIRST_UPDATE (500 * MILLISECOND)
#define SHORTEST_DELAY (100 * MILLISECOND)

void browser_say(struct browser *browser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    browser->status.count = 0;
    buffer_vprintf(&browser->status, format, arguments);
    va_end(arguments);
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

static void draw(struct browser *browser)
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

static void mark_stale(struct browser *browser)
{
    vec_each (view, &browser->views)
        (*view)->is_stale = true;
}

static void build_tree(struct browser *browser)
{
    const struct annotator *annotator = browser->input->annotator;
    call_tree_deinit(&browser->tree);
    if (annotator->profile->keeps_stacks)
        call_tree_build(&browser->tree, annotator->profile, annotator->symbolizer,
                        annotator->symbolizer->lines);
    mark_stale(browser);
}

static void update(struct browser *browser, bool zeroes)
{
    const struct live_feed *live = browser->input->live;
    live->update(live->context, zeroes);
    build_tree(browser);
    browser->next_update = clock_now() + live->delay;
}

/* KEY_NONE at `until`. Sampling goes on meanwhile. */
static int wait_for_key(struct browser *browser, u64 until)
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
        draw(browser);
        browser->status.count = 0;
        int key = wait_for_key(browser, UINT64_MAX);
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

static void choose_event(struct browser *browser, bool goes_back)
{
    const struct evlist *events = browser->input->annotator->events;
    u32 count = (u32)events->events.count, event = browser->event;
    do
        event = (event + (goes_back ? count - 1 : 1)) % count;
    while (event != browser->event && event_is_dummy(&events->events.items[event].attr));
    if (event == browser->event)
        browser_say(browser, "There is only one event.");
    else
        mark_stale(browser);
    browser->event = event;
}

static void ask_delay(struct browser *browser)
{
    AUTO_FREE char *answer = browser_ask(browser, "Seconds between updates: ");
    u64 delay;
    if (answer && text_to_duration(answer, SECOND, &delay) && delay >= SHORTEST_DELAY) {
        browser->input->live->delay = delay;
        browser->next_update = clock_now() + delay;
    } else if (answer) {
        browser_say(browser, "The delay is a number of seconds, 0.1 or more.");
    }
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

static void show_help(struct browser *browser, unsigned scope)
{
    string_vec lines = {0};
    keys_describe(&lines, scope, browser->input->live);
    vec_push(&browser->views, text_view_create("Help: keys", lines));
}

static void close_view(struct browser *browser)
{
    struct view *view = browser->views.items[--browser->views.count];
    view->ops->destroy(view);
}

static void act(struct browser *browser, int key)
{
    struct view *view = *vec_last(&browser->views);
    const struct live_feed *live = browser->input->live;
    enum action action = key_action(key, view->ops->scope, live);
    browser->status.count = 0;
    if (view->ops->act(view, browser, action))
        return;
    if (action == ACTION_BACK || action == ACTION_LEAVE)
        close_view(browser);
    else if (action == ACTION_HELP)
        show_help(browser, view->ops->scope);
    else if (action == ACTION_WARNINGS)
        browser_show_notes(browser, &(string_vec){0});
    else if (action == ACTION_NEXT || action == ACTION_PREVIOUS)
        choose_event(browser, action == ACTION_PREVIOUS);
    else if (live && action == ACTION_DELAY)
        ask_delay(browser);
    else if (live && action == ACTION_ZERO)
        update(browser, true);
    else if (live && action == ACTION_FREEZE)
        live->freeze(live->context, browser->is_frozen = !browser->is_frozen);
}

static void run(struct browser *browser)
{
    const struct live_feed *live = browser->input->live;
    browser->next_update = live ? clock_now() + MIN(live->delay, FIRST_UPDATE) : UINT64_MAX;
    while (browser->views.count && !browser->is_over) {
        draw(browser);
        int key = wait_for_key(browser, browser->is_frozen ? UINT64_MAX : browser->next_update);
        if (key == KEY_NONE)
            update(browser, false);
        else if (key != KEY_RESIZE)
            act(browser, key);
    }
}

struct error *browser_run(const struct browser_input *input, bool *has_run)
{
    struct browser browser = {.input = input,
                              .event = profile_first_event(input->annotator->profile)};
    struct error *error = NULL;
    if (!(*has_run = screen_open(&browser.screen, input->has_colour)))
        return NULL;
    screen_put(&browser.screen, 0, 0, SIZE_MAX, "Looking up names...", LOOK_BAR);
    screen_end();
    build_tree(&browser);
    if (input->sites)
        error = annotation_view_open(&browser, input->sites);
    else
        vec_push(&browser.views, functions_view_create(&browser));
    run(&browser);
    while (browser.views.count)
        close_view(&browser);
    screen_close(&browser.screen);
    call_tree_deinit(&browser.tree);
    vec_deinit(&browser.views);
    buffer_deinit(&browser.status);
    return error;
}
