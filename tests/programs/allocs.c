/*
 * allocs THREADS ROUNDS: each thread, and then a forked child, allocates known amounts.
 * A round is 100 blocks of 24 bytes from `tiny`, and one of 4,800 from `medium`, all freed.
 */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define HOARD_BLOCKS 200000
#define HOARD_SIZE 200
#define LEAK_BLOCKS 10
#define LEAK_SIZE 1000000

static long rounds;
static void *volatile last;
static void *hoard[HOARD_BLOCKS];

KEEP void *tiny(void)
{
    return last = malloc(24);
}

KEEP void *medium(void)
{
    return last = calloc(100, 48);
}

KEEP void *churn(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        for (int i = 0; i < 100; i++)
            free(tiny());
        free(medium());
    }
    return unused;
}

KEEP void hoarder(void)
{
    for (int i = 0; i < HOARD_BLOCKS; i++)
        hoard[i] = malloc(HOARD_SIZE);
    for (int i = 0; i < HOARD_BLOCKS; i++)
        free(hoard[i]);
}

KEEP void leak(void)
{
    volatile unsigned char deep[100000];
    deep[0] = 0;
    for (int i = deep[0]; i < LEAK_BLOCKS; i++)
        last = aligned_alloc(64, LEAK_SIZE);
}

int main(int count, char **words)
{
    pthread_t threads[8];
    long thread_count = argument(count, words, 1, 0) % 8;
    rounds = argument(count, words, 2, 0);
    hoarder();
    closefrom(STDERR_FILENO + 1);
    for (long i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    if (fork() == 0)
        _exit(churn(NULL) != NULL);
    for (long i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    wait(NULL);
    leak();
    return 0;
}
