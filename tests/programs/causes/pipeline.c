/*
 * Three stages, of which the middle one is slow, so that the others wait for it.
 *
 *   threads     with bounded queues and condition variables
 *   processes   with pipes
 *   sleeping    the middle stage sleeps, so that the first has the most CPU time
 */
#include <fcntl.h>
#include <limits.h>

#include "cause.h"

#define ITEMS 100
#define CAPACITY 4

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_room, has_item;
    int length, pipe[2];
} Queue;

static Queue decoded, filtered;
static bool has_pipes;
static char item[PIPE_BUF];

static void open_queue(Queue *queue)
{
    pthread_mutex_init(&queue->mutex, NULL);
    pthread_cond_init(&queue->has_room, NULL);
    pthread_cond_init(&queue->has_item, NULL);
    MUST(pipe(queue->pipe) == 0);
    fcntl(queue->pipe[1], F_SETPIPE_SZ, CAPACITY * PIPE_BUF);
}

static KEEP void put_item(Queue *queue)
{
    if (has_pipes) {
        MUST(write(queue->pipe[1], item, sizeof item) == sizeof item);
        return;
    }
    pthread_mutex_lock(&queue->mutex);
    while (queue->length == CAPACITY)
        pthread_cond_wait(&queue->has_room, &queue->mutex);
    queue->length++;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->has_item);
    NO_TAIL_CALL();
}

static KEEP void take_item(Queue *queue)
{
    if (has_pipes) {
        MUST(read(queue->pipe[0], item, sizeof item) == sizeof item);
        return;
    }
    pthread_mutex_lock(&queue->mutex);
    while (queue->length == 0)
        pthread_cond_wait(&queue->has_item, &queue->mutex);
    queue->length--;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->has_room);
    NO_TAIL_CALL();
}

static KEEP void decode_frame(void)
{
    COMPUTE(600);
}

static KEEP void denoise_frame(void)
{
    if (!is_fixed)
        COMPUTE(12 * MS);
}

static KEEP void throttle_frame(void)
{
    if (!is_fixed)
        usleep(12 * MS);
    NO_TAIL_CALL();
}

static KEEP void encode_frame(void)
{
    COMPUTE(200);
}

static KEEP void *first_stage(void *unused)
{
    for (int i = 0; i < ITEMS; i++) {
        decode_frame();
        put_item(&decoded);
    }
    return unused;
}

static KEEP void *middle_stage(void *unused)
{
    for (int i = 0; i < ITEMS; i++) {
        take_item(&decoded);
        if (is_given("sleeping"))
            ON_PATH(throttle_frame);
        else
            ON_PATH(denoise_frame);
        put_item(&filtered);
    }
    return unused;
}

static KEEP void *last_stage(void *unused)
{
    for (int i = 0; i < ITEMS; i++) {
        take_item(&filtered);
        encode_frame();
    }
    return unused;
}

int main(int count, char **words)
{
    (void)count;
    begin(words);
    has_pipes = is_given("processes");
    open_queue(&decoded);
    open_queue(&filtered);
    Runner (*start)(Task *, void *) = has_pipes ? start_child : start_thread;
    Runner first = start(first_stage, NULL), middle = start(middle_stage, NULL);
    join(start(last_stage, NULL));
    join(middle);
    join(first);
    return finish();
}
