/*
 * A program of each kind: `waits KIND MILLISECONDS`. It prints the milliseconds that it lived, and
 * those of them in long_sleep and in short_sleep. If OWN_LOCKING names a file, that gets the
 * nanoseconds that all its threads took to get their locks.
 */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_has_work = PTHREAD_COND_INITIALIZER;
static volatile unsigned long sink;
static double deadline, in_long_sleep, in_short_sleep, in_locking;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

KEEP void compute(long steps)
{
    for (long i = 0; i < steps; i++)
        sink = sink * 31 + 7;
}

KEEP void long_sleep(long unit)
{
    double start = now();
    usleep(3 * unit);
    in_long_sleep += now() - start;
}

KEEP void short_sleep(long unit)
{
    volatile char *room = alloca(64 + sink % 64);
    room[0] = 0;
    double start = now();
    usleep(unit);
    in_short_sleep += now() - start;
}

/* The lock itself guards the sum. */
#define TAKE(call)                                                                                 \
    ({                                                                                             \
        double start = now();                                                                      \
        call;                                                                                      \
        in_locking += now() - start;                                                               \
    })

/* A function that does its statement until the deadline. */
#define UNTIL_DEADLINE(name, ...)                                                                  \
    KEEP void *name(void *unused)                                                                  \
    {                                                                                              \
        while (now() < deadline) {                                                                 \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        return unused;                                                                             \
    }

UNTIL_DEADLINE(cpu, compute(100000))
UNTIL_DEADLINE(sleeps, long_sleep(10000), short_sleep(10000))
UNTIL_DEADLINE(naps, long_sleep(200), short_sleep(200))
UNTIL_DEADLINE(update_table, TAKE(pthread_mutex_lock(&table_lock)), compute(200000),
               pthread_mutex_unlock(&table_lock), compute(20000))
UNTIL_DEADLINE(hold_asleep, TAKE(pthread_mutex_lock(&table_lock)), usleep(10000),
               pthread_mutex_unlock(&table_lock), usleep(100))
UNTIL_DEADLINE(write_index, TAKE(pthread_rwlock_wrlock(&index_lock)), usleep(8000),
               pthread_rwlock_unlock(&index_lock), usleep(100))

KEEP void *idle_worker(void *unused)
{
    pthread_mutex_lock(&pool_lock);
    pthread_cond_wait(&pool_has_work, &pool_lock);
    return unused;
}

KEEP void *idle_reader(void *unused)
{
    int ends[2];
    return pipe(ends) == 0 && read(ends[0], ends, 1) ? NULL : unused;
}

KEEP void *io(void *unused)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){{0, 20000000}, {0, 20000000}}, NULL);
    for (unsigned long ticks; now() < deadline && read(timer, &ticks, sizeof(ticks)) > 0;)
        continue;
    return unused;
}

KEEP void *kernel(void *unused)
{
    static char bytes[1 << 16];
    for (int fd = open("/dev/urandom", O_RDONLY);
         now() < deadline && read(fd, bytes, sizeof(bytes)) > 0;)
        continue;
    return unused;
}

KEEP void *faults(void *unused)
{
    for (size_t size = 1 << 20; now() < deadline;) {
        char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < size; at += 4096)
            memory[at] = 1;
        munmap(memory, size);
    }
    return unused;
}

KEEP void *parent(void *unused)
{
    if (fork() == 0)
        _exit(cpu(NULL) != NULL);
    wait(NULL);
    return unused;
}

static void use_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
        int threads, idle_threads;
    } kinds[] = {
        {"cpu", cpu, 0, 0},          {"pool", cpu, 1, 6},
        {"parent", parent, 0, 0},    {"sleeps", sleeps, 0, 0},
        {"naps", naps, 0, 0},        {"io", io, 0, 0},
        {"kernel", kernel, 0, 0},    {"faults", faults, 0, 0},
        {"crowd", cpu, 4, 0},        {"mutex", update_table, 4, 0},
        {"held", hold_asleep, 3, 2}, {"rwlock", write_index, 3, 0},
    };
    double start = now();
    pthread_t threads[8];
    deadline = start + (double)argument(count, words, 2, 300);
    for (size_t i = 0; count > 1 && i < sizeof(kinds) / sizeof(kinds[0]); i++) {
        if (strcmp(words[1], kinds[i].name) != 0)
            continue;
        if (strcmp(words[1], "crowd") == 0)
            use_one_cpu();
        for (int j = 0; j < kinds[i].idle_threads; j++)
            pthread_create(threads, NULL, j % 2 ? idle_reader : idle_worker, NULL);
        for (int j = 0; j < kinds[i].threads; j++)
            pthread_create(&threads[j], NULL, kinds[i].run, NULL);
        if (!kinds[i].threads)
            kinds[i].run(NULL);
        for (int j = 0; j < kinds[i].threads; j++)
            pthread_join(threads[j], NULL);
    }
    printf("%f %f %f\n", now() - start, in_long_sleep, in_short_sleep);
    const char *path = getenv("OWN_LOCKING");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "%.0f\n", in_locking * 1e6);
        fclose(file);
    }
    return 0;
}
