/* One table gives the keys their actions, and the help its text. */
#pragma once

#include "base/vec.h"

enum action {
    ACTION_NONE,
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,
    ACTION_OPEN,
    ACTION_EXPAND_ALL,
    ACTION_COLLAPSE_ALL,
    ACTION_TURN_GRAPH,
    ACTION_ANNOTATE,
    ACTION_FLAME,
    ACTION_ZOOM_MODULE,
    ACTION_ZOOM_THREAD,
    ACTION_ZOOM_KERNEL,
    ACTION_CYCLE_MODES,
    ACTION_CYCLE_ORDER,
    ACTION_SEARCH,
    ACTION_NEXT_MATCH,
    ACTION_NEXT,
    ACTION_PREVIOUS,
    ACTION_RETURN,
    ACTION_NEXT_SITE,
    ACTION_SOURCE,
    ACTION_LINES,
    ACTION_BYTES,
    ACTION_PERCENT,
    ACTION_DELAY,
    ACTION_ZERO,
    ACTION_FREEZE,
    ACTION_WALL_TIME,
    ACTION_WARNINGS,
    ACTION_HELP,
    ACTION_BACK,
    ACTION_LEAVE,
};

enum key_scope_bits {
    IN_FUNCTIONS = 1 << 0,
    IN_FLAME = 1 << 1,
    IN_ANNOTATION = 1 << 2,
    IN_TEXT = 1 << 3,
    IN_SCRIPTS = 1 << 4,
};

enum action key_action(int key, unsigned scope, bool is_live);
/* Appends a line for each key that works there. */
void keys_describe(string_vec *lines, unsigned scope, bool is_live);
