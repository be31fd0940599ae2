/*
 * What the preloaded library of `ferv heap` tells ferv. Each process has a connection to a socket
 * of packets, whose abstract address and secret are in its environment as "ADDRESS:SECRET".
 */
#pragma once

#include <stdint.h>

#define HEAP_VARIABLE "FERV_HEAP"
/* For a deeper stack, the thread waits while ferv reads it. */
#define HEAP_MOST_STACK 32768

enum heap_news {
    HEAP_HELLO,       /* from a new process or program; `address` is the secret */
    HEAP_HELLO_AGAIN, /* from one that had closed its connection */
    HEAP_ALLOCATED,   /* the stack follows, from sp up */
    HEAP_FREED,
    HEAP_LOOK, /* its maps are about to change, or just have */
};

struct heap_message {
    uint32_t news;
    uint32_t tid;
    uint32_t waits;        /* for a byte in reply */
    uint32_t is_untracked; /* its free will not be told */
    uint64_t address, size;
    double stands_for; /* how many such allocations */
    uint64_t pc, sp, fp;
};
