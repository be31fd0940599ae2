/* The library's connection to ferv. Nothing here allocates, and errno is the caller's to keep. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "capture/heap/heap_protocol.h"

/* Returns whether ferv is there. Call it again in the child of a fork. */
bool link_start(void);
/* Returns false once ferv has gone. With no stack, set `waits` if one is needed. */
bool link_send(struct heap_message *message, const void *stack, size_t size);
