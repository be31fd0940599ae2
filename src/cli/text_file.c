#include "cli/text_file.h"

#include <errno.h>

#include "base/file.h"
#include "formats/layout.h"

struct error *text_file_open(const char *path, int *fd)
{
    AUTO_CLOSE int old = file_open_confined(ROOT_OWN, path);
    u64 magic = 0;
    file_read_at(old, &magic, sizeof(magic), 0);
    if (magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC))
        return error_remedy(error_usage("%s is a recording, and would be lost", path),
                            "Choose another file with -o.");
    *fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return *fd >= 0 ? NULL
                    : error_remedy(error_new("cannot write %s: %s", path, strerror(errno)),
                                   "Choose another file with -o.");
}
