/* ferv's end of capture/heap/heap_protocol.h, and the library that speaks it. */
#pragma once

#include "base/error.h"
#include "base/idmap.h"
#include "capture/heap/heap_protocol.h"

struct heap_packet {
    struct heap_message message;
    u8 stack[HEAP_MOST_STACK];
};

struct heap_sink {
    /* The process waits for it to return, if the message says so. */
    void (*add)(void *context, i32 pid, const struct heap_packet *packet, size_t stack_size);
    /* It has ended, changed its program or closed the connection. */
    void (*closed)(void *context, i32 pid);
    void *context;
};

struct heap_link {
    int library, listener, ready; /* the last is readable when there is something to pump */
    u64 secret;
    struct idmap peers; /* by descriptor */
    struct heap_packet packet;
};

/* Puts the library into the environment, for the command. Close it also after a failure. */
struct error *heap_link_open(struct heap_link *link, const char *program) MUST_CHECK;
/* Returns whether there may be more. */
bool heap_link_pump(struct heap_link *link, const struct heap_sink *sink);
void heap_link_close(struct heap_link *link);
