/* main naps until another thread sets a flag. Only timers wake it, so no wake-up shows the cause.
 */
#include "cause.h"

static atomic_bool is_ready;
static atomic_int naps;

/* It ends early in a nap. A thread that exits just after one looks as if main had told it to. */
static KEEP void build_index(void)
{
    if (is_fixed)
        return;
    COMPUTE(1200 * MS);
    for (int seen = naps; naps == seen;)
        continue;
    COMPUTE(1 * MS);
}

static KEEP void *indexer(void *unused)
{
    ON_PATH(build_index);
    is_ready = true;
    return unused;
}

static KEEP void poll_until_ready(void)
{
    while (!is_ready) {
        naps++;
        usleep(10 * MS);
    }
}

int main(int count, char **words)
{
    (void)count;
    begin(words);
    start_thread(indexer, NULL);
    poll_until_ready();
    return finish();
}
