/* ferv's end of capture/heap/heap_protocol.h, and the library that speaks it. */
#pragma once

#include "base/error.h"
#include "base/idmap.h"
#include "capture/heap/heap_program.h"

/* That of the command's own launch. */
#define FIRST_TICKET 1

struct heap_packet {
    struct heap_message message;
    u8 stack[HEAP_MOST_STACK];
};

struct heap_sink {
    /*
     * `size` is of what follows the message. The process waits for it to return, if the message
     * says so; and is then given the library's descriptor if it returns true.
     */
    bool (*add)(void *context, i32 pid, const struct heap_packet *packet, size_t size);
    /* It has ended, changed its program or closed the connection. */
    void (*closed)(void *context, i32 pid);
    bool (*has_interpreter)(void *context, i32 pid);
    void *context;
};

struct heap_link {
    int library, listener, ready; /* the last is readable when there is something to pump */
    int inherited;                /* the command's copy of the library; close it after the fork */
    u64 secret, proof;
    struct idmap peers; /* by descriptor */
    struct heap_packet packet;
};

/* Puts the library into the environment, if the command can take it. Close it also on failure. */
struct error *heap_link_open(struct heap_link *link, const struct heap_program *command) MUST_CHECK;
/* Returns whether there may be more. */
bool heap_link_pump(struct heap_link *link, const struct heap_sink *sink);
void heap_link_close(struct heap_link *link);
