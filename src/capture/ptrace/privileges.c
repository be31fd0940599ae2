#include "capture/ptrace/privileges.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/text.h"

/* Ids come as real, effective, saved and file system. */
static u64 column_of(const char *status, const char *key, int column, int base)
{
    char *at = (char *)text_field(status, key);
    u64 value = 0;
    for (int i = 0; at && i <= column; i++)
        value = strtoull(at, &at, base);
    return value;
}

/* What the file asks for and the process has not got, or NULL. */
static const char *withheld_from(i32 pid)
{
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    struct stat file;
    struct statvfs mount;
    bool has_capabilities = getxattr(program, "security.capability", NULL, 0) > 0;
    if (stat(program, &file) != 0 || !(has_capabilities || (file.st_mode & (S_ISUID | S_ISGID))))
        return NULL;
    AUTO_FREE char *status = file_read_text("/proc/%d/status", pid);
    if (!status || column_of(status, "NoNewPrivs", 0, 10) ||
        (statvfs(program, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return NULL; /* it would get nothing without ferv either */
    if ((file.st_mode & S_ISUID) && column_of(status, "Uid", 1, 10) != file.st_uid)
        return "is setuid";
    if ((file.st_mode & S_ISGID) && column_of(status, "Gid", 1, 10) != file.st_gid)
        return "is setgid";
    return has_capabilities && !column_of(status, "CapPrm", 0, 16) ? "has file capabilities" : NULL;
}

void privileges_warn_if_withheld(i32 pid, const struct diag *diag)
{
    const char *reason = withheld_from(pid);
    AUTO_FREE char *name = reason ? file_read_text("/proc/%d/comm", pid) : NULL;
    if (name)
        diag_warn(diag,
                  "%s %s, but under an ordinary user's ptrace the kernel runs it without its "
                  "privileges, so it may fail. Run ferv with sudo.",
                  name, reason);
}
