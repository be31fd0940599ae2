/* Calls go straight to the kernel: libc's wrappers could cancel the thread in the middle of malloc.
 */
#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "next.h"
#include "words.h"

#define SEND_BUFFER (4 << 20)
#define LONGEST_ADDRESS 32
#define LARGEST_PAGE 65536L

enum lock_state {
    FREE,
    TAKEN,
    WANTED,
};

struct connection {
    int fd;
    ino_t inode; /* the program may close the descriptor, and use its number again */
};

static struct {
    u32 lock; /* for connecting, and for a message and its reply */
    struct sockaddr_un address;
    size_t address_length;
    u64 secret, proof, ticket;
    u32 ferv_pid, ferv_library;
    struct link_greeting greeting;
    struct connection own, inherited;
    long pid;
    bool is_barred;
} channel;

/* The kernel clears it in a child that has a copy of the memory, however that child was made. */
static bool *unforked;

static void lock(void)
{
    if (__atomic_exchange_n(&channel.lock, TAKEN, __ATOMIC_ACQUIRE) == FREE)
        return;
    while (__atomic_exchange_n(&channel.lock, WANTED, __ATOMIC_ACQUIRE) != FREE)
        next.syscall(SYS_futex, &channel.lock, FUTEX_WAIT_PRIVATE, WANTED, NULL);
}

static void unlock(void)
{
    if (__atomic_exchange_n(&channel.lock, FREE, __ATOMIC_RELEASE) == WANTED)
        next.syscall(SYS_futex, &channel.lock, FUTEX_WAKE_PRIVATE, 1);
}

static bool is_open(const struct connection *connection)
{
    struct stat status;
    return connection->inode && next.syscall(SYS_fstat, connection->fd, &status) == 0 &&
           S_ISSOCK(status.st_mode) && status.st_ino == connection->inode;
}

/* Returns whether this was ferv's word of an interpreter. */
static bool heed(u64 word)
{
    if (word == ~channel.proof)
        __atomic_store_n(&channel.greeting.has_interpreter, true, __ATOMIC_RELAXED);
    return word == ~channel.proof;
}

static bool has_interpreter(void)
{
    return __atomic_load_n(&channel.greeting.has_interpreter, __ATOMIC_RELAXED);
}

/* It takes nothing from the socket, as another thread may be waiting for a reply. */
static bool is_told_to_wait(void)
{
    u64 word = 0;
    struct msghdr packet = {.msg_iov = &(struct iovec){&word, sizeof(word)}, .msg_iovlen = 1};
    return next.syscall(SYS_recvmsg, channel.own.fd, &packet, MSG_PEEK | MSG_DONTWAIT) > 0 &&
           heed(word);
}

static u64 receive(int fd, int *descriptor)
{
    u64 reply = 0;
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct msghdr packet = {.msg_iov = &(struct iovec){&reply, sizeof(reply)},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = descriptor ? sizeof(control) : 0};
    if (TEMP_FAILURE_RETRY(next.syscall(SYS_recvmsg, fd, &packet, MSG_CMSG_CLOEXEC)) <= 0)
        return 0;
    if (reply == channel.proof && descriptor && packet.msg_controllen >= CMSG_LEN(sizeof(int)))
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof(int));
    return reply;
}

static bool await_reply(int fd, int *descriptor)
{
    u64 reply = receive(fd, descriptor);
    return (heed(reply) ? receive(fd, descriptor) : reply) == channel.proof;
}

static bool exchange(int fd, struct heap_message *message, const void *more, size_t size,
                     int *descriptor)
{
    struct iovec parts[] = {{message, sizeof(*message)}, {(void *)more, size}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
    message->secret = channel.secret;
    message->has_interpreter = has_interpreter();
    message->pid = (u32)channel.pid;
    message->tid = (u32)next.syscall(SYS_gettid);
    message->time = next_time(CLOCK_MONOTONIC);
    return TEMP_FAILURE_RETRY(next.syscall(SYS_sendmsg, fd, &packet, MSG_NOSIGNAL)) > 0 &&
           (!message->waits || await_reply(fd, descriptor));
}

int link_move_up(int fd)
{
    for (int least = HEAP_HIGH_DESCRIPTOR; fd >= 0 && least > fd; least = least * 3 / 4) {
        int high = (int)next.syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, least);
        if (high >= 0) {
            next.syscall(SYS_close, fd);
            return high;
        }
    }
    return fd;
}

