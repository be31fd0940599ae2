/* Threads meet at a barrier after each round, and one of them has more to do before it. */
#include "cause.h"

#define THREADS 4
#define ROUNDS 20

static pthread_barrier_t barrier;

static KEEP void update_cells(void)
{
    COMPUTE(1 * MS);
}

static KEEP void refine_boundary(void)
{
    if (!is_fixed)
        COMPUTE(58 * MS);
}

static KEEP void meet_others(void)
{
    pthread_barrier_wait(&barrier);
    NO_TAIL_CALL();
}

static KEEP void *worker(void *boundary)
{
    for (int i = 0; i < ROUNDS; i++) {
        update_cells();
        if (boundary)
            ON_PATH(refine_boundary);
        meet_others();
    }
    return NULL;
}

int main(int count, char **words)
{
    Runner workers[THREADS];
    (void)count;
    begin(words);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        workers[i] = start_thread(worker, i == 2 ? "north" : NULL);
    for (int i = 0; i < THREADS; i++)
        join(workers[i]);
    return finish();
}
