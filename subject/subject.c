/*
 * The program that `ferv doctor --self-test` profiles. ferv carries it within itself, with its
 * symbols, and knows the functions below by name.
 *
 * Work is measured out in CPU time, so that a busy machine gives as many samples as an idle one.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/process/subject_protocol.h"

#define SHARES_TIME (800 * MILLISECOND)
#define WORK_TIME (200 * MILLISECOND)
#define WAIT_TIME (200 * MILLISECOND)
#define LONGEST_PART (8 * SECOND) /* by the wall, however little CPU time it is given */
#define TURN 200000               /* rounds of the loop, between looks at the clock */
#define LARGE_FRAME 640           /* so many of these do not fit in the largest copy */
#define FEWEST_THREADS 4
#define MOST_THREADS 256
#define PAGES 2000
#define NAPS 200

#if defined(__clang__)
#define APART __attribute__((noinline, not_tail_called))
#else
#define APART __attribute__((noipa))
#endif

/* A function that keeps its frame, and its name even if the build strips this program. */
#define KNOWN(declaration)                                                                         \
    APART declaration;                                                                             \
    declaration
/* After a call, stops it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static FILE *results;
static u64 deadline;

static void tell(const char *name, u64 value)
{
    fprintf(results, "%s %ld %llu\n", name, syscall(SYS_gettid), (unsigned long long)value);
}

static _Noreturn void give_up(const char *what)
{
    perror(what);
    exit(EXIT_FAILURE);
}

static u64 own_time(void)
{
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* Returns the number of instructions that it has run, or 0 if that is unknown. */
static ALWAYS_INLINE u64 loop(u64 rounds)
{
    u64 left = rounds;
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(left) : : "cc");
#elif defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(left) : : "cc");
#else
    while (left--)
        __asm__ volatile("");
    rounds = 0;
#endif
    return 2 * rounds;
}

/* Returns the number of instructions in its loop, and tells the time under the caller's name. */
static ALWAYS_INLINE u64 work(const char *name)
{
    u64 start = own_time(), instructions = 0;
    do
        instructions += loop(5 * TURN);
    while (own_time() - start < WORK_TIME && clock_now() < deadline);
    tell(name, own_time() - start);
    return instructions;
}

#define WORKER(name)                                                                               \
    KNOWN(void name(void))                                                                         \
    {                                                                                              \
        work(#name);                                                                               \
        NO_TAIL_CALL();                                                                            \
    }

/* Each reads the clock itself: a busy machine often takes the CPU away just there. */
#define SHARE(name, weight)                                                                        \
    KNOWN(u64 name(u64 rounds))                                                                    \
    {                                                                                              \
        loop((weight)*rounds);                                                                     \
        u64 now = own_time();                                                                      \
        NO_TAIL_CALL();                                                                            \
        return now;                                                                                \
    }

SHARE(share_large, 6)
SHARE(share_medium, 3)
SHARE(share_small, 1)

/* Short turns, so that all three meet the same speeds; uneven, so that no rate keeps in step. */
static void take_shares(void)
{
    static const struct {
        const char *name;
        u64 (*run)(u64 rounds);
    } shares[] = {
        {"share_large", share_large}, {"share_medium", share_medium}, {"share_small", share_small}};
    u64 times[ARRAY_SIZE(shares)] = {0}, start = own_time(), last = start;
    for (unsigned seed = 1; last - start < SHARES_TIME && clock_now() < deadline;)
        for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
            u64 now = shares[i].run(TURN / 2 + (u64)rand_r(&seed) % TURN);
            times[i] += now - last;
            last = now;
        }
    for (size_t i = 0; i < ARRAY_SIZE(shares); i++)
        tell(shares[i].name, times[i]);
}

static void nap(u64 time)
{
    struct timespec left = ns_to_timespec(time);
    while (nanosleep(&left, &left) != 0)
        continue;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static _Atomic u64 lock_wanted, lock_freed;

KNOWN(void known_sleep(void))
{
    struct timespec left = ns_to_timespec(WAIT_TIME);
    u64 start = clock_now();
    while (nanosleep(&left, &left) != 0)
        continue;
    tell("known_sleep:most", clock_now() - start);
    tell("known_sleep", WAIT_TIME);
}

static void *hold_lock(UNUSED void *nothing)
{
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&barrier);
    while (!lock_wanted)
        nap(MILLISECOND);
    nap(WAIT_TIME);
    lock_freed = clock_now();
    pthread_mutex_unlock(&lock);
    return NULL;
}

