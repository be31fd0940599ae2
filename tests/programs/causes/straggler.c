/* A pool of threads soon does all its tasks but one, and is idle while that one runs. */
#include "cause.h"

#define WORKERS 8
#define TASKS 40
#define SLOW_TASK 33

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_task = PTHREAD_COND_INITIALIZER, all_done = PTHREAD_COND_INITIALIZER;
static int submitted, taken, done;
static bool is_closed;

/* Returns -1 once the pool is closed. */
static KEEP int next_task(void)
{
    pthread_mutex_lock(&mutex);
    while (taken == submitted && !is_closed)
        pthread_cond_wait(&has_task, &mutex);
    int task = is_closed ? -1 : taken++;
    pthread_mutex_unlock(&mutex);
    return task;
}

static KEEP void scale_icon(void)
{
    COMPUTE(2 * MS);
}

static KEEP void stitch_panorama(void)
{
    if (!is_fixed)
        COMPUTE(1100 * MS);
}

static KEEP void *worker(void *unused)
{
    for (int task; (task = next_task()) >= 0;) {
        if (task == SLOW_TASK)
            ON_PATH(stitch_panorama);
        else
            scale_icon();
        pthread_mutex_lock(&mutex);
        if (++done == TASKS)
            pthread_cond_signal(&all_done);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

static KEEP void submit_and_wait(void)
{
    pthread_mutex_lock(&mutex);
    submitted = TASKS;
    pthread_cond_broadcast(&has_task);
    while (done < TASKS)
        pthread_cond_wait(&all_done, &mutex);
    is_closed = true;
    pthread_mutex_unlock(&mutex);
    pthread_cond_broadcast(&has_task);
    NO_TAIL_CALL();
}

int main(int count, char **words)
{
    Runner workers[WORKERS];
    (void)count;
    begin(words);
    for (int i = 0; i < WORKERS; i++)
        workers[i] = start_thread(worker, NULL);
    submit_and_wait();
    for (int i = 0; i < WORKERS; i++)
        join(workers[i]);
    return finish();
}
