#include "capture/heap/heap_link.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/embed.h"
#include "base/file.h"
#include "capture/process/proc.h"

EMBED(heap_library, "libferv-heap.so");

struct peer {
    int fd;
    i32 pid;
    bool has_greeted, knows_of_interpreter;
    i32 last_tid; /* that outer_tid() has found */
};

static void add_to_variable(const char *name, const char *before, const char *after)
{
    const char *old = getenv(name);
    const char *colon = old && *old ? ":" : "";
    AUTO_FREE char *value = before ? xasprintf("%s%s%s", before, colon, old ? old : "")
                                   : xasprintf("%s%s%s", old ? old : "", colon, after);
    setenv(name, value, true);
}

/* Through a descriptor: no file has to be installed, or left behind. */
static bool set_environment(struct heap_link *link, const char *address, bool needs_asan)
{
    const char *others = getenv("LD_PRELOAD");
    for (int least = HEAP_HIGH_DESCRIPTOR; link->inherited < 0 && least > STDERR_FILENO; least /= 2)
        link->inherited = fcntl(link->library, F_DUPFD, least);
    if (link->inherited < 0)
        return false;
    if (needs_asan || (others && strstr(others, "asan")))
        add_to_variable(HEAP_ASAN_VARIABLE, NULL, HEAP_ASAN_OPTION);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", link->inherited);
    AUTO_FREE char *setting =
        xasprintf("%s:%" PRIu64 ":%" PRIu64 ":%d:%d:%d", address, link->secret, link->proof,
                  getpid(), link->library, FIRST_TICKET);
    add_to_variable("LD_PRELOAD", path, NULL);
    setenv(HEAP_VARIABLE, setting, true);
    return true;
}

static bool watch(const struct heap_link *link, int fd)
{
    return epoll_ctl(link->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) ==
           0;
}

struct error *heap_link_open(struct heap_link *link, const struct heap_program *command)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    link->library = memfd_create("ferv-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    link->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    link->ready = epoll_create1(EPOLL_CLOEXEC);
    link->inherited = -1;
    /* The library is sealed, as other users get it too. Bound with no name, the socket gets an
     * abstract one. */
    if (!file_write_all(link->library, heap_library,
                        (uintptr_t)heap_library_end - (uintptr_t)heap_library) ||
        fcntl(link->library, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0 ||
        bind(link->listener, (struct sockaddr *)&address, sizeof(address.sun_family)) != 0 ||
        getsockname(link->listener, (struct sockaddr *)&address, &size) != 0 ||
        listen(link->listener, SOMAXCONN) != 0 || !watch(link, link->listener) ||
        getrandom(&link->secret, sizeof(link->secret), 0) != sizeof(link->secret) ||
        getrandom(&link->proof, sizeof(link->proof), 0) != sizeof(link->proof) ||
        (!command->obstacle && !set_environment(link, address.sun_path + 1, command->needs_asan)))
        return error_new("cannot set up the heap library: %s", strerror(errno));
    return NULL;
}

static void accept_peers(struct heap_link *link, i32_vec *newcomers)
{
    for (int fd; (fd = accept4(link->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct ucred credentials = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof(credentials)});
        idmap_set(&link->peers, (u32)fd,
                  xclone(&(struct peer){.fd = fd, .pid = credentials.pid}, sizeof(struct peer)));
        vec_push(newcomers, fd);
    }
}

static void reply(const struct peer *peer, u64 proof, int descriptor)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = ""};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(int));
    sendmsg(peer->fd,
            &(struct msghdr){.msg_iov = &(struct iovec){&proof, sizeof(proof)},
                             .msg_iovlen = 1,
                             .msg_control = descriptor >= 0 ? &control : NULL,
                             .msg_controllen = descriptor >= 0 ? sizeof(control) : 0},
            MSG_NOSIGNAL);
}

static bool is_known_as(const struct peer *peer, i32 tid, u32 inner_tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) && status.pid == peer->pid &&
           status.inner_tid == (i32)inner_tid;
}

