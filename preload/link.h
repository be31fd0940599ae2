/* The library's connection to ferv. Nothing here allocates, and errno is the caller's to keep. */
#pragma once

#include "base/util.h"
#include "capture/heap/heap_protocol.h"

/* The value of HEAP_VARIABLE, with its NUL. */
#define LINK_SETTING_SIZE 160

enum link_result {
    LINK_SENT,
    LINK_SKIPPED, /* this process shares the memory of another */
    LINK_BROKEN,
};

struct link_greeting {
    const struct heap_range *allocators; /* which must last */
    size_t allocator_count;
    bool has_go, has_interpreter;
};

/* Takes the value of HEAP_VARIABLE, which may be NULL. Returns whether it is one. */
bool link_configure(const char *setting);
/* Whether such a value names the same ferv. */
bool link_is_own(const char *setting);
/* Writes the value for another program, and returns its end. */
char *link_put_setting(char *at, u64 ticket);

/* Writes the library's path among ferv's own descriptors. */
void link_put_library(char *at);

/* Says hello, and returns whether ferv is there. */
bool link_start(struct link_greeting greeting);
/* After a fork. The child connects when it has something to say. */
void link_start_child(void);
/* A sandbox may allow the use of a connection, but not the making of one. */
void link_allow_connecting(bool is_allowed);
bool link_may_connect(void);

/*
 * `more` follows the message. If it is a stack that cannot be read, or is an interpreter's, the
 * thread waits instead. With `descriptor`, gives the one in the reply, close-on-exec; or -1.
 */
enum link_result link_send(struct heap_message *message, const void *more, size_t size,
                           int *descriptor);
/* Moves a descriptor to a high number if it can, and returns where it is. */
int link_move_up(int fd);
