/*
 * brief threads|processes COUNT MICROSECONDS
 *
 * Works for so long in `long_lived`, and then as long in `short_lived`, in a new thread or process
 * that is named "mayfly"; and again. Prints the CPU time of the first function, and of it all.
 */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long turn;

static KEEP long long_lived(void)
{
    return work_for(turn);
}

static KEEP void *short_lived(void *nothing)
{
    prctl(PR_SET_NAME, "mayfly");
    work_for(turn);
    return nothing;
}

static void in_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, short_lived, NULL) || pthread_join(thread, NULL))
        exit(1);
}

static void in_process(void)
{
    pid_t child = fork();
    if (!child) {
        short_lived(NULL);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

int main(int count, char **words)
{
    struct rusage children;
    long own = 0;
    if (count != 4)
        return 2;
    turn = argument(count, words, 3, 0) * 1000;
    for (long left = argument(count, words, 2, 0); left > 0; left--) {
        own += long_lived();
        (strcmp(words[1], "threads") == 0 ? in_thread : in_process)();
    }
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%ld %ld\n", own,
           nanoseconds_on(CLOCK_PROCESS_CPUTIME_ID) +
               (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000000 +
               (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000);
    return 0;
}
