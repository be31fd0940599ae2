/* bare_label MILLISECONDS: a function that follows assembly with no size, and has no unwind entry.
 */
#include "spin.h"

__asm__(".text; .globl before; .type before, %function; before: ret");

static KEEP void hot(void)
{
    while (!time_is_up)
        continue;
}

int main(int count, char **words)
{
    run_for(argument(count, words, 1, 100));
    hot();
    return 0;
}
