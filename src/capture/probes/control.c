#include "capture/probes/control.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "event/tracefs.h"

struct error *probe_control_open(bool is_kernel, const char *what, int *tracefs, int *control)
{
    if ((*tracefs = tracefs_open()) < 0)
        return error_remedy(error_new("cannot set %s: %s", what, tracefs_obstacle(errno)),
                            "Probes need root: use sudo.");
    *control = openat(*tracefs, probe_control_name(is_kernel), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (*control >= 0)
        return NULL;
    return error_remedy(
        error_new("cannot set %s: %s", what,
                  errno == ENOENT ? "this kernel has no such probes" : strerror(errno)),
        "Probes need root, and a kernel with CONFIG_%cPROBE_EVENTS.", is_kernel ? 'K' : 'U');
}

/* An entry of the log is a line with the reason, one with the command, and one with a caret. */
static const char *last_reason(char *log, const char *event)
{
    static const char mark[] = ": error: ";
    const char *reason = NULL, *command = "";
    for (char *line; (line = text_next_line(&log));) {
        if (text_starts(line, "  Command: "))
            command = line;
        else if (strstr(line, mark))
            reason = strstr(line, mark) + strlen(mark);
    }
    return strstr(command, event) ? reason : NULL;
}

struct error *probe_control_refusal(int tracefs, const char *what, const char *event, int cause)
{
    AUTO_FREE char *log = file_read_text("/proc/self/fd/%d/error_log", tracefs);
    const char *reason = log ? last_reason(log, event) : NULL;
    return error_new("the kernel refuses %s: %s", what, reason ? reason : strerror(cause));
}
