/* What the browser's views share. A view draws all the rows between the title and the status line.
 */
#pragma once

#include "view/tui/browser.h"
#include "view/tui/keys.h"
#include "view/tui/screen.h"

struct browser;
struct view;

struct view_ops {
    unsigned scope;
    const char *hint; /* the keys that matter most */
    void (*draw)(struct view *view, struct browser *browser);
    /* Returns whether it has dealt with the action. */
    bool (*act)(struct view *view, struct browser *browser, enum action action);
    /* The profile and the tree are new, or another event has been chosen. May be NULL. */
    void (*reload)(struct view *view, struct browser *browser);
    void (*destroy)(struct view *view);
};

/* The first member of each kind of view. */
struct view {
    const struct view_ops *ops;
    bool is_stale;
};

struct browser {
    const struct browser_input *input;
    struct screen screen;
    struct call_tree tree; /* empty if the profile has no stacks */
    u32 event;
    VEC(struct view *) views;
    buffer status; /* until the next key */
    bool is_frozen, is_over;
    u64 next_update;
};

/* The threads that a zoom has kept. A zeroed one keeps all. */
struct thread_zoom {
    const char *comm;
    i32 tid; /* 0 for any */
};

static inline bool zoom_keeps(struct thread_zoom zoom, const struct context *context)
{
    return zoom.tid ? zoom.tid == context->key.tid : !zoom.comm || zoom.comm == context->key.comm;
}

void browser_say(struct browser *browser, const char *format, ...) PRINTF_LIKE(2, 3);
void browser_draw_title(struct browser *browser, const char *text);
/* Draws the view that is on top, and the status line. */
void browser_draw(struct browser *browser);
/* KEY_NONE at `until`. Sampling goes on meanwhile. */
int browser_wait_for_key(struct browser *browser, u64 until);
/* Reads a line at the bottom. NULL if the user gives up. The caller frees. */
char *browser_ask(struct browser *browser, const char *question);

/* A list's selected item, and the first that is on the screen. */
struct scroller {
    size_t cursor, top;
};

/* Returns whether the action was a move. */
bool scroller_act(struct scroller *scroller, enum action action, size_t count, size_t height);
void scroller_fit(struct scroller *scroller, size_t count, size_t height);
void scroller_centre(struct scroller *scroller, size_t cursor, size_t height);
