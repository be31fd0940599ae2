/* A serial phase has most of the wall time, and the parallel one after it most of the CPU time. */
#include "cause.h"

static KEEP void parse_input(void)
{
    if (!is_fixed)
        COMPUTE(800 * MS);
}

static KEEP void transform_rows(void)
{
    COMPUTE(470 * MS);
}

static KEEP void *worker(void *unused)
{
    transform_rows();
    return unused;
}

int main(int count, char **words)
{
    (void)count;
    begin(words);
    ON_PATH(parse_input);
    long forked = now();
    Runner first = start_thread(worker, NULL), second = start_thread(worker, NULL);
    join(first);
    join(second);
    add_to_path("transform_rows", now() - forked);
    return finish();
}
