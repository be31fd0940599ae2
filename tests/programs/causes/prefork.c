/*
 * A server whose master only waits. It has one busy worker, four idle ones and a janitor, each with
 * a title. It prints "ready" once all have their titles, and runs until it is killed.
 */
#include <poll.h>

#include "cause.h"

#define IDLE_WORKERS 4
#define CHILDREN (IDLE_WORKERS + 2)

static char *title;
static size_t title_room;
static int requests[2], titled[2];

/* A title takes the place of the arguments and of the environment, which follows them. */
static void make_room_for_titles(char **words)
{
    char *end = title = words[0];
    for (char **each = words; *each; each++)
        end += strlen(*each) + 1;
    for (char **each = environ; *each && *each == end; each++)
        end += strlen(*each) + 1;
    title_room = end - title;
    clearenv();
}

static void set_title(const char *role)
{
    memset(title, 0, title_room);
    snprintf(title, title_room, "shop: %s", role);
    MUST(write(titled[1], "", 1) == 1);
}

static KEEP void parse_request(void)
{
    COMPUTE(1 * MS);
}

static KEEP void render_page(void)
{
    if (!is_fixed)
        COMPUTE(9 * MS);
}

static KEEP void *busy_worker(void *unused)
{
    set_title("busy worker");
    for (;;) {
        parse_request();
        render_page();
    }
    return unused;
}

static KEEP void await_request(void)
{
    poll(&(struct pollfd){.fd = requests[0], .events = POLLIN}, 1, -1);
    NO_TAIL_CALL();
}

static KEEP void *idle_worker(void *unused)
{
    set_title("idle worker");
    await_request();
    return unused;
}

static KEEP void *janitor(void *unused)
{
    set_title("janitor");
    while (usleep(200 * MS) == 0)
        COMPUTE(100);
    return unused;
}

static KEEP void supervise(void)
{
    while (wait(NULL) > 0)
        continue;
}

int main(int count, char **words)
{
    char byte;
    (void)count;
    begin(words);
    MUST(pipe(requests) == 0 && pipe(titled) == 0);
    make_room_for_titles(words);
    set_title("master");
    for (int i = 0; i < IDLE_WORKERS; i++)
        start_child(idle_worker, NULL);
    start_child(busy_worker, NULL);
    start_child(janitor, NULL);
    for (int i = 0; i < CHILDREN + 1; i++)
        MUST(read(titled[0], &byte, 1) == 1);
    puts("ready");
    fflush(stdout);
    supervise();
    return 1;
}
