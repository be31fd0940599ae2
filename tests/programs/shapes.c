/* shapes MODE [MS]: stacks of shapes that unwinders get wrong. */
#include <pthread.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define DEPTH 2000

static volatile unsigned long sink;
static char **arguments;

KEEP void hot(void)
{
    while (!time_is_up)
        sink++;
}

KEEP void nest(int depth)
{
    volatile char frame[64];
    frame[0] = 1;
    if (depth)
        nest(depth - 1);
    else
        hot();
    sink += frame[0];
}

KEEP void deep(void)
{
    nest(DEPTH - 1);
    NO_TAIL_CALL();
}

KEEP long frameless(long value)
{
    return value * 3;
}

KEEP long framed(long value)
{
#ifdef __x86_64__
    __asm__ volatile("" ::: "rbx", "rbp", "r12", "r13", "r14", "r15");
#else
    __asm__ volatile("" ::: "x19", "x20", "x21", "x22", "x30");
#endif
    return value + 1;
}

/* Nearly every sample is in a prologue, an epilogue, a frameless leaf or a PLT stub. */
KEEP void tiny(void)
{
    const char *volatile text = "x";
    while (!time_is_up)
        sink = (unsigned long)framed(frameless((long)strlen(text)));
}

KEEP __attribute__((noreturn)) void never_returns(void)
{
    hot();
    _exit(0);
}

KEEP void ends_in_call(void)
{
    sink = 1;
    never_returns();
}

KEEP void neighbour(void)
{
    sink = 2;
}

/* It never returns, so the stack that it interrupted stays as it is for every sample. */
KEEP void handler(int number)
{
    hot();
    _exit(number != SIGVTALRM);
}

/* The timer counts time in user space, so the signal comes in this loop and not in the call. */
KEEP void interrupted(int flags)
{
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, 0}, {0, 5000}}, NULL);
    while (!time_is_up)
        sink++;
}

KEEP void in_signal(void)
{
    interrupted(0);
    NO_TAIL_CALL();
}

static void do_nothing(int number)
{
    sink = number;
}

KEEP void raises(void)
{
    signal(SIGUSR1, do_nothing);
    while (!time_is_up)
        raise(SIGUSR1);
}

KEEP void on_alternate_stack(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    interrupted(SA_ONSTACK);
    NO_TAIL_CALL();
}

KEEP void read_clock(void)
{
    struct timespec now;
    while (!time_is_up)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

#define WORKER(name)                                                                               \
    KEEP void *name(void *unused)                                                                  \
    {                                                                                              \
        pthread_setname_np(pthread_self(), #name);                                                 \
        hot();                                                                                     \
        NO_TAIL_CALL();                                                                            \
        return unused;                                                                             \
    }

WORKER(worker0)
WORKER(worker1)
WORKER(worker2)
WORKER(worker3)

KEEP void threads(void)
{
    void *(*const workers[])(void *) = {worker0, worker1, worker2, worker3};
    pthread_t ids[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&ids[i], NULL, workers[i], NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
}

KEEP void in_child(void)
{
    run_for(150);
    hot();
    execv(arguments[3], arguments + 3);
    _exit(1);
}

KEEP void fork_and_exec(void)
{
    if (fork() == 0)
        in_child();
    hot();
    wait(NULL);
}

KEEP void odd_name(void)
{
    pthread_setname_np(pthread_self(), "a b;[\"\\\033[1m\xff");
    hot();
    NO_TAIL_CALL();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"deep", deep},        {"tiny", tiny},       {"noreturn", ends_in_call},
        {"signal", in_signal}, {"raise", raises},    {"altstack", on_alternate_stack},
        {"clock", read_clock}, {"threads", threads}, {"fork", fork_and_exec},
        {"name", odd_name},
    };
    arguments = words;
    run_for(argument(count, words, 2, 200));
    for (size_t i = 0; count > 1 && i < sizeof(modes) / sizeof(modes[0]); i++)
        if (strcmp(words[1], modes[i].name) == 0)
            modes[i].run();
    return 0;
}
