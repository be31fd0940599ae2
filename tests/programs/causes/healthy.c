/* main computes, while many threads wait in various ways for work that never comes. */
#include <semaphore.h>
#include <sys/epoll.h>

#include "cause.h"

#define OF_EACH_KIND 6

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static sem_t tickets;
static int commands[2];

static KEEP void *await_job(void *unused)
{
    pthread_mutex_lock(&mutex);
    while (pthread_cond_wait(&has_job, &mutex) == 0)
        continue;
    return unused;
}

static KEEP void *await_ticket(void *unused)
{
    sem_wait(&tickets);
    return unused;
}

static KEEP void *await_event(void *unused)
{
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    return unused;
}

static KEEP void *await_command(void *unused)
{
    char byte;
    MUST(read(commands[0], &byte, 1) == 1);
    return unused;
}

static KEEP void *heartbeat(void *unused)
{
    while (usleep(100 * MS) == 0)
        continue;
    return unused;
}

static KEEP void solve_system(void)
{
    if (!is_fixed)
        COMPUTE(1100 * MS);
}

static KEEP void check_residual(void)
{
    COMPUTE(100 * MS);
}

int main(int count, char **words)
{
    Task *const idlers[] = {await_job, await_ticket, await_event, await_command, heartbeat};
    (void)count;
    begin(words);
    sem_init(&tickets, 0, 0);
    MUST(pipe(commands) == 0);
    for (size_t i = 0; i < OF_EACH_KIND * sizeof idlers / sizeof *idlers; i++)
        start_thread(idlers[i / OF_EACH_KIND], NULL);
    ON_PATH(solve_system);
    ON_PATH(check_residual);
    return finish();
}
