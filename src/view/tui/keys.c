#include "view/tui/keys.h"

#include <curses.h>

#include "view/tui/screen.h"

#define ANYWHERE (IN_FUNCTIONS | IN_FLAME | IN_ANNOTATION | IN_SCRIPTS | IN_TEXT)
#define IN_PROFILE (IN_FUNCTIONS | IN_FLAME | IN_ANNOTATION | IN_SCRIPTS)
#define ENTER '\r', '\n', KEY_ENTER

enum mode {
    ALWAYS,
    RECORDED,
    LIVE,
};

/* A row with no label is described by the one before it. */
static const struct binding {
    enum action action;
    unsigned scopes;
    enum mode mode;
    int keys[4];
    const char *label, *help;
} bindings[] = {
    {ACTION_UP, ANYWHERE, ALWAYS, {KEY_UP}, "Up Down", "move"},
    {ACTION_DOWN, ANYWHERE, ALWAYS, {KEY_DOWN}, NULL, NULL},
    {ACTION_PAGE_UP, ANYWHERE, ALWAYS, {KEY_PPAGE}, "PgUp PgDn Home End", "move further"},
    {ACTION_PAGE_DOWN, ANYWHERE, ALWAYS, {KEY_NPAGE}, NULL, NULL},
    {ACTION_PAGE_DOWN, ANYWHERE, RECORDED, {' '}, NULL, NULL},
    {ACTION_FIRST, ANYWHERE, ALWAYS, {KEY_HOME}, NULL, NULL},
    {ACTION_LAST, ANYWHERE, ALWAYS, {KEY_END}, NULL, NULL},
    {ACTION_LEFT, IN_PROFILE, ALWAYS, {KEY_LEFT}, "Left Right", "move sideways"},
    {ACTION_RIGHT, IN_PROFILE, ALWAYS, {KEY_RIGHT}, NULL, NULL},
    {ACTION_OPEN,
     IN_FUNCTIONS,
     RECORDED,
     {'+', ENTER},
     "+ Enter",
     "expand or collapse: callers, each as a share of the row above"},
    {ACTION_OPEN,
     IN_FUNCTIONS,
     LIVE,
     {'+'},
     "+",
     "expand or collapse: callers, each as a share of the row above"},
    {ACTION_EXPAND_ALL, IN_FUNCTIONS, ALWAYS, {'E'}, "E C", "expand all, collapse all"},
    {ACTION_COLLAPSE_ALL, IN_FUNCTIONS, ALWAYS, {'C'}, NULL, NULL},
    {ACTION_TURN_GRAPH, IN_FUNCTIONS, ALWAYS, {'c'}, "c", "switch between callers and callees"},
    {ACTION_ANNOTATE, IN_FUNCTIONS, RECORDED, {'a'}, "a", "annotate the function"},
    {ACTION_ANNOTATE, IN_FUNCTIONS, LIVE, {ENTER}, "Enter", "annotate the function, live"},
    {ACTION_FLAME, IN_FUNCTIONS, RECORDED, {'F', 'f'}, "F f", "flame graph"},
    {ACTION_FLAME, IN_FUNCTIONS, LIVE, {'F'}, "F", "flame graph"},
    {ACTION_ZOOM_MODULE, IN_FUNCTIONS, RECORDED, {'d'}, "d", "zoom to the module, or out again"},
    {ACTION_ZOOM_MODULE, IN_FUNCTIONS, LIVE, {'m'}, "m", "zoom to the module, or out again"},
    {ACTION_ZOOM_THREAD, IN_FUNCTIONS, ALWAYS, {'t'}, "t", "zoom to the thread, or out again"},
    {ACTION_ZOOM_KERNEL, IN_FUNCTIONS, ALWAYS, {'k'}, "k", "zoom to the kernel, or out again"},
    {ACTION_CYCLE_MODES, IN_FUNCTIONS, LIVE, {'a'}, "a", "show user code, the kernel, or both"},
    {ACTION_CYCLE_ORDER, IN_FUNCTIONS, LIVE, {'f'}, "f", "sort by the next field"},
    {ACTION_SEARCH, IN_FUNCTIONS, ALWAYS, {'/'}, "/", "filter by name"},
    {ACTION_NEXT,
     IN_FUNCTIONS | IN_FLAME,
     ALWAYS,
     {'\t'},
     "Tab Shift-Tab",
     "next event, previous event"},
    {ACTION_OPEN, IN_FLAME, ALWAYS, {ENTER}, "Enter", "zoom to the box"},
    {ACTION_ANNOTATE, IN_FLAME, ALWAYS, {'a'}, "a", "annotate the function"},
    {ACTION_OPEN, IN_SCRIPTS, ALWAYS, {ENTER}, "Enter", "the function's source, with its costs"},
    {ACTION_ANNOTATE, IN_SCRIPTS, ALWAYS, {'a'}, "a", "annotate the native function"},
    {ACTION_NEXT,
     IN_ANNOTATION,
     ALWAYS,
     {'\t'},
     "Tab Shift-Tab",
     "next hot spot, previous hot spot"},
    {ACTION_PREVIOUS, IN_PROFILE, ALWAYS, {KEY_BTAB}, NULL, NULL},
    {ACTION_OPEN, IN_ANNOTATION, ALWAYS, {ENTER}, "Enter", "follow the jump or call"},
    {ACTION_RETURN,
     IN_ANNOTATION,
     ALWAYS,
     {KEY_BACKSPACE, 127, '\b'},
     "Backspace",
     "return from a jump"},
    {ACTION_SOURCE, IN_ANNOTATION, ALWAYS, {'s'}, "s", "show or hide the source"},
    {ACTION_LINES,
     IN_ANNOTATION,
     ALWAYS,
     {'l'},
     "l",
     "the source alone, with the cost of each line"},
    {ACTION_BYTES, IN_ANNOTATION, ALWAYS, {'b'}, "b", "show or hide the bytes"},
    {ACTION_PERCENT, IN_ANNOTATION, ALWAYS, {'p'}, "p", "shares of the function, or of all"},
    {ACTION_NEXT_SITE, IN_ANNOTATION, ALWAYS, {']'}, "]", "the next place that has this function"},
    {ACTION_SEARCH, IN_FLAME | IN_ANNOTATION, ALWAYS, {'/'}, "/ n", "search, next match"},
    {ACTION_NEXT_MATCH, IN_FLAME | IN_ANNOTATION, ALWAYS, {'n'}, NULL, NULL},
    {ACTION_DELAY, IN_PROFILE, LIVE, {'d'}, "d", "set the delay between updates"},
    {ACTION_ZERO, IN_PROFILE, LIVE, {'z'}, "z", "zero the counts"},
    {ACTION_FREEZE, IN_PROFILE, LIVE, {' '}, "Space", "freeze, or go on"},
    {ACTION_WALL_TIME,
     IN_FUNCTIONS | IN_FLAME,
     LIVE,
     {'W'},
     "W",
     "start again with waiting too, or without it"},
    {ACTION_WARNINGS, IN_PROFILE, ALWAYS, {'w'}, "w", "notes and warnings"},
    {ACTION_HELP, IN_PROFILE, ALWAYS, {'h', 'H', '?', KEY_F(1)}, "h H ?", "help"},
    {ACTION_BACK, ANYWHERE, ALWAYS, {KEY_ESCAPE}, "Esc", "zoom out, or go back"},
    {ACTION_LEAVE, ANYWHERE, ALWAYS, {'q', 'Q'}, "q Q", "leave this view"},
};

static bool applies(const struct binding *binding, unsigned scope, bool is_live)
{
    return (binding->scopes & scope) && binding->mode != (is_live ? RECORDED : LIVE);
}

enum action key_action(int key, unsigned scope, bool is_live)
{
    array_each (binding, bindings)
        array_each (own, binding->keys)
            if (key && *own == key && applies(binding, scope, is_live))
                return binding->action;
    return ACTION_NONE;
}

void keys_describe(string_vec *lines, unsigned scope, bool is_live)
{
    array_each (binding, bindings)
        if (binding->label && applies(binding, scope, is_live))
            vec_push(lines, xasprintf("%-18s %s", binding->label, binding->help));
}
