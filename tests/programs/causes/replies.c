/*
 * The end waits for slow replies from a socket, while another thread is busy.
 *
 *   child          a child replies
 *   child joined   the end waits for the busy thread too, which limits what a fix can save
 *   outside PATH   the replies come from the Unix socket PATH
 *   serve PATH     replies there until it is killed, and prints "ready" once it listens
 */
#include <sys/socket.h>
#include <sys/un.h>

#include "cause.h"

#define REQUESTS 24

static KEEP void search_archive(void)
{
    if (!is_fixed)
        usleep(50 * MS);
    NO_TAIL_CALL();
}

static KEEP void *replier(void *connection)
{
    char byte;
    while (read(*(int *)connection, &byte, 1) == 1) {
        ON_PATH(search_archive);
        send(*(int *)connection, &byte, 1, MSG_NOSIGNAL);
    }
    return NULL;
}

static KEEP void fetch_reply(int connection)
{
    char byte = '?';
    if (!is_fixed)
        MUST(write(connection, &byte, 1) == 1 && read(connection, &byte, 1) == 1);
}

static KEEP void compress_logs(void)
{
    COMPUTE(is_given("joined") ? 450 * MS : 60000 * MS);
}

static KEEP void *housekeeper(void *unused)
{
    compress_logs();
    return unused;
}

static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

static KEEP void serve(const char *path)
{
    struct sockaddr_un address = address_of(path);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    MUST(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 8) == 0);
    puts("ready");
    fflush(stdout);
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0; close(connection))
        replier(&connection);
}

static KEEP void ask_outside(const char *path)
{
    struct sockaddr_un address = address_of(path);
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    MUST(connect(connection, (void *)&address, sizeof address) == 0);
    start_thread(housekeeper, NULL);
    for (int i = 0; i < REQUESTS; i++)
        ON_PATH(fetch_reply, connection);
}

static KEEP void ask_child(void)
{
    int ends[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    Runner child = start_child(replier, &ends[1]), busy = start_thread(housekeeper, NULL);
    for (int i = 0; i < REQUESTS; i++)
        fetch_reply(ends[0]);
    if (is_given("joined"))
        join(busy);
    shutdown(ends[0], SHUT_WR);
    join(child);
}

int main(int count, char **words)
{
    begin(words);
    if (count > 2 && is_given("serve"))
        serve(words[2]);
    else if (count > 2 && is_given("outside"))
        ask_outside(words[2]);
    else
        ask_child();
    return finish();
}
