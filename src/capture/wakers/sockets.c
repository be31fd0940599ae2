#include "capture/wakers/sockets.h"

#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"

#define MOST_TEXT MIB                            /* 7,000 sockets */
#define MAPPED_PREFIX "0000000000000000FFFF0000" /* of an IPv4 address in IPv6 */

struct unix_socket {
    u32 peer;
    bool has_name;
};

static bool describe_unix(int link, u32 inode, struct unix_socket *found)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
                 {.sdiag_family = AF_UNIX,
                  .udiag_ino = inode,
                  .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
                  .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        _Alignas(struct rtattr) u8 attributes[512];
    } reply;
    ssize_t left = send(link, &request, sizeof(request), 0) < 0
                       ? -1
                       : recv(link, &reply, sizeof(reply), MSG_DONTWAIT);
    left -= (ssize_t)offsetof(__typeof__(reply), attributes);
    if (left < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    *found = (struct unix_socket){0};
    for (const struct rtattr *each = (const void *)reply.attributes; RTA_OK(each, left);
         each = RTA_NEXT(each, left)) {
        found->has_name |= each->rta_type == UNIX_DIAG_NAME;
        if (each->rta_type == UNIX_DIAG_PEER)
            memcpy(&found->peer, RTA_DATA(each), sizeof(found->peer));
    }
    return true;
}

/* A socket that was accepted has the name of the one that listens. */
bool sockets_ask_unix(u64 inode, struct socket_ends *ends)
{
    AUTO_CLOSE int link = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    struct unix_socket own, other = {0};
    if (link < 0 || !describe_unix(link, (u32)inode, &own))
        return false;
    if (own.peer && !own.has_name)
        describe_unix(link, own.peer, &other);
    *ends = (struct socket_ends){inode, own.peer,
                                 own.has_name     ? MEDIUM_SERVED_SOCKET
                                 : other.has_name ? MEDIUM_OUTBOUND_SOCKET
                                                  : MEDIUM_SOCKET,
                                 false};
    return true;
}

struct connection {
    struct {
        u64 near, far; /* hashes of an address and a port */
    } key;
    u64 inode, port;
    bool is_listening;
};

struct port {
    u64 key;
};

static u64 hash_address(const char *address)
{
    address += text_starts(address, MAPPED_PREFIX) ? strlen(MAPPED_PREFIX) : 0;
    return hash_bytes(address, strlen(address));
}

void sockets_parse_tcp(socket_table *table, char *text)
{
    TABLE(struct connection) connections = {0};
    TABLE(struct port) listening = {0};
    for (char *line; (line = text_next_line(&text));) {
        char near[48], far[48], state[8], number[24];
        u64 inode;
        if (sscanf(line, "%*s %47s %47s %7s %*s %*s %*s %*s %*s %23s", near, far, state, number) !=
                4 ||
            !strchr(near, ':') || !text_to_u64(number, &inode))
            continue;
        struct connection found = {{hash_address(near), hash_address(far)},
                                   inode,
                                   strtoul(strchr(near, ':') + 1, NULL, 16),
                                   strtoul(state, NULL, 16) == TCP_LISTEN};
        *table_get(&connections, found.key) = found;
        if (found.is_listening)
            (void)table_get(&listening, found.port);
    }
    vec_each (own, &connections) {
        struct connection mirror = {.key = {own->key.far, own->key.near}};
        const struct connection *other = table_find(&connections, mirror.key);
        if (own->inode) /* else it has yet to be accepted, or has been closed */
            *table_get(table, own->inode) = (struct socket_ends){
                own->inode, other ? other->inode : 0,
                table_find(&listening, own->port) ? MEDIUM_SERVED_SOCKET : MEDIUM_OUTBOUND_SOCKET,
                !other && !own->is_listening};
    }
    table_deinit(&connections);
    table_deinit(&listening);
}

/* Half a table would make near ends seem far. */
void sockets_read_tcp(socket_table *table, i32 tid)
{
    static const char *const names[] = {"tcp", "tcp6"};
    AUTO_BUFFER text = {0};
    vec_reserve(&text, MOST_TEXT);
    array_each (name, names) {
        AUTO_FREE char *path = xasprintf("/proc/%d/net/%s", tid, *name);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            text.count += file_read_at(fd, text.items + text.count, MOST_TEXT - text.count, 0);
    }
    if (text.count < MOST_TEXT)
        sockets_parse_tcp(table, buffer_as_text(&text));
}
