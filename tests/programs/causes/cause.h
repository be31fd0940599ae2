/*
 * What the programs with a known cause share. tests/e2e/cause_programs.py has their answers.
 * Each ends with a line of JSON: its wall time, and how long the end waited for some functions.
 * With the argument "fixed", the function that is the cause returns at once.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../spin.h"

#define MS 1000 /* in microseconds, the unit of COMPUTE and of usleep */
#define MOST_ON_PATH 4

/* A fixed amount of the thread's CPU time. A macro, so that function and line are the user's. */
#define COMPUTE(microseconds)                                                                      \
    do {                                                                                           \
        long goal = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) + 1000L * (microseconds);              \
        while (nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) < goal)                                     \
            for (volatile int step = 0; step < 50000; step++)                                      \
                continue;                                                                          \
    } while (0)

/* Calls a function that the end has to wait for, and notes how long it took. */
#define ON_PATH(function, ...)                                                                     \
    do {                                                                                           \
        long called = now();                                                                       \
        function(__VA_ARGS__);                                                                     \
        add_to_path(#function, now() - called);                                                    \
    } while (0)

#define MUST(condition)                                                                            \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            perror(#condition);                                                                    \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

typedef void *Task(void *);

static bool is_fixed;
static char **arguments;
static long began;

/* Children share it, and have the names at the same addresses. */
static struct {
    _Atomic(const char *) function;
    atomic_long nanoseconds;
} * on_path;

static inline long now(void)
{
    return nanoseconds_on(CLOCK_MONOTONIC);
}

static inline bool is_given(const char *word)
{
    for (char **each = arguments + 1; *each; each++)
        if (strcmp(*each, word) == 0)
            return true;
    return false;
}

static inline void begin(char **words)
{
    began = now();
    arguments = words;
    is_fixed = is_given("fixed");
    on_path = mmap(NULL, MOST_ON_PATH * sizeof *on_path, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(on_path != MAP_FAILED);
}

static inline void add_to_path(const char *function, long nanoseconds)
{
    for (int i = 0; i < MOST_ON_PATH; i++) {
        const char *found = NULL;
        if (atomic_compare_exchange_strong(&on_path[i].function, &found, function) ||
            strcmp(found, function) == 0) {
            on_path[i].nanoseconds += nanoseconds;
            return;
        }
    }
    abort();
}

static inline int finish(void)
{
    printf("{\"wall\": %.6f, \"path\": {", (now() - began) / 1e9);
    for (int i = 0; i < MOST_ON_PATH && on_path[i].function; i++)
        printf("%s\"%s\": %.6f", i ? ", " : "", on_path[i].function, on_path[i].nanoseconds / 1e9);
    puts("}}");
    return fflush(stdout) != 0;
}

/* A thread, or a child that does not outlive its parent. */
typedef struct {
    pthread_t thread;
    pid_t child;
} Runner;

static inline Runner start_thread(Task *task, void *input)
{
    Runner runner = {0};
    MUST(pthread_create(&runner.thread, NULL, task, input) == 0);
    return runner;
}

static inline Runner start_child(Task *task, void *input)
{
    pid_t parent = getpid(), child = fork();
    MUST(child >= 0);
    if (child)
        return (Runner){.child = child};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent)
        task(input);
    _exit(0);
}

static inline void join(Runner runner)
{
    int status = 0;
    if (runner.child)
        MUST(waitpid(runner.child, &status, 0) > 0 && status == 0);
    else
        pthread_join(runner.thread, NULL);
}

/* For one that the end does not wait for. A thread goes with its process. */
static inline void dismiss(Runner runner)
{
    if (runner.child && kill(runner.child, SIGKILL) == 0)
        waitpid(runner.child, NULL, 0);
}
