#include "capture/control/control_channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define FIFO_PREFIX "fifo:"
#define FD_PREFIX "fd:"
#define BLANKS " \t\r"
/* A FIFO that ferv could write to never ends when its last writer leaves, nor waits for a first. */
#define FIFO_FLAGS (O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)
/* So that a flood of what is no command cannot hold up the measurement. */
#define MAX_BYTES_AT_ONCE 4096

static const char *const verbs[] = {
    [CONTROL_ENABLE] = "enable", [CONTROL_DISABLE] = "disable", [CONTROL_SNAPSHOT] = "snapshot",
    [CONTROL_STOP] = "stop",     [CONTROL_PING] = "ping",       [CONTROL_EVLIST] = "evlist",
};

static bool is_descriptor(const char *text)
{
    u64 number;
    return text_to_u64(text, &number) && number <= INT32_MAX;
}

/* Returns the first end, which the caller frees, and points `*second` at the other or at NULL. */
static char *split_ends(const char *spec, const char **second)
{
    const char *first = strchr(spec, ':') + 1, *comma = strchrnul(first, ',');
    *second = *comma && comma[1] ? comma + 1 : NULL;
    return xstrndup(first, (size_t)(comma - first));
}

bool control_spec_is_valid(const char *spec)
{
    if (!text_starts(spec, FIFO_PREFIX) && !text_starts(spec, FD_PREFIX))
        return false;
    const char *second;
    AUTO_FREE char *first = split_ends(spec, &second);
    if (text_starts(spec, FIFO_PREFIX))
        return *first;
    return is_descriptor(first) && (!second || is_descriptor(second));
}

static struct error *open_fifo(const char *path, int *fd)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        return error_remedy(error_new("--control: %s is not a FIFO", path),
                            "Make one with mkfifo.");
    if ((*fd = open(path, FIFO_FLAGS)) >= 0)
        return NULL;
    int cause = errno;
    return error_remedy(error_new("--control: cannot open %s: %s", path, strerror(cause)),
                        cause == ENOENT ? "Make it first, with mkfifo."
                                        : "You must be allowed both to read and to write it.");
}

static struct error *check_descriptor(const char *number, int wrong_mode, int *fd)
{
    u64 value = 0;
    text_to_u64(number, &value);
    *fd = (int)value;
    int flags = fcntl(*fd, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) != wrong_mode)
        return NULL;
    return error_remedy(error_new("--control: descriptor %d is not open for %s", *fd,
                                  wrong_mode == O_WRONLY ? "reading" : "writing"),
                        "Open it first, as in: exec %d<>FIFO", *fd);
}

