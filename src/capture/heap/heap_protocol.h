/*
 * What the preloaded library of `ferv heap` tells ferv. Each process has a connection to a socket
 * of packets. A program starts with "ADDRESS:SECRET:PROOF:PID:FD:TICKET" in its environment: the
 * socket's abstract address, what every message bears, what every reply consists of, where ferv
 * holds the library open, and the number of the program's launch. Anyone can take the address once
 * ferv has gone, but lacks the proof.
 *
 * An interpreter's frames are not on the stack, so its threads wait at each sample while ferv reads
 * them. The library sees one that is linked in. Of one that is loaded later ferv tells it, unasked,
 * with the complement of the proof.
 */
#pragma once

#include <stdint.h>

#define HEAP_VARIABLE "FERV_HEAP"
/* For a deeper stack, the thread waits while ferv reads it. */
#define HEAP_MOST_STACK 32768
/* Out of the way of programs that count on the next free number. */
#define HEAP_HIGH_DESCRIPTOR 900
#define HEAP_MOST_ALLOCATORS 16
/* The runtime of gcc's AddressSanitizer would refuse to start behind the library. */
#define HEAP_ASAN_VARIABLE "ASAN_OPTIONS"
#define HEAP_ASAN_OPTION "verify_asan_link_order=0"

/* After a hello come the ranges of the library itself, and of each allocator that it follows. */
enum heap_news {
    HEAP_HELLO,       /* from a new program, with its ticket, or a fork */
    HEAP_HELLO_AGAIN, /* from one that had closed its connection */
    HEAP_ALLOCATED,   /* the stack follows, from sp up */
    HEAP_FREED,
    HEAP_MAPPED,      /* anonymous memory; the stack follows, unless it stands for nothing */
    HEAP_UNPROTECTED, /* the same for memory that has become writable, and may have been before */
    HEAP_REMAPPED,    /* the same for what was at `old`, and may be a file's */
    HEAP_LOOK,        /* its maps are about to change, or just have */
    HEAP_LAST_LOOK,   /* it is exiting */
    HEAP_OMITS,   /* something will not be seen; a library's name may follow, and `address` is any
                     other process */
    HEAP_RESUMES, /* the sandbox of the last HEAP_OMITS did not come about */
    /*
     * These two may come on a connection of their own, with no hello. `size` says whether the
     * program is to run in another process. A later word on one ticket replaces the earlier.
     */
    HEAP_LAUNCHES, /* a program, whose path follows; the reply bears the library's descriptor */
    HEAP_LAUNCH_FAILED,
};

/* Why allocations are not seen. */
enum heap_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_STATIC,
    OBSTACLE_PRIVILEGED,
    OBSTACLE_OTHER_MACHINE,
    OBSTACLE_UNREADABLE,
    OBSTACLE_NO_PATH, /* to the library */
    OBSTACLE_SANDBOX,
    OBSTACLE_NO_CONNECTION,
    OBSTACLE_SILENT, /* it was given the library, and never said hello */
    OBSTACLE_NOT_GIVEN,
    OBSTACLE_OUTLIVED,
    OBSTACLE_KILLED, /* by SIGSYS */
    OBSTACLE_NAMESPACE,
    OBSTACLE_OWN_ALLOCATOR,
    OBSTACLE_READ_ONLY, /* an allocator's callers could not be rebound */
    OBSTACLE_HEAP_DESTROYED,
    OBSTACLE_COUNT,
};

struct heap_range {
    uint64_t start, size;
};

struct heap_message {
    uint64_t secret;
    uint32_t news;
    uint32_t pid, tid;     /* as the process knows them */
    uint16_t waits;        /* for a reply */
    uint16_t is_untracked; /* its free will not be told */
    uint16_t obstacle;
    uint8_t has_go; /* in a hello */
    uint8_t has_interpreter;
    uint64_t time;
    uint64_t ticket;
    uint64_t address, size;
    struct heap_range old;
    double stands_for; /* how many such allocations */
    int64_t unsampled; /* the blocks that the thread has skipped, less its frees of such blocks */
    uint64_t pc, sp, fp;
};
