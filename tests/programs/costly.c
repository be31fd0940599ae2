/* Spends argv[1] ms in a divide, inside a function that is inlined into two others. */
#include <sys/mman.h>

#include "spin.h"

static volatile unsigned long sink = 7;

KEEP void callee(void)
{
    sink = sink + 1;
}

static inline __attribute__((always_inline)) unsigned long quotients(unsigned long by, int times)
{
    unsigned long value = 1;
    for (int i = 0; i < times; i++)
        value = (value | 1UL << 62) / by; /* the divide */
    return value;
}

KEEP void divide(void)
{
    sink = quotients(sink % 5 + 3, 3000);
    callee();
    NO_TAIL_CALL();
}

KEEP void lesser(void)
{
    sink = quotients(sink % 7 + 3, 1000);
}

int main(int count, char **words)
{
    run_for(argument(count, words, 1, 200));
    while (!time_is_up) {
        divide();
        lesser();
    }
    return 0;
}