/* Returns -1 on failure. */
static int dial(void)
{
    if (channel.is_barred)
        return -1;
    int fd = link_move_up((int)next.syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    next.syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    if (TEMP_FAILURE_RETRY(
            next.syscall(SYS_connect, fd, &channel.address,
                         offsetof(struct sockaddr_un, sun_path) + 1 + channel.address_length)) == 0)
        return fd;
    next.syscall(SYS_close, fd);
    return -1;
}

/* A child that cannot connect can still say so on its parent's connection. */
static void give_up_inherited(bool has_own)
{
    struct heap_message message = {.news = HEAP_OMITS,
                                   .obstacle = channel.is_barred ? OBSTACLE_SANDBOX
                                                                 : OBSTACLE_NO_CONNECTION,
                                   .address = (u64)channel.pid};
    if (is_open(&channel.inherited)) {
        if (!has_own)
            exchange(channel.inherited.fd, &message, NULL, 0, NULL);
        if (!channel.is_barred)
            next.syscall(SYS_close, channel.inherited.fd);
    }
    channel.inherited.inode = 0;
}

static bool connect_anew(void)
{
    struct heap_message hello = {.news = channel.own.inode ? HEAP_HELLO_AGAIN : HEAP_HELLO,
                                 .waits = true,
                                 .has_go = channel.greeting.has_go,
                                 .ticket = channel.ticket};
    struct stat status;
    int fd = dial();
    give_up_inherited(fd >= 0);
    if (fd < 0 || next.syscall(SYS_fstat, fd, &status) != 0)
        return false;
    channel.own.fd = fd;
    bool is_heard = exchange(fd, &hello, channel.greeting.allocators,
                             channel.greeting.allocator_count * sizeof(struct heap_range), NULL);
    channel.own.inode = status.st_ino;
    return is_heard;
}

bool link_configure(const char *setting)
{
    size_t length = setting ? words_span(setting, ':') : 0;
    if (!length || length > LONGEST_ADDRESS || !setting[length])
        return false;
    channel.address.sun_family = AF_UNIX;
    memcpy(channel.address.sun_path + 1, setting, length);
    channel.address_length = length;
    setting += length + 1;
    channel.secret = words_take_number(&setting);
    channel.proof = words_take_number(&setting);
    channel.ferv_pid = (u32)words_take_number(&setting);
    channel.ferv_library = (u32)words_take_number(&setting);
    channel.ticket = words_take_number(&setting);
    return true;
}

bool link_is_own(const char *setting)
{
    return strncmp(setting, channel.address.sun_path + 1, channel.address_length) == 0;
}

char *link_put_setting(char *at, u64 ticket)
{
    const u64 numbers[] = {channel.secret, channel.proof, channel.ferv_pid, channel.ferv_library,
                           ticket};
    at = words_put(at, channel.address.sun_path + 1);
    array_each (number, numbers)
        at = words_put_number(words_put(at, ":"), *number);
    return at;
}

void link_put_library(char *at)
{
    at = words_put_number(words_put(at, "/proc/"), channel.ferv_pid);
    words_put_number(words_put(at, "/fd/"), channel.ferv_library);
}

static void mark_memory(void)
{
    static bool room[2 * LARGEST_PAGE];
    unforked = (bool *)ALIGN_UP((uintptr_t)room, LARGEST_PAGE);
    *unforked = true;
    next.syscall(SYS_madvise, unforked, LARGEST_PAGE, MADV_WIPEONFORK);
}

bool link_start(struct link_greeting greeting)
{
    channel.greeting = greeting;
    mark_memory();
    channel.pid = next.syscall(SYS_getpid);
    lock();
    bool is_heard = connect_anew();
    unlock();
    return is_heard;
}

void link_start_child(void)
{
    if (channel.own.inode)
        channel.inherited = channel.own;
    channel.own.inode = 0;
    channel.lock = FREE;
    *unforked = true;
    channel.ticket = 0;
    channel.pid = next.syscall(SYS_getpid);
}

void link_allow_connecting(bool is_allowed)
{
    channel.is_barred = !is_allowed;
}

bool link_may_connect(void)
{
    return !channel.is_barred;
}

/* Only for launches. It leaves no trace in memory, which the child of a vfork shares. */
static enum link_result send_apart(struct heap_message *message, const void *more, size_t size,
                                   int *descriptor)
{
    int fd = message->news >= HEAP_LAUNCHES ? dial() : -1;
    if (fd < 0)
        return LINK_SKIPPED;
    bool is_sent = exchange(fd, message, more, size, descriptor);
    next.syscall(SYS_close, fd);
    return is_sent ? LINK_SENT : LINK_SKIPPED;
}

/* What the child of a vfork does to the library, it does to its parent. */
static enum link_result send_as_parent(struct heap_message *message, const void *more, size_t size)
{
    message->waits = false;
    return is_open(&channel.own) && exchange(channel.own.fd, message, more, size, NULL)
               ? LINK_SENT
               : LINK_SKIPPED;
}

enum link_result link_send(struct heap_message *message, const void *more, size_t size,
                           int *descriptor)
{
    if (!*unforked && message->news < HEAP_LAUNCHES) /* a bare clone runs no handlers of fork */
        link_start_child();
    if (next.syscall(SYS_getpid) != channel.pid)
        return message->news == HEAP_OMITS ? send_as_parent(message, more, size)
                                           : send_apart(message, more, size, descriptor);
    /* A child that only starts a program needs no introduction. */
    if (!channel.own.inode && send_apart(message, more, size, descriptor) == LINK_SENT)
        return LINK_SENT;
    bool is_ready = !message->waits && is_open(&channel.own);
    bool must_wait =
        !message->waits && size && (has_interpreter() || (is_ready && is_told_to_wait()));
    if (is_ready && !must_wait) {
        if (exchange(channel.own.fd, message, more, size, NULL))
            return LINK_SENT;
        if (errno != EFAULT && errno != EMSGSIZE)
            return LINK_BROKEN;
    }
    if (is_ready || must_wait) {
        message->waits = true;
        size = 0;
    }
    lock();
    bool is_sent = (is_open(&channel.own) || connect_anew()) &&
                   exchange(channel.own.fd, message, more, size, descriptor);
    unlock();
    return is_sent ? LINK_SENT : LINK_BROKEN;
}
