#include "view/tui/browser.h"

#include <curses.h>

#include "base/clock.h"
#include "base/text.h"
#include "event/hybrid/parts.h"
#include "view/tui/annotate_view.h"
#include "view/tui/functions_view.h"
#include "view/tui/text_view.h"

#define FIRST_UPDATE (500 * MILLISECOND)
#define SHORTEST_DELAY (100 * MILLISECOND)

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

static void choose_event(struct browser *browser, bool goes_back)
{
    const struct evlist *events = browser->input->annotator->events;
    u32 count = (u32)events->events.count, event = browser->event;
    do
        event = (event + (goes_back ? count - 1 : 1)) % count;
    while (event != browser->event && (event_is_dummy(&events->events.items[event].attr) ||
                                       !event_is_shown(&events->events.items[event])));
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

static void switch_time(struct browser *browser)
{
    const struct live_feed *live = browser->input->live;
    const char *obstacle = live->switch_time(live->context);
    if (obstacle)
        browser_say(browser, "%s", obstacle);
    else
        browser->is_over = true;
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
    else if (live && action == ACTION_WALL_TIME)
        switch_time(browser);
    else if (live && action == ACTION_FREEZE)
        live->freeze(live->context, browser->is_frozen = !browser->is_frozen);
}

static void run(struct browser *browser)
{
    const struct live_feed *live = browser->input->live;
    browser->next_update = live ? clock_now() + MIN(live->delay, FIRST_UPDATE) : UINT64_MAX;
    while (browser->views.count && !browser->is_over) {
        browser_draw(browser);
        int key =
            browser_wait_for_key(browser, browser->is_frozen ? UINT64_MAX : browser->next_update);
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
