/*
 * For the benchmark: threads pass a byte round a ring of pipes, 50,000 times a second, for as many
 * milliseconds as it is given. It prints its context switches and its seconds. The threads share a
 * CPU and do not preempt each other, so that a pass is one switch on any machine.
 */
#include <sched.h>

#include "cause.h"

#define THREADS 8
#define PASSES_A_MS 50

static int pipes[THREADS][2];
static long passes;

static KEEP void receive(long place)
{
    char byte;
    MUST(read(pipes[place][0], &byte, 1) == 1);
}

/* At several depths, so that the waits have more than one stack. */
static KEEP void descend(long place, long depth)
{
    if (depth)
        descend(place, depth - 1);
    else
        receive(place);
    NO_TAIL_CALL();
}

static KEEP void work_until(long time)
{
    while (now() < time)
        for (volatile int step = 0; step < 200; step++)
            continue;
}

static KEEP void pass_to(long place)
{
    MUST(write(pipes[place % THREADS][1], "", 1) == 1);
}

static KEEP void *member(void *index)
{
    long place = (long)index;
    for (long pass = place; pass < passes; pass += THREADS) {
        descend(place, pass % 7);
        work_until(began + pass * (1000000 / PASSES_A_MS));
        pass_to(place + 1);
    }
    return NULL;
}

int main(int count, char **words)
{
    Runner members[THREADS];
    struct rusage usage;
    cpu_set_t cpus;
    begin(words);
    passes = PASSES_A_MS * argument(count, words, 1, 1000);
    CPU_ZERO(&cpus);
    int cpu = sched_getcpu();
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (long i = 0; i < THREADS; i++)
        MUST(pipe(pipes[i]) == 0);
    for (long i = 0; i < THREADS; i++)
        members[i] = start_thread(member, (void *)i);
    pass_to(0);
    for (long i = 0; i < THREADS; i++)
        join(members[i]);
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld %.6f\n", usage.ru_nvcsw + usage.ru_nivcsw, (now() - began) / 1e9);
    return 0;
}
