/* main naps until another thread sets a flag. Only timers wake it, so no wake-up shows the cause.
 */
#include "cause.h"

static atomic_bool is_ready;

static KEEP void build_index(void)
{
    if (!is_fixed)
        COMPUTE(1200 * MS);
}

static KEEP void *indexer(void *unused)
{
    ON_PATH(build_index);
    is_ready = true;
    return unused;
}

static KEEP void poll_until_ready(void)
{
    while (!is_ready)
        usleep(10 * MS);
}

int main(int count, char **words)
{
    (void)count;
    begin(words);
    start_thread(indexer, NULL);
    poll_until_ready();
    return finish();
}
