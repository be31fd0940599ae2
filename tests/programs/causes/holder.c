/*
 * Workers need a lock briefly, and a reloader holds it nine tenths of the time.
 *
 *   mutex, rwlock, semaphore   the kind of lock, between threads
 *   sysv, flock, fcntl         or between processes; the last two make a file in this folder
 *   computing                  the holder computes, where it would sleep
 *   timed                      main ends the work after a sleep, so that no fix saves any time
 */
#include <fcntl.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/sem.h>

#include "cause.h"

#define QUERIES 130
#define LOCK_FILE "holder.lock"

static enum {
    MUTEX,
    RWLOCK,
    SEMAPHORE,
    SYSV,
    FLOCK,
    FCNTL,
    KINDS
} kind;
static const char *const kind_names[] = {"mutex", "rwlock", "semaphore", "sysv", "flock", "fcntl"};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static sem_t semaphore;
static int set, file;
static bool is_timed;
static atomic_bool is_over;

static KEEP void lock_table(bool to_write)
{
    if (kind == MUTEX)
        pthread_mutex_lock(&mutex);
    else if (kind == RWLOCK && to_write)
        pthread_rwlock_wrlock(&rwlock);
    else if (kind == RWLOCK)
        pthread_rwlock_rdlock(&rwlock);
    else if (kind == SEMAPHORE)
        MUST(sem_wait(&semaphore) == 0);
    else if (kind == SYSV)
        MUST(semop(set, &(struct sembuf){.sem_op = -1}, 1) == 0);
    else if (kind == FLOCK)
        MUST(flock(file, LOCK_EX) == 0);
    else
        MUST(fcntl(file, F_SETLKW, &(struct flock){.l_type = F_WRLCK}) == 0);
    NO_TAIL_CALL();
}

static KEEP void unlock_table(void)
{
    if (kind == MUTEX)
        pthread_mutex_unlock(&mutex);
    else if (kind == RWLOCK)
        pthread_rwlock_unlock(&rwlock);
    else if (kind == SEMAPHORE)
        sem_post(&semaphore);
    else if (kind == SYSV)
        semop(set, &(struct sembuf){.sem_op = 1}, 1);
    else if (kind == FLOCK)
        flock(file, LOCK_UN);
    else
        fcntl(file, F_SETLK, &(struct flock){.l_type = F_UNLCK});
    NO_TAIL_CALL();
}

/* Each process opens the file for itself, as flock's locks belong to the open file. */
static void open_lock(void)
{
    if (kind == FLOCK || kind == FCNTL)
        MUST((file = open(LOCK_FILE, O_RDWR | O_CREAT, 0600)) >= 0);
}

static KEEP void download_prices(void)
{
    if (!is_fixed)
        usleep(45 * MS);
    NO_TAIL_CALL();
}

static KEEP void recompute_prices(void)
{
    if (!is_fixed)
        COMPUTE(45 * MS);
}

static KEEP void reload_table(void)
{
    lock_table(true);
    if (is_given("computing"))
        ON_PATH(recompute_prices);
    else if (is_timed)
        download_prices();
    else
        ON_PATH(download_prices);
    unlock_table();
    NO_TAIL_CALL();
}

static KEEP void *reloader(void *unused)
{
    open_lock();
    while (!is_over) {
        reload_table();
        usleep(5 * MS);
    }
    return unused;
}

static KEEP void find_price(void)
{
    lock_table(false);
    unlock_table();
    NO_TAIL_CALL();
}

static KEEP void format_quote(void)
{
    COMPUTE(100);
}

/* It pauses, so that how far it gets between two reloads depends little on the CPUs. */
static KEEP void *worker(void *unused)
{
    open_lock();
    for (int i = 0; is_timed ? !is_over : i < QUERIES; i++) {
        find_price();
        format_quote();
        if (!is_timed)
            usleep(800);
    }
    return unused;
}

int main(int count, char **words)
{
    (void)count;
    begin(words);
    while (kind < KINDS && !is_given(kind_names[kind]))
        kind++;
    is_timed = is_given("timed");
    MUST(kind < (is_timed ? SYSV : KINDS));
    sem_init(&semaphore, 0, 1);
    if (kind == SYSV) {
        MUST((set = semget(IPC_PRIVATE, 1, 0600)) >= 0);
        unlock_table();
    }

    Runner (*start)(Task *, void *) = kind < SYSV ? start_thread : start_child;
    Runner holder = start(reloader, NULL);
    Runner workers[] = {start(worker, NULL), start(worker, NULL), start(worker, NULL)};
    if (is_timed) {
        usleep(1400 * MS);
        is_over = true;
    }
    for (size_t i = 0; i < sizeof workers / sizeof *workers; i++)
        join(workers[i]);
    if (is_timed)
        join(holder);
    else
        dismiss(holder);

    if (kind == SYSV)
        semctl(set, 0, IPC_RMID);
    if (kind == FLOCK || kind == FCNTL)
        unlink(LOCK_FILE);
    return finish();
}
