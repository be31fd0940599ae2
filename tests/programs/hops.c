/* hops MODE: ways from main to `hot` by jumps. LIBRARY is the part behind the PLT, and IN_ONE has
 * both. */
#include <string.h>

#include "spin.h"

#define JUMP_TO(name, next)                                                                        \
    KEEP void name(long count)                                                                     \
    {                                                                                              \
        sink++;                                                                                    \
        next(count);                                                                               \
    }

static volatile unsigned long sink;

void hot(long count);
void in_library(long count);
void chosen(long count);

#if defined(LIBRARY) || defined(IN_ONE)
KEEP void hot(long count)
{
    while (count--)
        sink++;
}

JUMP_TO(in_library, hot)

static KEEP void variant(long count)
{
    hot(count);
    NO_TAIL_CALL();
}

static void (*choose(void))(long)
{
    return variant;
}

void chosen(long count) __attribute__((ifunc("choose")));
#endif

#ifndef LIBRARY
static void (*volatile pointer)(long) = hot;

JUMP_TO(third, hot)
JUMP_TO(second, third)
JUMP_TO(first, second)
JUMP_TO(by_pointer, pointer)

KEEP void either(long count)
{
    if (count & 1)
        second(count);
    else
        in_library(count);
}

KEEP __attribute__((cold)) void seldom(void)
{
    sink = 0;
}

/* GCC moves the loop to a part of its own. */
KEEP void parted(long count)
{
    if (count) {
        seldom();
        while (count--)
            sink++;
        return;
    }
    pointer(count);
}

#define TURNS(mode, function)                                                                      \
    while (strcmp(words[1], mode) == 0 && !time_is_up)                                             \
    function(100000)

int main(int count, char **words)
{
    run_for(argument(count, words, 2, 100));
    TURNS("chain", first);
    TURNS("pointer", by_pointer);
    TURNS("either", either);
    TURNS("library", in_library);
    TURNS("ifunc", chosen);
    TURNS("cold", parted);
    return 0;
}
#endif
