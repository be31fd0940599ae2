/*
 * A parent holds a lock of the kind that is named while two children wait for it, in take().
 * It prints the semaphore set's id, if any; and each child the nanoseconds that it waited.
 * With "turns", they wait briefly, for two files by turns, and through one descriptor.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define WAITERS 2
#define HOLD_US 200000
#define TURNS 300
#define CALL_FUTEX_WAITV 449
#define CALL_FUTEX_WAIT 455
#define WORD_OF_32_BITS 2
#define IS(name) (strcmp(kind, name) == 0)

static const char *kind;
static int file, set = -1;
static sem_t *semaphore;
static struct {
    unsigned word;
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    sem_t semaphore;
} * shared;

static KEEP void word_lock(void)
{
    struct {
        unsigned long value, address;
        unsigned flags, reserved;
    } waiter = {1, (unsigned long)&shared->word, WORD_OF_32_BITS, 0};
    while (__atomic_exchange_n(&shared->word, 1, __ATOMIC_ACQUIRE))
        if (IS("waitv"))
            syscall(CALL_FUTEX_WAITV, &waiter, 1, 0, NULL, 0);
        else
            syscall(CALL_FUTEX_WAIT, &shared->word, 1L, (long)FUTEX_BITSET_MATCH_ANY,
                    WORD_OF_32_BITS, NULL, 0);
}

static KEEP void take(void)
{
    struct flock range = {.l_type = F_WRLCK};
    struct sembuf down = {0, -1, SEM_UNDO};
    if (IS("flock"))
        flock(file, LOCK_EX);
    else if (IS("fcntl") || IS("ofd"))
        fcntl(file, IS("ofd") ? F_OFD_SETLKW : F_SETLKW, &range);
    else if (IS("lockf") && lockf(file, F_LOCK, 0) != 0)
        abort();
    else if (IS("lease"))
        close(open("the.lock", O_WRONLY));
    else if (set >= 0)
        semtimedop(set, &down, 1, IS("semop") ? NULL : &(struct timespec){600, 0});
    else if (semaphore)
        sem_wait(semaphore);
    else if (IS("mutex") || IS("pi") || IS("robust"))
        pthread_mutex_lock(&shared->mutex);
    else if (IS("rwlock"))
        pthread_rwlock_wrlock(&shared->rwlock);
    else if (IS("waitv") || IS("futex2"))
        word_lock();
    NO_TAIL_CALL();
}

static void give(void)
{
    close(file);
    if (set >= 0)
        semop(set, &(struct sembuf){0, 1, SEM_UNDO}, 1);
    else if (semaphore)
        sem_post(semaphore);
    else if (IS("mutex") || IS("pi") || IS("robust"))
        pthread_mutex_unlock(&shared->mutex);
    else if (IS("rwlock"))
        pthread_rwlock_unlock(&shared->rwlock);
    __atomic_store_n(&shared->word, 0, __ATOMIC_RELEASE);
    syscall(SYS_futex, &shared->word, FUTEX_WAKE, WAITERS);
}

static void make_locks(const char *name)
{
    pthread_mutexattr_t of_mutex;
    pthread_rwlockattr_t of_rwlock;
    int memory = open("memory", O_RDWR | O_CREAT, 0600);
    if (ftruncate(memory, sizeof(*shared)) != 0)
        abort();
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
                  MAP_SHARED | (IS("unnamed") ? MAP_ANONYMOUS : 0), memory, 0);
    pthread_mutexattr_init(&of_mutex);
    pthread_mutexattr_setpshared(&of_mutex, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setprotocol(&of_mutex, IS("pi") ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutexattr_setrobust(&of_mutex,
                                IS("robust") ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
    pthread_mutex_init(&shared->mutex, &of_mutex);
    pthread_rwlockattr_init(&of_rwlock);
    pthread_rwlockattr_setpshared(&of_rwlock, PTHREAD_PROCESS_SHARED);
    pthread_rwlock_init(&shared->rwlock, &of_rwlock);
    if (IS("unnamed"))
        sem_init(semaphore = &shared->semaphore, 1, 1);
    if (IS("named"))
        semaphore = sem_open(name, O_CREAT, 0600, 1);
    if (IS("semop") || IS("semtimedop"))
        semctl(set = semget(IPC_PRIVATE, 1, 0600), 0, SETVAL, 1);
    close(open("the.lock", O_RDWR | O_CREAT, 0600));
    file = open("the.lock", IS("lease") ? O_RDONLY : O_RDWR);
}

static KEEP void take_first(int fd)
{
    flock(fd, LOCK_EX);
    NO_TAIL_CALL();
}

static KEEP void take_second(int fd)
{
    flock(fd, LOCK_EX);
    NO_TAIL_CALL();
}

static void take_turns(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        int fd = open(turn / 3 % 2 ? "second" : "first", O_RDWR | O_CREAT, 0600);
        (turn / 3 % 2 ? take_second : take_first)(fd);
        usleep(turn % 7 * 150);
        close(fd);
    }
}

static void wait_as_child(void)
{
    close(file);
    file = IS("lease") ? -1 : open("the.lock", O_RDWR);
    long start = nanoseconds_on(CLOCK_MONOTONIC);
    (IS("turns") ? take_turns : take)();
    dprintf(STDOUT_FILENO, "%ld\n", nanoseconds_on(CLOCK_MONOTONIC) - start);
    give();
    _exit(0);
}

/* With a second argument, it starts once it has read a line. */
int main(int count, char **words)
{
    char name[32];
    kind = words[1];
    snprintf(name, sizeof(name), "/lockers-%d", getpid());
    make_locks(name);
    dprintf(STDOUT_FILENO, "%d %d\n", getpid(), set);
    if (count > 2)
        getchar();
    signal(SIGIO, SIG_IGN);
    if (!IS("lease"))
        take();
    else if (fcntl(file, F_SETLEASE, F_RDLCK) != 0)
        return 1;
    for (int i = 0; i < WAITERS; i++)
        if (fork() == 0)
            wait_as_child();
    usleep(HOLD_US);
    give();
    while (wait(NULL) > 0)
        continue;
    semctl(set, 0, IPC_RMID);
    sem_unlink(name);
}
