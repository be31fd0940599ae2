#include "cli/console.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"

#define CLEAR_LINE "\r\033[K"
#define PROGRESS_ON_TERMINAL (100 * MILLISECOND)
#define PROGRESS_IN_LOG (2 * SECOND)
#define NARROWEST 60

static void print_line(const char *prefix, const char *text)
{
    AUTO_BUFFER line = {0};
    buffer_text(&line, prefix);
    printable_put(&line, text);
    buffer_u8(&line, '\n');
    file_write_all(STDERR_FILENO, line.items, line.count);
}

static void clear_progress(struct console *console)
{
    if (console->shows_progress)
        file_write_all(STDERR_FILENO, CLEAR_LINE, strlen(CLEAR_LINE));
    console->shows_progress = false;
}

static void show_progress(struct console *console, const char *text)
{
    bool on_terminal = isatty(STDERR_FILENO);
    u64 now = clock_now();
    if (now - console->last_progress < (on_terminal ? PROGRESS_ON_TERMINAL : PROGRESS_IN_LOG))
        return;
    console->last_progress = now;
    if (!on_terminal) {
        print_line("ferv: ", text);
        return;
    }
    AUTO_BUFFER line = {0};
    buffer_text(&line, CLEAR_LINE "ferv: ");
    printable_put_short(&line, text,
                        terminal_width(STDERR_FILENO, NARROWEST) - strlen("ferv: ") - 1);
    file_write_all(STDERR_FILENO, line.items, line.count);
    console->shows_progress = true;
}

static void print_log(const char *text)
{
    AUTO_FREE char *lines = xstrdup(text);
    for (char *rest = lines; rest && *rest;)
        print_line("", strsep(&rest, "\n"));
}

static void emit(void *context, enum diag_level level, const char *text)
{
    struct console *console = context;
    if (console->is_quiet && level != DIAG_WARNING)
        return;
    if (level == DIAG_LOG) {
        clear_progress(console);
        print_log(text);
        return;
    }
    if (console->held) {
        if (level != DIAG_PROGRESS && !string_vec_contains(console->held, text))
            vec_push(console->held, xstrdup(text));
        return;
    }
    if (level == DIAG_PROGRESS && *text) {
        show_progress(console, text);
        return;
    }
    clear_progress(console);
    if (level == DIAG_PROGRESS || string_vec_contains(&console->said, text))
        return;
    vec_push(&console->said, xstrdup(text));
    print_line(level == DIAG_WARNING ? "ferv: warning: " : "ferv: ", text);
}

void console_init(struct console *console)
{
    *console = (struct console){.diag = {.emit = emit, .context = console}};
}

void console_deinit(struct console *console)
{
    clear_progress(console);
    string_vec_deinit(&console->said);
}

void console_warn_all(struct console *console, const string_vec *caveats)
{
    vec_each (caveat, caveats)
        diag_warn(&console->diag, "%s", *caveat);
}

void console_print_error(const struct error *error)
{
    print_line("ferv: ", error->message);
    if (error->remedy)
        print_line("      ", error->remedy);
}

size_t terminal_width(int fd, size_t fallback)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? MAX(size.ws_col, NARROWEST)
                                                            : fallback;
}

bool terminal_has_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR"), *kind = getenv("TERM");
    return isatty(fd) && !(refusal && *refusal) && kind && !text_equal(kind, "dumb");
}