KNOWN(void known_lock_wait(void))
{
    lock_wanted = clock_now();
    pthread_mutex_lock(&lock);
    tell("known_lock_wait:most", clock_now() - lock_wanted);
    tell("known_lock_wait", lock_freed - lock_wanted);
    pthread_mutex_unlock(&lock);
}

static void run_and_wait(UNUSED char **cpus)
{
    pthread_t holder;
    take_shares();
    known_sleep();
    pthread_barrier_init(&barrier, NULL, 2);
    if (pthread_create(&holder, NULL, hold_lock, NULL) != 0)
        give_up("cannot start a thread");
    pthread_barrier_wait(&barrier);
    known_lock_wait();
    pthread_join(holder, NULL);
}

WORKER(chain_leaf)
WORKER(deep_leaf)
WORKER(large_leaf)

KNOWN(void chain_inner(void))
{
    chain_leaf();
    NO_TAIL_CALL();
}

KNOWN(void chain_outer(void))
{
    chain_inner();
    NO_TAIL_CALL();
}

KNOWN(void deep_step(unsigned depth))
{
    if (depth > 1)
        deep_step(depth - 1);
    else
        deep_leaf();
    NO_TAIL_CALL();
}

KNOWN(void large_step(unsigned depth))
{
    char room[LARGE_FRAME];
    if (depth > 1)
        large_step(depth - 1);
    else
        large_leaf();
    __asm__ volatile("" : : "r"(room) : "memory");
}

KNOWN(void make_stacks(UNUSED char **cpus))
{
    chain_outer();
    deep_step(SUBJECT_DEPTH);
    large_step(SUBJECT_DEPTH);
    NO_TAIL_CALL();
}

WORKER(thread_leaf)

KNOWN(void *thread_start(UNUSED void *nothing))
{
    thread_leaf();
    NO_TAIL_CALL();
    return NULL;
}

static void start_threads(UNUSED char **cpus)
{
    pthread_t threads[MOST_THREADS];
    cpu_set_t allowed;
    int wanted =
        sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : MOST_THREADS;
    int count = 0;
    wanted = MIN(MAX(wanted, FEWEST_THREADS), MOST_THREADS);
    while (count < wanted && pthread_create(&threads[count], NULL, thread_start, NULL) == 0)
        count++;
    if (!count)
        give_up("cannot start a thread");
    while (count--)
        pthread_join(threads[count], NULL);
}

WORKER(on_cores_0)
WORKER(on_cores_1)
WORKER(on_cores_2)
WORKER(on_cores_3)

static void visit_cores(char **cpus)
{
    void (*const workers[SUBJECT_MOST_KINDS])(void) = {on_cores_0, on_cores_1, on_cores_2,
                                                       on_cores_3};
    for (size_t i = 0; i < SUBJECT_MOST_KINDS && cpus[i]; i++) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(strtoul(cpus[i], NULL, 10), &one);
        if (sched_setaffinity(0, sizeof(one), &one) != 0)
            give_up("cannot move to another CPU");
        workers[i]();
    }
}

static void make_counts(UNUSED char **cpus)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    char *pages =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        give_up("cannot map memory");
    madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        ((volatile char *)pages)[i * page] = 1;
    munmap(pages, PAGES * page);
    for (size_t i = 0; i < NAPS; i++)
        nap(100 * MICROSECOND);
    tell("instructions", work("loop"));
    /* The kernel's totals also hold the start of the process, part of which is not counted. */
    getrusage(RUSAGE_SELF, &after);
    tell("time", own_time());
    tell("faults", (u64)(after.ru_minflt - before.ru_minflt));
    tell("faults:most", (u64)(after.ru_minflt + after.ru_majflt));
    tell("switches", (u64)(after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw));
    tell("switches:most", (u64)(after.ru_nvcsw + after.ru_nivcsw));
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(char **cpus);
    } parts[] = {{"run", run_and_wait},
                 {"stacks", make_stacks},
                 {"threads", start_threads},
                 {"cores", visit_cores},
                 {"counts", make_counts}};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL); /* ferv holds back those that would end it */
    if (count < 3 || !(results = fopen(words[2], "w")))
        give_up("cannot write the results");
    deadline = clock_now() + LONGEST_PART;
    array_each (part, parts)
        if (text_equal(part->name, words[1]))
            part->run(words + 3);
    if (fclose(results) != 0)
        give_up("cannot write the results");
    return 0;
}
