/*
 * requests CAUSE COUNT [queue|wait]: one call of handle() in 200 is slow, for the CAUSE work,
 * sleep, lock, two (kinds of work) or none. It prints each call's length in nanoseconds. With
 * `queue`, a worker takes the requests from a pipe, one at a time. With `wait`, it starts on a line
 * of input. With `batch`, it waits in one place at its start, and seldom after.
 */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

#ifndef USUAL
#define USUAL 500000
#endif
#define SLOW 20000000
#define ONE_IN 200

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t reload_is_due, reload_has_begun;
static const char *cause;
static int requests[2], replies[2];

static KEEP void burn(long nanoseconds)
{
    static volatile long sum;
    for (long end = nanoseconds_on(CLOCK_MONOTONIC) + nanoseconds;
         nanoseconds_on(CLOCK_MONOTONIC) < end;)
        for (int i = 0; i < 200; i++)
            sum += i;
}

static KEEP void parse(void)
{
    burn(USUAL);
    NO_TAIL_CALL();
}

static KEEP void rebuild_index(void)
{
    burn(SLOW); /* the rare work */
    NO_TAIL_CALL();
}

static KEEP void flush_log(void)
{
    usleep(SLOW / 1000); /* the rare sleep */
    NO_TAIL_CALL();
}

static KEEP void look_up(void)
{
    pthread_mutex_lock(&table_lock); /* the rare wait */
    pthread_mutex_unlock(&table_lock);
    NO_TAIL_CALL();
}

static KEEP void reload_table(void)
{
    burn(SLOW); /* the rare holder */
    NO_TAIL_CALL();
}

static void *reloader(void *unused)
{
    while (sem_wait(&reload_is_due) == 0) {
        pthread_mutex_lock(&table_lock);
        sem_post(&reload_has_begun);
        reload_table();
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

static int is_rare(long number, const char *kind)
{
    return number % ONE_IN == ONE_IN / 2 && strcmp(cause, kind) == 0;
}

KEEP void handle(long number)
{
    look_up();
    parse();
    if (is_rare(number, "work"))
        rebuild_index();
    if (is_rare(number, "two"))
        (number / ONE_IN % 2 ? rebuild_index : reload_table)();
    if (is_rare(number, "sleep"))
        flush_log();
    NO_TAIL_CALL();
}

static KEEP void *worker(void *unused)
{
    for (long number; read(requests[0], &number, sizeof(number)) > 0;) {
        handle(number);
        if (write(replies[1], "", 1) != 1)
            abort();
    }
    return unused;
}

static inline __attribute__((always_inline)) void ask(long number)
{
    char reply;
    if (write(requests[1], &number, sizeof(number)) < 0 || read(replies[0], &reply, 1) != 1)
        abort();
    usleep(100);
}

static KEEP void work_in_batch(void)
{
    char reply;
    for (long i = 0; i < 100; i++)
        if (write(requests[1], &i, sizeof(i)) < 0 || read(replies[0], &reply, 1) != 1)
            abort();
    for (long i = 0; i < 5; i++, rebuild_index())
        ask(i);
}

int main(int count, char **words)
{
    long calls = argument(count, words, 2, 1000), *lengths = calloc(calls, sizeof(*lengths));
    const char *way = count > 3 ? words[3] : "";
    int has_queue = strcmp(way, "queue") == 0;
    pthread_t thread;
    cause = words[1];
    pthread_create(&thread, NULL, reloader, NULL);
    if ((has_queue || strcmp(way, "batch") == 0) && !pipe(requests) && !pipe(replies))
        pthread_create(&thread, NULL, worker, NULL);
    if (strcmp(way, "wait") == 0 && puts("ready") > 0 && !fflush(stdout))
        getchar();
    if (strcmp(way, "batch") == 0)
        work_in_batch();
    for (long i = 0; i < calls; i++) {
        if (is_rare(i, "lock") && sem_post(&reload_is_due) == 0)
            sem_wait(&reload_has_begun);
        long start = nanoseconds_on(CLOCK_MONOTONIC);
        if (has_queue)
            ask(i);
        else
            handle(i); /* the caller */
        lengths[i] = nanoseconds_on(CLOCK_MONOTONIC) - start;
    }
    for (long i = 0; i < calls; i++)
        printf("%ld\n", lengths[i]);
    free(lengths);
}
