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
#include "binary/elf/elf_file.h"

EMBED(heap_library, "libferv-heap.so");

struct peer {
    int fd;
    i32 pid;
    bool is_known;
};

static struct error *check_program(const char *name)
{
    AUTO_FREE char *path = path_find_program(name);
    struct elf_file *file = elf_file_open(file_open_confined(ROOT_OWN, path), path);
    bool is_static = file && !elf_file_segment(file, PT_INTERP);
    elf_file_close(file);
    return is_static ? error_remedy(error_new("%s is statically linked, so no library can be "
                                              "preloaded to see its allocations",
                                              name),
                                    "Link it dynamically, or see who touches new memory with 'ferv "
                                    "mem record -g'.")
                     : NULL;
}

/* Through ferv's own descriptor: no file has to be installed, or left behind. */
static void set_environment(const struct heap_link *link, const char *address)
{
    const char *others = getenv("LD_PRELOAD");
    AUTO_FREE char *preload = xasprintf("/proc/%d/fd/%d%s%s", getpid(), link->library,
                                        others ? ":" : "", others ? others : "");
    AUTO_FREE char *setting = xasprintf("%s:%" PRIx64, address, link->secret);
    setenv("LD_PRELOAD", preload, true);
    setenv(HEAP_VARIABLE, setting, true);
}

static bool watch(const struct heap_link *link, int fd)
{
    return epoll_ctl(link->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) ==
           0;
}

struct error *heap_link_open(struct heap_link *link, const char *program)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    link->library = memfd_create("ferv-heap", MFD_CLOEXEC);
    link->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    link->ready = epoll_create1(EPOLL_CLOEXEC);
    TRY(check_program(program));
    /* Bound with no name, it gets an abstract one of five digits. */
    if (!file_write_all(link->library, heap_library,
                        (uintptr_t)heap_library_end - (uintptr_t)heap_library) ||
        bind(link->listener, (struct sockaddr *)&address, sizeof(address.sun_family)) != 0 ||
        getsockname(link->listener, (struct sockaddr *)&address, &size) != 0 ||
        listen(link->listener, SOMAXCONN) != 0 || !watch(link, link->listener) ||
        getrandom(&link->secret, sizeof(link->secret), 0) != sizeof(link->secret))
        return error_new("cannot set up the heap library: %s", strerror(errno));
    set_environment(link, address.sun_path + 1);
    return NULL;
}

static void accept_peers(struct heap_link *link, i32_vec *newcomers)
{
    for (int fd; (fd = accept4(link->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct ucred credentials = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof(credentials)});
        idmap_set(&link->peers, (u32)fd,
                  xclone(&(struct peer){fd, credentials.pid, false}, sizeof(struct peer)));
        vec_push(newcomers, fd);
    }
}

/*
 * Reads all that is queued by now. Returns false when the connection is over. Anyone can connect,
 * but only the command has the secret.
 */
static bool read_peer(struct heap_link *link, struct peer *peer, const struct heap_sink *sink)
{
    const struct heap_message *message = &link->packet.message;
    int queued = 0;
    ioctl(peer->fd, FIONREAD, &queued);
    for (ssize_t left = queued, size; left >= 0; left -= size) {
        size = recv(peer->fd, &link->packet, sizeof(link->packet), 0);
        if (size < (ssize_t)sizeof(*message))
            return size < 0 && errno == EAGAIN;
        peer->is_known |= message->news <= HEAP_HELLO_AGAIN && message->address == link->secret;
        if (!peer->is_known)
            return false;
        sink->add(sink->context, peer->pid, &link->packet, (size_t)size - sizeof(*message));
        if (message->waits)
            send(peer->fd, "", 1, MSG_NOSIGNAL);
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
        if (peer->is_known)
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
}
