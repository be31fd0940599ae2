#include "view/text/syscall_flags.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* It has the name where the bits of `mask` are `value`. */
struct flag {
    char type;
    u32 mask, value;
    const char *name;
};

#define FLAG(type, prefix, name)                                                                   \
    {                                                                                              \
        type, prefix##name, prefix##name, #name                                                    \
    }
#define FIELD(type, mask, prefix, name)                                                            \
    {                                                                                              \
        type, mask, prefix##name, #name                                                            \
    }
#define ONE_OF(type, prefix, name)                                                                 \
    {                                                                                              \
        type, ~0U, prefix##name, #name                                                             \
    }

static const struct flag flags[] = {
    FIELD('O', O_ACCMODE, O_, RDONLY),
    FIELD('O', O_ACCMODE, O_, WRONLY),
    FIELD('O', O_ACCMODE, O_, RDWR),
    FLAG('O', O_, CREAT),
    FLAG('O', O_, EXCL),
    FLAG('O', O_, NOCTTY),
    FLAG('O', O_, TRUNC),
    FLAG('O', O_, APPEND),
    FLAG('O', O_, NONBLOCK),
    FLAG('O', O_, SYNC),
    FLAG('O', O_, DSYNC),
    FLAG('O', O_, DIRECT),
    FLAG('O', O_, TMPFILE),
    FLAG('O', O_, DIRECTORY),
    FLAG('O', O_, NOFOLLOW),
    FLAG('O', O_, NOATIME),
    FLAG('O', O_, CLOEXEC),
    FLAG('O', O_, PATH),
    FLAG('o', O_, NONBLOCK),
    FLAG('o', O_, CLOEXEC),
    FLAG('A', AT_, SYMLINK_NOFOLLOW),
    FLAG('A', AT_, SYMLINK_FOLLOW),
    FLAG('A', AT_, NO_AUTOMOUNT),
    FLAG('A', AT_, EMPTY_PATH),
    {'R', ~0U, F_OK, "F"},
    {'R', R_OK, R_OK, "R"},
    {'R', W_OK, W_OK, "W"},
    {'R', X_OK, X_OK, "X"},
    ONE_OF('W', SEEK_, SET),
    ONE_OF('W', SEEK_, CUR),
    ONE_OF('W', SEEK_, END),
    ONE_OF('W', SEEK_, DATA),
    ONE_OF('W', SEEK_, HOLE),
    ONE_OF('T', PROT_, NONE),
    FLAG('T', PROT_, READ),
    FLAG('T', PROT_, WRITE),
    FLAG('T', PROT_, EXEC),
    FLAG('M', MAP_, SHARED),
    FLAG('M', MAP_, PRIVATE),
    FLAG('M', MAP_, FIXED),
    FLAG('M', MAP_, ANONYMOUS),
    FLAG('M', MAP_, DENYWRITE),
    FLAG('M', MAP_, NORESERVE),
    FLAG('M', MAP_, POPULATE),
    FLAG('M', MAP_, STACK),
    FLAG('M', MAP_, HUGETLB),
    FLAG('M', MAP_, LOCKED),
    ONE_OF('N', F_, DUPFD),
    ONE_OF('N', F_, GETFD),
    ONE_OF('N', F_, SETFD),
    ONE_OF('N', F_, GETFL),
    ONE_OF('N', F_, SETFL),
    ONE_OF('N', F_, GETLK),
    ONE_OF('N', F_, SETLK),
    ONE_OF('N', F_, SETLKW),
    ONE_OF('N', F_, DUPFD_CLOEXEC),
    ONE_OF('E', EPOLL_CTL_, ADD),
    ONE_OF('E', EPOLL_CTL_, DEL),
    ONE_OF('E', EPOLL_CTL_, MOD),
    ONE_OF('Y', AF_, UNIX),
    ONE_OF('Y', AF_, INET),
    ONE_OF('Y', AF_, INET6),
    ONE_OF('Y', AF_, NETLINK),
    ONE_OF('Y', AF_, PACKET),
    FIELD('K', 0xf, SOCK_, STREAM),
    FIELD('K', 0xf, SOCK_, DGRAM),
    FIELD('K', 0xf, SOCK_, RAW),
    FIELD('K', 0xf, SOCK_, SEQPACKET),
    FLAG('K', SOCK_, NONBLOCK),
    FLAG('K', SOCK_, CLOEXEC),
    FLAG('G', MSG_, PEEK),
    FLAG('G', MSG_, DONTWAIT),
    FLAG('G', MSG_, WAITALL),
    FLAG('G', MSG_, NOSIGNAL),
    FLAG('G', MSG_, MORE),
    FLAG('G', MSG_, TRUNC),
    FIELD('U', 0x7f, FUTEX_, WAIT),
    FIELD('U', 0x7f, FUTEX_, WAKE),
    FIELD('U', 0x7f, FUTEX_, CMP_REQUEUE),
    FIELD('U', 0x7f, FUTEX_, WAKE_OP),
    FIELD('U', 0x7f, FUTEX_, LOCK_PI),
    FIELD('U', 0x7f, FUTEX_, UNLOCK_PI),
    FIELD('U', 0x7f, FUTEX_, WAIT_BITSET),
    FIELD('U', 0x7f, FUTEX_, WAKE_BITSET),
    FLAG('U', FUTEX_, PRIVATE_FLAG),
    FLAG('U', FUTEX_, CLOCK_REALTIME),
    ONE_OF('C', CLOCK_, REALTIME),
    ONE_OF('C', CLOCK_, MONOTONIC),
    ONE_OF('C', CLOCK_, PROCESS_CPUTIME_ID),
    ONE_OF('C', CLOCK_, THREAD_CPUTIME_ID),
    ONE_OF('C', CLOCK_, BOOTTIME),
    FLAG('L', CLONE_, VM),
    FLAG('L', CLONE_, FS),
    FLAG('L', CLONE_, FILES),
    FLAG('L', CLONE_, SIGHAND),
    FLAG('L', CLONE_, VFORK),
    FLAG('L', CLONE_, THREAD),
    FLAG('L', CLONE_, SYSVSEM),
    FLAG('L', CLONE_, SETTLS),
    FLAG('L', CLONE_, PARENT_SETTID),
    FLAG('L', CLONE_, CHILD_CLEARTID),
    FLAG('L', CLONE_, CHILD_SETTID),
    FLAG('L', CLONE_, NEWNS),
    FLAG('L', CLONE_, NEWUSER),
    FLAG('L', CLONE_, NEWPID),
    FLAG('L', CLONE_, NEWNET),
    {'L', 0xff, SIGCHLD, "SIGCHLD"},
    ONE_OF('H', SIG_, BLOCK),
    ONE_OF('H', SIG_, UNBLOCK),
    ONE_OF('H', SIG_, SETMASK),
};

bool syscall_flags_put(buffer *line, char type, u64 value)
{
    size_t start = line->count;
    u32 left = (u32)value;
    if (type == 'S' && sigabbrev_np((int)value)) {
        buffer_text(line, sigabbrev_np((int)value));
        return true;
    }
    array_each (flag, flags) {
        if (flag->type != type || ((u32)value & flag->mask) != flag->value ||
            (left & flag->mask) != flag->value)
            continue;
        buffer_printf(line, "%s%s", line->count > start ? "|" : "", flag->name);
        left &= ~flag->mask;
    }
    if (left && line->count > start)
        buffer_printf(line, "|0x%" PRIx32, left);
    return line->count > start;
}

const char *errno_name(int number)
{
    static const char *const own[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                      "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
    return (unsigned)number - 512 < ARRAY_SIZE(own) ? own[number - 512] : strerrorname_np(number);
}
