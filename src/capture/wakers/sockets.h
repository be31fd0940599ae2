/* The other end of a target's sockets, where that is on this machine. */
#pragma once

#include "base/table.h"
#include "event/thread_time.h"

struct socket_ends {
    u64 key;            /* its inode */
    u64 peer;           /* the other end's; 0 if that is elsewhere or nowhere */
    enum medium medium; /* one of a socket's */
    bool is_remote;     /* the other end is on another machine, or in another network */
};

typedef TABLE(struct socket_ends) socket_table;

/* A quick question to the kernel. It fails for any but a Unix socket in ferv's own network. */
bool sockets_ask_unix(u64 inode, struct socket_ends *ends);

/* Adds the sockets in the text of /proc/net/tcp and tcp6, joined. It cuts the text into lines. */
void sockets_parse_tcp(socket_table *table, char *text);
/* The same for the network that a thread is in. It takes milliseconds. */
void sockets_read_tcp(socket_table *table, i32 tid);
