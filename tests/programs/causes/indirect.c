/* main waits for a mutex, whose holder waits for a pipe, whose writer is a child that computes. */
#include <semaphore.h>

#include "cause.h"

#define ROUNDS 10

static pthread_mutex_t session = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_stale, is_held;
static int requests[2], replies[2];

static KEEP void derive_key(void)
{
    if (!is_fixed)
        COMPUTE(115 * MS);
}

static KEEP void *signer(void *unused)
{
    for (char byte; read(requests[0], &byte, 1) == 1;) {
        ON_PATH(derive_key);
        MUST(write(replies[1], &byte, 1) == 1);
    }
    return unused;
}

static KEEP void ask_signer(void)
{
    char byte = '?';
    MUST(write(requests[1], &byte, 1) == 1 && read(replies[0], &byte, 1) == 1);
}

static KEEP void *renewer(void *unused)
{
    while (sem_wait(&is_stale) == 0) {
        pthread_mutex_lock(&session);
        sem_post(&is_held);
        ask_signer();
        pthread_mutex_unlock(&session);
    }
    return unused;
}

static KEEP void use_session(void)
{
    pthread_mutex_lock(&session);
    COMPUTE(5 * MS);
    pthread_mutex_unlock(&session);
    NO_TAIL_CALL();
}

int main(int count, char **words)
{
    (void)count;
    begin(words);
    MUST(pipe(requests) == 0 && pipe(replies) == 0);
    sem_init(&is_stale, 0, 0);
    sem_init(&is_held, 0, 0);
    Runner child = start_child(signer, NULL);
    start_thread(renewer, NULL);
    for (int i = 0; i < ROUNDS; i++) {
        sem_post(&is_stale);
        sem_wait(&is_held);
        use_session();
    }
    dismiss(child);
    return finish();
}