/* For a process in another pid namespace, whose own ids mean other threads here. */
static i32 outer_tid(struct peer *peer, const struct heap_message *message)
{
    /* Only an interpreter's frames need the very thread, which is then waiting. */
    if (!message->has_interpreter || !message->waits || message->tid == message->pid)
        return peer->pid;
    if (peer->last_tid && is_known_as(peer, peer->last_tid, message->tid))
        return peer->last_tid;
    i32_vec tids = {0};
    proc_list_threads(peer->pid, &tids);
    peer->last_tid = peer->pid;
    vec_each (tid, &tids)
        if (is_known_as(peer, *tid, message->tid))
            peer->last_tid = *tid;
    vec_deinit(&tids);
    return peer->last_tid;
}

static void tell_of_interpreter(const struct heap_link *link, struct peer *peer,
                                const struct heap_sink *sink)
{
    if (link->packet.message.has_interpreter || peer->knows_of_interpreter || !peer->has_greeted ||
        !sink->has_interpreter(sink->context, peer->pid))
        return;
    peer->knows_of_interpreter = true;
    reply(peer, ~link->proof, -1);
}

/*
 * Reads all that is queued by now. Returns false when the connection is over. Anyone can connect,
 * but only the command has the secret.
 */
static bool read_peer(struct heap_link *link, struct peer *peer, const struct heap_sink *sink)
{
    struct heap_message *message = &link->packet.message;
    int queued = 0;
    ioctl(peer->fd, FIONREAD, &queued);
    for (ssize_t left = queued, size; left >= 0; left -= size) {
        size = recv(peer->fd, &link->packet, sizeof(link->packet), 0);
        /* It has ended with ferv's word unread. What it had sent is still there. */
        if (size < 0 && errno == ECONNRESET)
            size = recv(peer->fd, &link->packet, sizeof(link->packet), 0);
        if (size < (ssize_t)sizeof(*message))
            return size < 0 && errno == EAGAIN;
        peer->has_greeted |= message->news <= HEAP_HELLO_AGAIN && message->secret == link->secret;
        if (message->secret != link->secret ||
            (!peer->has_greeted && message->news < HEAP_LAUNCHES))
            return false;
        if ((i32)message->pid != peer->pid)
            message->tid = (u32)outer_tid(peer, message);
        bool gets_library =
            sink->add(sink->context, peer->pid, &link->packet, (size_t)size - sizeof(*message));
        tell_of_interpreter(link, peer, sink);
        if (message->waits)
            reply(peer, link->proof, gets_library ? link->library : -1);
    }
    return true;
}

bool heap_link_pump(struct heap_link *link, const struct heap_sink *sink)
{
    /* What was sent before a fork or an exec must count before all that the newcomer sends. */
    i32_vec newcomers = {0};
    accept_peers(link, &newcomers);
    size_t most = link->peers.count + 1;
    AUTO_FREE struct epoll_event *events = xzalloc(most, sizeof(*events));
    int count = epoll_wait(link->ready, events, (int)most, 0);
    for (int i = 0; i < count; i++) {
        struct peer *peer = idmap_get(&link->peers, (u32)events[i].data.fd);
        if (!peer || read_peer(link, peer, sink))
            continue;
        if (peer->has_greeted)
            sink->closed(sink->context, peer->pid);
        idmap_remove(&link->peers, (u32)peer->fd);
        close(peer->fd);
        free(peer);
    }
    vec_each (fd, &newcomers)
        watch(link, *fd);
    bool has_more = count > 0 || newcomers.count;
    vec_deinit(&newcomers);
    return has_more;
}

void heap_link_close(struct heap_link *link)
{
    size_t position = 0;
    for (struct peer *peer; (peer = idmap_next(&link->peers, &position)); free(peer))
        close(peer->fd);
    idmap_deinit(&link->peers);
    fd_close(&link->listener);
    fd_close(&link->ready);
    fd_close(&link->library);
    fd_close(&link->inherited);
}
