/* Does a known number of something: `counted WHAT N [THREADS]`. */
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

volatile int written;
static long times;

/* Two instructions each time round. */
static void *loop(void *unused)
{
    long left = times;
#ifdef __x86_64__
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(left) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(left) : : "cc");
#endif
    return unused;
}

static void *sleeps(void *unused)
{
    for (long i = 0; i < times; i++)
        usleep(200);
    return unused;
}

static void *faults(void *unused)
{
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, times * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, times * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < times; i++)
        memory[i * page] = 1;
    return unused;
}

static void *writes(void *unused)
{
    for (long i = 0; i < times; i++)
        written = 1;
    return unused;
}

KEEP void called(void)
{
    getppid();
    NO_TAIL_CALL();
}

static KEEP void *calls(void *unused)
{
    for (long i = 0; i < times; i++)
        called();
    return unused;
}

static void *yield_once(void *unused)
{
    sched_yield();
    return unused;
}

/* Each call follows the end of a thread that has taken turns with this one. */
static void *turns(void *unused)
{
    for (long i = 0; i < times; i++) {
        pthread_t other;
        pthread_create(&other, NULL, yield_once, NULL);
        for (long j = 0; j < i % 3; j++)
            sched_yield();
        pthread_join(other, NULL);
        called();
    }
    return unused;
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } modes[] = {{"loop", loop},     {"sleeps", sleeps}, {"faults", faults},
                 {"writes", writes}, {"calls", calls},   {"turns", turns}};
    pthread_t threads[8];
    char go;
    long thread_count = argument(count, words, 3, 0) % 8;
    times = argument(count, words, 2, 0);
    if (getenv("WAIT") && read(STDIN_FILENO, &go, 1) < 0)
        return 1;
    for (size_t i = 0; count > 1 && i < sizeof(modes) / sizeof(modes[0]); i++) {
        if (strcmp(words[1], modes[i].name) != 0)
            continue;
        if (!thread_count)
            modes[i].run(NULL);
        for (long j = 0; j < thread_count; j++)
            pthread_create(&threads[j], NULL, modes[i].run, NULL);
        for (long j = 0; j < thread_count; j++)
            pthread_join(threads[j], NULL);
    }
    return 0;
}
