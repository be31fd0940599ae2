/* A serial phase and a parallel one that do all their work in one helper. */
#include "cause.h"

static KEEP void grind(long time)
{
    COMPUTE(time);
}

static KEEP void load_input(void)
{
    if (!is_fixed)
        grind(800 * MS);
    NO_TAIL_CALL();
}

static KEEP void *crunch(void *unused)
{
    grind(150 * MS);
    return unused;
}

int main(int count, char **words)
{
    begin(words);
    ON_PATH(load_input);
    Runner first = start_thread(crunch, &count), second = start_thread(crunch, &count);
    join(first);
    join(second);
    return finish();
}
