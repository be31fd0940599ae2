/* Threads that wait for ever through one wrapper, each on something else. It prints "ready". */
#include <poll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "cause.h"

static KEEP void wait_until_readable(int fd)
{
    poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
    NO_TAIL_CALL();
}

static KEEP void *serve_clients(void *ends)
{
    wait_until_readable(*(int *)ends);
    return NULL;
}

static KEEP void *watch_log(void *ends)
{
    wait_until_readable(*(int *)ends);
    return ends;
}

static KEEP void *keep_time(void *unused)
{
    wait_until_readable(timerfd_create(CLOCK_MONOTONIC, 0));
    return unused;
}

int main(void)
{
    static int sockets[2], ends[2];
    pthread_t thread;
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && pipe(ends) == 0);
    pthread_create(&thread, NULL, serve_clients, sockets);
    pthread_create(&thread, NULL, watch_log, ends);
    pthread_create(&thread, NULL, keep_time, NULL);
    puts("ready");
    fflush(stdout);
    return pthread_join(thread, NULL);
}
