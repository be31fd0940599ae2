/* The terminal, through ncurses. It is restored after any exit or signal. */
#pragma once

#include "base/util.h"

enum look {
    LOOK_PLAIN,
    LOOK_BAR,
    LOOK_SELECTED,
    LOOK_HEADING,
    LOOK_HOT,
    LOOK_WARM,
    LOOK_ASIDE,
    LOOK_USER_BOX,
    LOOK_OTHER_USER_BOX,
    LOOK_KERNEL_BOX,
    LOOK_MATCH,
    LOOK_COUNT,
};

#define KEY_NONE (-1)
#define KEY_HANGUP (-2)
#define KEY_ESCAPE 27

struct screen {
    struct screen_state *state;
    int input; /* readable when a key has come */
    size_t rows, columns;
};

/* Fails if there is no terminal to read keys from, or none that can place text. */
bool screen_open(struct screen *screen, bool has_colour);
void screen_close(struct screen *screen);

/* One of ncurses' codes, or a byte. KEY_NONE unless `waits`, if there is none yet. */
int screen_read_key(struct screen *screen, bool waits);

void screen_begin(struct screen *screen);
/* Fills `width` columns, or the rest of the row if that is less. */
void screen_put(const struct screen *screen, size_t row, size_t column, size_t width,
                const char *text, enum look look);
void screen_end(void);

enum look look_of_heat(double percent);
