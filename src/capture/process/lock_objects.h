/* What a running thread's lock is, from /proc. Each function fails quietly. The caller frees paths.
 */
#pragma once

#include "base/util.h"

/* NULL if the descriptor is not open, or not ours to see. */
char *lock_file_of_descriptor(i32 tid, i32 fd);

/* Whether the thread sleeps until another gives up its lease on a file. */
bool lock_is_lease(i32 tid);
/* The file that a call names by a folder's descriptor and a string in the thread's memory. */
char *lock_file_of_path(i32 tid, i32 folder, u64 string);

struct shared_mapping {
    u64 start, end, offset, inode;
};

/* False if the address is in no shared mapping. */
bool shared_mapping_find(i32 tid, u64 address, struct shared_mapping *mapping);
/* Much faster than finding it: the name of what is mapped just there now, or NULL. */
char *shared_mapping_read_name(i32 tid, const struct shared_mapping *mapping);
/* The path to show for that name, or NULL for memory that no file holds. */
char *shared_mapping_path(i32 tid, const struct shared_mapping *mapping, const char *name);
