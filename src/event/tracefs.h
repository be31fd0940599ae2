/* The running kernel's tracepoints. They are named "system:event". */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "event/evlist.h"

/* Where it is not mounted, makes a mount that only the descriptor sees. -1 and errno on failure. */
int tracefs_open(void);
/* Why that failed with `cause`, and the least that would do. */
const char *tracefs_obstacle(int cause);
const char *tracefs_remedy(int cause);

/* Appends those that a pattern such as "sched:*" matches. */
void tracefs_list(int tracefs, const char *pattern, string_vec *names);
bool tracefs_find_id(int tracefs, const char *name, u64 *id);

/* What the kernel's README has from Linux 5.4 on: several probes to an event, and constants. */
#define TRACEFS_JOINS "Create/append/"
#define TRACEFS_CONSTANTS "\\imm-value"
bool tracefs_documents(int tracefs, const char *words);

/* The formats of the tracepoints among `events`, as a recording stores them; nothing if none. */
void tracefs_describe(const struct evlist *events, buffer *data);
