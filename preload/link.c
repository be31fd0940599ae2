/* Calls go straight to the kernel: libc's wrappers could cancel the thread in the middle of malloc.
 */
#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* Out of the way of programs that count on the next free number. */
#define HIGH_DESCRIPTOR 900
#define SEND_BUFFER (4 << 20)

static struct {
    pthread_mutex_t lock; /* for connecting, and for a message and its reply */
    struct sockaddr_un address;
    socklen_t address_size;
    uint64_t secret;
    int fd;
    ino_t inode;
    pid_t pid;
} channel = {.fd = -1};

static bool is_connected(void)
{
    struct stat status;
    return fstat(channel.fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == channel.inode;
}

static bool exchange(struct heap_message *message, const void *stack, size_t size)
{
    struct iovec parts[] = {{message, sizeof(*message)}, {(void *)stack, size}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};
    char reply;
    message->tid = (uint32_t)syscall(SYS_gettid);
    return TEMP_FAILURE_RETRY(syscall(SYS_sendmsg, channel.fd, &packet, MSG_NOSIGNAL)) > 0 &&
           (!message->waits || TEMP_FAILURE_RETRY(syscall(SYS_read, channel.fd, &reply, 1)) == 1);
}

static bool connect_as(enum heap_news greeting)
{
    struct stat status;
    int low = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0),
        fd = fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (fd >= 0)
        syscall(SYS_close, low);
    fd = fd >= 0 ? fd : low;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    if (TEMP_FAILURE_RETRY(syscall(SYS_connect, fd, &channel.address, channel.address_size)) != 0 ||
        fstat(fd, &status) != 0) {
        syscall(SYS_close, fd);
        return false;
    }
    channel.fd = fd;
    bool is_heard =
        exchange(&(struct heap_message){.news = greeting, .waits = true, .address = channel.secret},
                 NULL, 0);
    channel.inode = status.st_ino;
    return is_heard;
}

static bool read_environment(void)
{
    const char *text = getenv(HEAP_VARIABLE), *colon = text ? strchr(text, ':') : NULL;
    if (!colon || (size_t)(colon - text) >= sizeof(channel.address.sun_path))
        return false;
    channel.address.sun_family = AF_UNIX;
    memcpy(channel.address.sun_path + 1, text, (size_t)(colon - text));
    channel.address_size =
        (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)(colon - text));
    channel.secret = strtoull(colon + 1, NULL, 16);
    return true;
}

bool link_start(void)
{
    if (is_connected())
        syscall(SYS_close, channel.fd);
    pthread_mutex_init(&channel.lock, NULL);
    channel.fd = -1;
    channel.inode = 0;
    channel.pid = getpid();
    return channel.address_size || read_environment();
}

bool link_send(struct heap_message *message, const void *stack, size_t size)
{
    if (getpid() != channel.pid) /* the child of a vfork or a bare clone */
        return true;
    if (!message->waits && is_connected()) {
        if (exchange(message, stack, size))
            return true;
        if (errno != EFAULT && errno != EMSGSIZE)
            return false;
        message->waits = true;
        size = 0;
    }
    pthread_mutex_lock(&channel.lock);
    bool is_sent = (is_connected() || connect_as(channel.inode ? HEAP_HELLO_AGAIN : HEAP_HELLO)) &&
                   exchange(message, stack, size);
    pthread_mutex_unlock(&channel.lock);
    return is_sent;
}
