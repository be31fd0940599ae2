/*
 * crowd N [STEPS]: N idle threads and a stream of short ones. After a line on stdin it starts
 * a busy thread, has the last idle one work too, and ends. Each prints its name and CPU time.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static volatile unsigned long sink;
static sem_t wake;
static long steps;

static KEEP void *work(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (long i = 0; i < steps; i++)
        sink++;
    printf("%s %ld\n", (char *)name, nanoseconds_on(CLOCK_THREAD_CPUTIME_ID));
    return NULL;
}

static void *idle(void *wakes)
{
    pthread_setname_np(pthread_self(), "idle");
    while (!wakes)
        pause();
    sem_wait(&wake);
    return work("woken");
}

static void *brief(void *unused)
{
    return unused;
}

static void *churn(void *unused)
{
    pthread_setname_np(pthread_self(), "churn");
    for (pthread_t thread; pthread_create(&thread, NULL, brief, NULL) == 0; usleep(500))
        pthread_join(thread, NULL);
    return unused;
}

int main(int count, char **words)
{
    pthread_t thread, woken = 0;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    steps = argument(count, words, 2, 200000000);
    sem_init(&wake, 0, 0);
    for (long left = argument(count, words, 1, 1); left--;)
        if (pthread_create(&woken, &small, idle, left ? NULL : &wake) != 0)
            return 1;
    pthread_create(&thread, NULL, churn, NULL);
    puts("ready");
    fflush(stdout);
    getchar();
    sem_post(&wake);
    pthread_create(&thread, NULL, work, "late");
    pthread_join(thread, NULL);
    pthread_join(woken, NULL);
    return 0;
}