/* Its flags are shared with whoever handed it over, so they are never changed. */
static int copy_descriptor(int fd)
{
    struct stat status;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    int own = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? open(path, FIFO_FLAGS) : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static struct error *open_descriptors(struct control_channel *channel, const char *first,
                                      const char *second)
{
    int commands, acks = -1;
    TRY(check_descriptor(first, O_WRONLY, &commands));
    if (second)
        TRY(check_descriptor(second, O_RDONLY, &acks));
    if ((channel->commands = copy_descriptor(commands)) < 0 ||
        (second && (channel->acks = copy_descriptor(acks)) < 0))
        return error_new("--control: cannot copy a descriptor: %s", strerror(errno));
    return NULL;
}

static struct error *open_ends(struct control_channel *channel, const char *spec)
{
    const char *second;
    AUTO_FREE char *first = split_ends(spec, &second);
    if (text_starts(spec, FD_PREFIX))
        return open_descriptors(channel, first, second);
    TRY(open_fifo(first, &channel->commands));
    return second ? open_fifo(second, &channel->acks) : NULL;
}

/* One socket can serve both ways, but from one FIFO ferv would read its own answers. */
static bool ends_are_one_fifo(const struct control_channel *channel)
{
    struct stat commands, acks;
    return fstat(channel->commands, &commands) == 0 && fstat(channel->acks, &acks) == 0 &&
           S_ISFIFO(acks.st_mode) && commands.st_dev == acks.st_dev &&
           commands.st_ino == acks.st_ino;
}

struct error *control_open(struct control_channel *channel, const char *spec,
                           const struct diag *diag)
{
    *channel = (struct control_channel){.is_open = spec, .commands = -1, .acks = -1, .diag = diag};
    if (!spec)
        return NULL;
    struct error *error = open_ends(channel, spec);
    if (!error && ends_are_one_fifo(channel))
        error = error_remedy(error_usage("--control has one FIFO for both commands and answers"),
                             "Make a second one with mkfifo.");
    if (error)
        control_close(channel);
    return error;
}

void control_close(struct control_channel *channel)
{
    if (!channel->is_open)
        return;
    fd_close(&channel->commands);
    fd_close(&channel->acks);
    channel->is_open = false;
}

int control_fd(const struct control_channel *channel)
{
    return channel->is_open ? channel->commands : -1;
}

static bool is_ready(int fd, short event)
{
    return fd >= 0 && poll(&(struct pollfd){fd, event, 0}, 1, 0) > 0;
}

/* One at a time, so that a command that has not been taken keeps the descriptor readable. */
static bool read_byte(struct control_channel *channel, char *byte)
{
    if (!is_ready(channel->commands, POLLIN))
        return false;
    ssize_t size = TEMP_FAILURE_RETRY(read(channel->commands, byte, 1));
    if (size == 0 || (size < 0 && errno != EAGAIN))
        fd_close(&channel->commands);
    return size == 1;
}

/* Whether more bytes are needed to make a command of it: "ena", or "enable ". */
static bool is_unfinished(const struct control_channel *channel)
{
    array_each (verb, verbs)
        if (channel->length < strlen(*verb) && !memcmp(*verb, channel->line, channel->length))
            return true;
    return channel->line[channel->length - 1] == ' ';
}

static bool take_line(struct control_channel *channel, struct control_command *command)
{
    size_t length = channel->length;
    bool is_whole = !channel->is_overlong;
    channel->length = 0;
    channel->is_overlong = false;
    while (length && strchr(BLANKS, channel->line[length - 1]))
        length--;
    channel->line[length] = '\0';
    const char *word = channel->line + strspn(channel->line, BLANKS);
    size_t size = strcspn(word, BLANKS);
    const char *rest = word + size + strspn(word + size, BLANKS);
    for (size_t i = 0; i < ARRAY_SIZE(verbs) && is_whole; i++)
        if (strlen(verbs[i]) == size && !memcmp(verbs[i], word, size)) {
            *command = (struct control_command){(enum control_verb)i, *rest ? rest : NULL};
            return true;
        }
    if (*word)
        diag_warn(channel->diag,
                  "'%.40s' is no control command; those are enable, disable, snapshot, stop, ping "
                  "and evlist",
                  word);
    return false;
}

bool control_next(struct control_channel *channel, struct control_command *command)
{
    if (!channel->is_open)
        return false;
    for (size_t i = 0; i < MAX_BYTES_AT_ONCE; i++) {
        char byte;
        /* Programs that were written for perf may leave out the end of the line. */
        if (!read_byte(channel, &byte))
            return channel->length && !is_unfinished(channel) && take_line(channel, command);
        if (byte == '\n' || byte == '\0') {
            if (take_line(channel, command))
                return true;
        } else if (channel->length + 1 < sizeof(channel->line)) {
            channel->line[channel->length++] = byte;
        } else {
            channel->is_overlong = true;
        }
    }
    return false;
}

void control_ack(struct control_channel *channel)
{
    /* With its NUL: perf's clients read five bytes. One that never reads must not stop ferv. */
    static const char ack[] = "ack\n";
    if (channel->is_open && is_ready(channel->acks, POLLOUT))
        file_write_all(channel->acks, ack, sizeof(ack));
}

void control_announce(const struct diag *diag, const char *event, bool is_enabled)
{
    const char *state = is_enabled ? "enabled" : "disabled";
    if (event)
        diag_emit(diag, DIAG_LOG, "Event %s %s", event, state);
    else
        diag_emit(diag, DIAG_LOG, "Events %s", state);
}

void control_warn_of_unknown_event(const struct diag *diag, const char *event)
{
    diag_warn(diag, "--control: no event is called '%s'; the command 'evlist' gives their names",
              event);
}
