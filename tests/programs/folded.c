/* folded MILLISECONDS: three functions with the same code, of which one runs; and one with aliases.
 */
#include "spin.h"

static volatile unsigned long sink;

/* gcc itself folds a static function, unless KEEP forbids it. */
#ifdef BY_COMPILER
#define LINKAGE static
#define APART __attribute__((noinline))
#else
#define LINKAGE
#define APART KEEP
#endif

#define SPINNER(name)                                                                              \
    APART void name(void)                                                                          \
    {                                                                                              \
        while (!time_is_up)                                                                        \
            sink++;                                                                                \
    }

SPINNER(idle)
LINKAGE SPINNER(really_hot) SPINNER(zz_idle)

    static KEEP void inner_release(void)
{
    while (!time_is_up)
        sink += 3;
}

#define ALIAS __attribute__((alias("inner_release")))
ALIAS void release(void);
ALIAS __attribute__((weak)) void rel(void);
ALIAS void internal(void) __asm__("__GI___release_internal");

int main(int count, char **words)
{
    if (count > 5) {
        idle();
        zz_idle();
    }
    run_for(argument(count, words, 1, 100));
    really_hot();
    run_for(argument(count, words, 1, 100));
    release();
    return 0;
}
