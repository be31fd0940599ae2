/* main -> a -> b -> hot, for argv[1] ms. As a library it is entered at chain_main(). */
#include "spin.h"

#ifndef HOT
#define HOT hot
#endif

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inlined_step(void)
{
    for (int i = 0; i < 1000; i++)
        sink = sink * 31 + 7; /* the hot line */
}

static KEEP void HOT(void)
{
    while (!time_is_up)
        inlined_step();
}

KEEP void b(void)
{
    HOT();
    NO_TAIL_CALL();
}

KEEP void a(void)
{
#ifdef LOCAL_KIB
    volatile char local[LOCAL_KIB * 1024];
    local[0] = 1;
    b();
    sink = local[0];
#else
    b();
#endif
    NO_TAIL_CALL();
}

#ifdef LIBRARY
KEEP void chain_main(long milliseconds)
{
    run_for(milliseconds);
    a();
    NO_TAIL_CALL();
}
#else
int main(int count, char **words)
{
    run_for(argument(count, words, 1, 150));
    a();
    return (int)argument(count, words, 2, 0);
}
#endif
