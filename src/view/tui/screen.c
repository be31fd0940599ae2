#include "view/tui/screen.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "view/colour.h"

#define ESCAPE_DELAY_MS 25

static const int fatal_signals[] = {SIGHUP, SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                    SIGILL, SIGABRT, SIGBUS,  SIGFPE,  SIGSEGV, SIGXCPU};

struct screen_state {
    SCREEN *terminal;
    FILE *keyboard;
    attr_t looks[LOOK_COUNT];
    struct sigaction actions[ARRAY_SIZE(fatal_signals)];
};

/* endwin() is not among the safe functions, but the process ends here in any case. */
static void restore_and_end(int number)
{
    endwin(); /* NOLINT(bugprone-signal-handler) */
    raise(number);
}

static void choose_looks(struct screen_state *state, bool has_colour)
{
    static const struct {
        short text, background;
        attr_t with_colour, without;
    } looks[LOOK_COUNT] = {
        [LOOK_PLAIN] = {-1, -1, A_NORMAL, A_NORMAL},
        [LOOK_BAR] = {COLOR_WHITE, COLOR_BLUE, A_BOLD, A_REVERSE},
        [LOOK_SELECTED] = {-1, -1, A_REVERSE, A_REVERSE},
        [LOOK_HEADING] = {-1, -1, A_BOLD, A_BOLD},
        [LOOK_HOT] = {COLOR_RED, -1, A_NORMAL, A_BOLD},
        [LOOK_WARM] = {COLOR_GREEN, -1, A_NORMAL, A_NORMAL},
        [LOOK_ASIDE] = {COLOR_CYAN, -1, A_NORMAL, A_NORMAL},
        [LOOK_USER_BOX] = {COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_NORMAL},
        [LOOK_OTHER_USER_BOX] = {COLOR_BLACK, COLOR_RED, A_NORMAL, A_NORMAL},
        [LOOK_KERNEL_BOX] = {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_NORMAL},
        [LOOK_MATCH] = {COLOR_WHITE, COLOR_MAGENTA, A_BOLD, A_BOLD | A_UNDERLINE},
    };
    has_colour = has_colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int look = LOOK_BAR; look < LOOK_COUNT; look++)
        state->looks[look] =
            has_colour && init_pair((short)look, looks[look].text, looks[look].background) == OK
                ? COLOR_PAIR(look) | looks[look].with_colour
                : looks[look].without;
}

/* Names are UTF-8, and a terminal whose locale was never set nearly always is too. */
static void choose_locale(void)
{
    const char *locale = setlocale(LC_CTYPE, "");
    if (!locale || text_equal(locale, "C") || text_equal(locale, "POSIX"))
        setlocale(LC_CTYPE, "C.UTF-8");
}

bool screen_open(struct screen *screen, bool has_colour)
{
    struct screen_state *state = xzalloc(1, sizeof(*state));
    *screen = (struct screen){.state = state};
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &state->actions[i]);
        if (state->actions[i].sa_handler == SIG_DFL)
            sigaction(fatal_signals[i],
                      &(struct sigaction){.sa_handler = restore_and_end, .sa_flags = SA_RESETHAND},
                      NULL);
    }
    choose_locale();
    /* The recording may have come through standard input. */
    state->keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    state->terminal = state->keyboard ? newterm(NULL, stdout, state->keyboard) : NULL;
    if (!state->terminal || !tigetstr("cup")) {
        screen_close(screen);
        return false;
    }
    screen->input = fileno(state->keyboard);
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    choose_looks(state, has_colour);
    screen_begin(screen);
    return true;
}

void screen_close(struct screen *screen)
{
    struct screen_state *state = screen->state;
    if (state->terminal) {
        endwin();
        delscreen(state->terminal);
    }
    if (state->keyboard && state->keyboard != stdin)
        fclose(state->keyboard);
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
        sigaction(fatal_signals[i], &state->actions[i], NULL);
    free(state);
}

int screen_read_key(struct screen *screen, bool waits)
{
    for (;;) {
        int key = getch();
        struct pollfd input = {screen->input, POLLIN, 0};
        if (key != ERR)
            return key;
        /* The limit is for a change of size that comes between the two calls. */
        if (poll(&input, 1, waits ? 500 : 0) > 0 &&
            (input.revents & (POLLHUP | POLLERR | POLLNVAL)))
            return KEY_HANGUP;
        if (!waits)
            return KEY_NONE;
    }
}

void screen_begin(struct screen *screen)
{
    screen->rows = (size_t)MAX(LINES, 4);
    screen->columns = (size_t)MAX(COLS, 1);
    erase();
}

void screen_put(const struct screen *screen, size_t row, size_t column, size_t width,
                const char *text, enum look look)
{
    AUTO_BUFFER line = {0};
    if (column >= screen->columns)
        return;
    printable_put_window(&line, text, 0, MIN(width, screen->columns - column));
    attrset(screen->state->looks[look]);
    mvaddstr((int)row, (int)column, buffer_as_text(&line));
}

void screen_end(void)
{
    refresh();
}

enum look look_of_heat(double percent)
{
    return percent >= HOT_PERCENT ? LOOK_HOT : percent >= WARM_PERCENT ? LOOK_WARM : LOOK_PLAIN;
}
