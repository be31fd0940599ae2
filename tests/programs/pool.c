/*
 * pool COUNT MICROSECONDS
 *
 * Starts so many threads named "worker", and as many named "idle". After a line on stdin, each
 * worker works once for so long, by turns with the main thread. Prints the CPU time that the
 * workers and the main thread spent on that, and ends at the end of stdin.
 */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "spin.h"

static sem_t go, done;
static long turn, spent;

static void *serve(void *works)
{
    pthread_setname_np(pthread_self(), works ? "worker" : "idle");
    sem_post(&done);
    if (works) {
        sem_wait(&go);
        spent += work_for(turn);
        sem_post(&done);
    }
    for (;;)
        pause();
    return NULL;
}

int main(int count, char **words)
{
    long workers = argument(count, words, 1, 1);
    pthread_t thread;
    turn = argument(count, words, 2, 500) * 1000;
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    for (long i = 0; i < 2 * workers; i++)
        if (pthread_create(&thread, NULL, serve, i % 2 ? &go : NULL) || sem_wait(&done))
            return 1;
    puts("ready");
    fflush(stdout);
    getchar();
    for (long i = 0; i < workers; i++) {
        sem_post(&go);
        sem_wait(&done);
        spent += work_for(turn);
    }
    printf("%ld\n", spent);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
