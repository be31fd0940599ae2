/* What tells one file from another that has, or had, the same path. */
#pragma once

#include "base/build_id.h"

struct file_identity {
    struct build_id build_id;
    u64 inode, size, mtime; /* all 0 if the file was never seen */
};

/* Sets all but the build id. */
bool file_identity_read(int fd, struct file_identity *identity);

/* Whether the bytes are still the same, judged by size and time of change. */
static inline bool file_identity_unchanged(const struct file_identity *then,
                                           const struct file_identity *now)
{
    return then->size == now->size && then->mtime == now->mtime;
}

/* An overlay file system may show the kernel's number with other high bits. */
static inline bool inodes_match(u64 left, u64 right)
{
    return (u32)left == (u32)right;
}
