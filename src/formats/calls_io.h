/* The bodies of the three chunks about timed calls. See docs/file-format.md. */
#pragma once

#include "base/cursor.h"
#include "base/strpool.h"
#include "event/calls.h"

/* Calls on their way into a chunk. A zeroed one is empty. */
struct call_packer {
    buffer body;
    struct call last;
};

void call_packer_add(struct call_packer *packer, const struct call *call);
/* Keeps a chunk as it is: calls are many, and most commands want none of them. */
void calls_keep(struct call_log *log, struct cursor body);
/* Appends all that were kept, in no order. Returns false if some are damaged. */
bool calls_unpack(const struct call_log *log, call_list *calls);

/* All of the log but its callers and calls. The last that is read holds. */
void probes_write(buffer *body, const struct call_log *log);
bool probes_read(struct cursor *body, struct call_log *log, struct strpool *strings);

/* Those from `first` on. They may be written again, when more is known of them. */
void callers_write(buffer *body, const struct call_log *log, size_t first);
bool callers_read(struct cursor *body, struct call_log *log, struct strpool *strings);
