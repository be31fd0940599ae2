/* Reading a running process's memory, without stopping it. */
#pragma once

#include "base/util.h"

/* Returns how many bytes could be read from `address` on. */
size_t process_memory_read(i32 tid, u64 address, void *bytes, size_t size);
/* Whether this user lacks the right to, which is that of attaching a debugger. */
bool process_memory_is_refused(i32 tid);

/*
 * Rebuilds the loaded part of the ELF file that is mapped at `address`: enough for its exported
 * names, its unwind tables and its build id. Returns a descriptor, or -1.
 */
int process_memory_rebuild_file(i32 tid, u64 address);
