/* fragile KIND: fails if a system call is interrupted or cut short, as ptrace is apt to cause. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define SIZE (4 << 20)

static unsigned char bytes[SIZE];

static int polls(void)
{
    struct epoll_event event;
    int fd = epoll_create1(0);
    for (int i = 0; i < 400; i++) {
        if (i % 40 == 0 && fork() == 0) /* its SIGCHLD is ignored */
            _exit(usleep(2000));
        for (volatile int step = 0; step < 100000; step++)
            continue;
        if (epoll_wait(fd, &event, 1, 1) != 0)
            return 1;
    }
    return 0;
}

static int check_stream(int fd)
{
    unsigned char block[65536];
    size_t total = 0;
    for (ssize_t size; (size = read(fd, block, sizeof(block))) > 0;) {
        for (ssize_t i = 0; i < size; i++)
            if (block[i] != total++ % SIZE % 251)
                return 1;
        if (total % 7 == 0)
            kill(getppid(), SIGWINCH);
    }
    return total != 30L * SIZE;
}

static int writes(void)
{
    int ends[2], status = pipe(ends);
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = i % 251;
    if (fork() == 0)
        _exit(close(ends[1]) || check_stream(ends[0]));
    for (int i = 0; i < 30; i++)
        if (write(ends[1], bytes, SIZE) != SIZE)
            return 1;
    close(ends[1]);
    return wait(&status) < 0 || status;
}

static int reads(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 1000; i++)
        if (read(fd, bytes, SIZE) != SIZE)
            return 1;
    return 0;
}

/* A handler must still interrupt a call. */
static int signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    ualarm(30000, 0);
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 5000) != -1 || !time_is_up;
}

int main(int count, char **words)
{
    const char *kind = count > 1 ? words[1] : "";
    return strcmp(kind, "polls") == 0    ? polls()
           : strcmp(kind, "writes") == 0 ? writes()
           : strcmp(kind, "reads") == 0  ? reads()
                                         : signals();
}
