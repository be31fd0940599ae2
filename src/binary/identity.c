#include "binary/identity.h"

#include <sys/stat.h>

#include "base/clock.h"

bool file_identity_read(int fd, struct file_identity *identity)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    identity->inode = status.st_ino;
    identity->size = (u64)status.st_size;
    identity->mtime = timespec_to_ns(status.st_mtim);
    return true;
}
