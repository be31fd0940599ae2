/* What each native frame of a sample is to the interpreter of its process. */
#pragma once

#include "pipeline/interpreted/roster.h"
#include "pipeline/interpreted/splice.h"

/* Replaces `natives`. Returns whether they have a place for interpreted frames. */
bool native_roles_find(const struct roster_entry *entry, struct namer *namer,
                       const struct sample *sample, native_frames *natives);
/* Marks the frame, if any, in which the thread waits for its language's lock. */
void native_roles_find_lock(const struct roster_entry *entry, struct namer *namer,
                            const struct read_stack *stack, native_frames *natives);
