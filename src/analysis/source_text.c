#include "analysis/source_text.h"

#include "base/file.h"
#include "binary/identity.h"

#define MAX_SOURCE_SIZE (64 * MIB)

enum source_state source_text_read(const char *path, u32 line, u64 build_date, char **text)
{
    AUTO_CLOSE int fd =
        path[0] == '/' && build_date && line ? file_open_confined(ROOT_OWN, path) : -1;
    AUTO_BUFFER contents = {0};
    struct file_identity identity;
    if (fd < 0 || !file_identity_read(fd, &identity) || identity.size > MAX_SOURCE_SIZE)
        return SOURCE_MISSING;
    if (identity.mtime > build_date)
        return SOURCE_CHANGED;
    if (!identity.size || !file_read_rest(fd, &contents))
        return SOURCE_MISSING;
    const char *at = buffer_as_text(&contents);
    for (u32 number = 1; at && number < line; number++)
        at = (at = strchr(at, '\n')) ? at + 1 : NULL;
    if (!at)
        return SOURCE_CHANGED;
    at += strspn(at, " \t");
    *text = xstrndup(at, strcspn(at, "\r\n"));
    for (char *tab = *text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return SOURCE_FOUND;
}
