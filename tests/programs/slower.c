/*
 * slower SHAPE MS: some work among threads that only wait, and a delay of MS of the given shape.
 * One thread ticks, one reads a pipe that stays silent, and two wait on a condition.
 */
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define MS 1000000L
#define STEPS 5

static const char *shape;
static long delay;
static int silent[2], channel[2];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static int is(const char *name)
{
    return strcmp(shape, name) == 0;
}

KEEP static void *tick(void *unused)
{
    for (;;)
        usleep(10000);
    return unused;
}

KEEP static void *listen_idly(void *unused)
{
    char byte;
    return read(silent[0], &byte, 1) ? unused : &silent;
}

KEEP static void *await_jobs(void *unused)
{
    pthread_mutex_lock(&pool_lock);
    for (;;)
        pthread_cond_wait(&never, &pool_lock);
    return unused;
}

KEEP static void compute(long ms)
{
    work_for(ms * MS);
}

KEEP static void back_off(long ms)
{
    usleep(ms * 1000);
    NO_TAIL_CALL();
}

KEEP static void await_reply(long ms)
{
    poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, ms);
    NO_TAIL_CALL();
}

KEEP static void step(void)
{
    compute(30 + (is("work") ? delay / STEPS : 0));
    if (delay && is("reply"))
        await_reply(delay / STEPS);
    else if (delay && !is("work"))
        back_off(delay / STEPS);
    NO_TAIL_CALL();
}

KEEP static void *take_steps(void *unused)
{
    for (int i = 0; i < STEPS; i++) {
        pthread_mutex_lock(&lock);
        step();
        pthread_mutex_unlock(&lock);
        if (write(channel[1], "", 1) != 1)
            abort();
    }
    return unused;
}

KEEP static void consume(void)
{
    char byte;
    for (int i = 0; i < STEPS && read(channel[0], &byte, 1) == 1; i++)
        compute(10);
}

int main(int count, char **words)
{
    void *(*const idlers[])(void *) = {tick, listen_idly, await_jobs, await_jobs};
    pthread_t threads[2];
    shape = words[1];
    delay = argument(count, words, 2, 0);
    if (pipe(silent) != 0 || pipe(channel) != 0)
        abort();
    for (int i = 0; i < 4; i++)
        pthread_create(threads, NULL, idlers[i], NULL);
    if (is("child")) {
        if (fork() == 0)
            _exit(take_steps(NULL) != NULL);
        consume();
        wait(NULL);
    } else {
        int workers = is("lock") ? 2 : 1;
        for (int i = 0; i < workers; i++)
            pthread_create(&threads[i], NULL, take_steps, NULL);
        for (int i = 0; i < workers; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
