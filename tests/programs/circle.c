/* For gprof: shared callees, a recursion, and two functions that call each other. */
#include "spin.h"

static volatile unsigned long sink;

KEEP void work(long steps)
{
    for (long i = 0; i < steps; i++)
        sink++;
}

KEEP void pong(int depth);

KEEP void ping(int depth)
{
    work(20000);
    if (depth)
        pong(depth - 1);
    NO_TAIL_CALL();
}

KEEP void pong(int depth)
{
    ping(depth);
    NO_TAIL_CALL();
}

KEEP void descend(int depth)
{
    for (long i = 0; i < 30000; i++)
        sink++;
    if (depth)
        descend(depth - 1);
    NO_TAIL_CALL();
}

int main(void)
{
    for (int i = 0; i < 500; i++) {
        ping(3);
        descend(4);
        work(50000);
    }
    return 0;
}
