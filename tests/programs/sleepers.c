/* sleepers N MS: N threads sleep at the same time. Prints each one's tid and nanoseconds asleep. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

#define MOST_THREADS 4000

static long milliseconds;

static void *sleeper(void *unused)
{
    long start = nanoseconds_on(CLOCK_MONOTONIC);
    usleep(milliseconds * 1000);
    printf("%d %ld\n", gettid(), nanoseconds_on(CLOCK_MONOTONIC) - start);
    return unused;
}

int main(int count, char **words)
{
    static pthread_t threads[MOST_THREADS];
    long thread_count = argument(count, words, 1, 1) % MOST_THREADS;
    milliseconds = argument(count, words, 2, 500);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (long i = 0; i < thread_count; i++)
        if (pthread_create(&threads[i], &small, sleeper, NULL) != 0)
            return 1;
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
